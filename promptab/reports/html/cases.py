"""Each case with its answers, as the page's script reads them. Empty parts are left out."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from promptab.decision.summary import Summary
from promptab.inputs.contract.contract import Contract, object_of
from promptab.inputs.contract.shapes import canonical_text
from promptab.records.answer import Answer
from promptab.reports import wording
from promptab.reports.html.marks import displayable, marked
from promptab.scoring.reading import Unreadable, read_answer, text_of
from promptab.store.runs import Run

Row = dict[str, Any]

_COLUMNS = (
    "variant_id",
    "case_id",
    "passed",
    "structured",
    "response",
    "notes",
    "reasons",
    "missed_keywords",
    "forbidden_found",
    "latency_ms",
    "completion_tokens",
)


def variant_order(summary: Summary) -> list[str]:
    """By rank, which an incomplete run does not have."""
    return [s.id for s in summary.variants] or [prompt.id for prompt in summary.prompts]


def case_places(run: Run) -> dict[str, int]:
    return {case: place for place, case in enumerate(run.case_hashes())}


def cases_of(run: Run) -> list[Row]:
    """A case's `answers` has a list of repeats for each variant."""
    summary = run.summary
    places = {name: place for place, name in enumerate(variant_order(summary))}
    stored = {row["case_id"]: row for row in run.rows("cases")}
    answers: dict[str, list[list[Row]]] = {case: [[] for _ in places] for case in stored}
    contracts = _lenient_contracts(summary)
    ever_missed: dict[str, set[str]] = defaultdict(set)
    for row in run.rows("results", "case_id", "missed_keywords"):
        ever_missed[row["case_id"]].update(row["missed_keywords"] or ())
    columns = [f"correct_{name}" for name in summary.fields]
    columns += [f"score_{name}" for name in summary.rubrics]
    for row in run.rows("results", *_COLUMNS, *columns):
        if row["response"] is not None:
            answer = _answer(row, ever_missed[row["case_id"]], summary, contracts)
            answers[row["case_id"]][places[row["variant_id"]]].append(answer)
    return [_case(row, summary) | {"answers": answers[case]} for case, row in stored.items()]


def _case(row: Row, summary: Summary) -> Row:
    return {
        "id": displayable(row["case_id"]),
        "message": displayable(row["message"]),
        "history": [displayable(turn) for turn in wording.earlier_turns(row)],
        "tags": [displayable(tag) for tag in row["tags"]],
        "facts": [
            (displayable(name), displayable(text))
            for name, text in wording.case_facts(row, summary)
        ],
    }


def _answer(
    row: Row, ever_missed: set[str], summary: Summary, contracts: Sequence[Contract]
) -> Row:
    """Of the keywords that it holds, those that another answer to the case missed are marked."""
    response, missed = row["response"], row["missed_keywords"] or []
    marks = dict.fromkeys(ever_missed.difference(missed), "found")
    marks |= dict.fromkeys(row["forbidden_found"] or [], "forbidden")
    fields = _read(response, contracts) if row["structured"] else {}
    # Most answers pass and hold nothing but their fields, and need not be in the file twice.
    is_all_shown = row["passed"] and fields and (response[:1], response[-1:]) == ("{", "}")
    answer = {
        "fields": [
            (
                displayable(name),
                marked(text_of(value), marks)
                if name == summary.text_field
                else [displayable(canonical_text(value))],
                row.get(f"correct_{name}"),
            )
            for name, value in fields.items()
        ],
        "raw": not is_all_shown and displayable(response),
        "missed": [displayable(word) for word in missed],
        "reasons": [displayable(reason) for reason in row["reasons"] or []],
        "notes": displayable(row["notes"]),
        "scores": [
            f"{displayable(name)} {score:.0%}"
            for name in summary.rubrics
            if (score := row[f"score_{name}"]) is not None
        ],
        "ms": round(row["latency_ms"]),
        "tokens": row["completion_tokens"],
    }
    return {"passed": row["passed"]} | {name: part for name, part in answer.items() if part}


def _lenient_contracts(summary: Summary) -> list[Contract]:
    """A run does not store its contract, but these read whatever that contract accepted."""
    scored = dict.fromkeys(summary.fields, True)
    if (name := summary.text_field) is None:
        return [Contract({"properties": scored})]
    return [
        Contract({"properties": scored | {name: True}, "required": [name]}),
        Contract(object_of({name: True}), name, is_plain_text=True),
    ]


def _read(response: str, contracts: Sequence[Contract]) -> Row:
    for contract in contracts:
        with contextlib.suppress(Unreadable):
            return read_answer(Answer(response), contract)
    return {}
