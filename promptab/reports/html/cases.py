"""Each case with its answers, as the page's script reads them. Empty parts are left out."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptab.decision.summary import Summary
from promptab.reports import wording
from promptab.reports.html.marks import marked
from promptab.scoring.reading import text_of
from promptab.store.runs import Run
from promptab.text import displayable, excerpt

Row = dict[str, Any]

# What the page holds of one answer. Its raw text has as many characters again.
MOST_CHARACTERS, MOST_PARTS, MOST_MARKS = 50_000, 200, 500
LONGEST_NAME = 200

_COLUMNS = (
    "variant_id",
    "case_id",
    "passed",
    "response",
    "parsed",
    "tool_calls",
    "notes",
    "reasons",
    "missed_keywords",
    "forbidden_found",
    "latency_ms",
    "completion_tokens",
)


class _Part(NamedTuple):
    """A field or a tool call of an answer."""

    name: str
    text: str
    marks: dict[str, str]
    is_correct: bool | None = None
    credit: str = ""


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
    ever_missed: dict[str, set[str]] = defaultdict(set)
    for row in run.rows("results", "case_id", "missed_keywords"):
        ever_missed[row["case_id"]].update(row["missed_keywords"] or ())
    columns = [f"{kind}_{n}" for n in summary.fields for kind in ("answer", "correct", "credit")]
    columns += [f"{kind}_{name}" for name in summary.rubrics for kind in ("score", "reason")]
    for row in run.rows("results", *_COLUMNS, *columns):
        if row["response"] is not None:
            answer = _answer(row, ever_missed[row["case_id"]], summary)
            answers[row["case_id"]][places[row["variant_id"]]].append(answer)
    return [_case(row, summary) | {"answers": answers[case]} for case, row in stored.items()]


def _case(row: Row, summary: Summary) -> Row:
    return {
        "id": displayable(row["case_id"]),
        "message": displayable(row["message"] or _in_place_of_message(row)),
        **({} if row["message"] else {"lacksMessage": True}),
        "history": [displayable(turn) for turn in wording.earlier_turns(row)],
        "tags": [displayable(tag) for tag in row["tags"]],
        "facts": [
            (displayable(name), displayable(text))
            for name, text in wording.case_facts(row, summary)
        ],
    }


def _in_place_of_message(row: Row) -> str:
    """What lists show for a case with no message: its variables and columns, or its last turn."""
    details = json.loads(row["details"])
    given = details.get("variables", {}) | details.get("other", {})
    texts = [f"{name}: {excerpt(wording.value_text(v))}" for name, v in given.items() if v != ""]
    return "; ".join(texts or wording.earlier_turns(row)[-1:])


def _answer(row: Row, ever_missed: set[str], summary: Summary) -> Row:
    response, missed = row["response"], row["missed_keywords"] or []
    is_parsed = row.get("parsed") is not None
    fields, limits = _within_limits(list(_parts(row, ever_missed.difference(missed), summary)))
    # Most answers pass and hold nothing but their fields, and need not be in the file twice.
    is_all_shown = row["passed"] and is_parsed and (response[:1], response[-1:]) == ("{", "}")
    raw = "" if is_all_shown else response
    if len(raw) > MOST_CHARACTERS:
        limits.append(f"The raw answer is cut at {MOST_CHARACTERS:,} of {len(raw):,} characters.")
    answer = {
        "fields": fields,
        "raw": displayable(raw[:MOST_CHARACTERS]),
        "unparsed": not is_parsed,
        "limits": limits and " ".join([*limits, "results.parquet holds all of the answer."]),
        "missed": [displayable(word) for word in missed],
        "reasons": [displayable(reason) for reason in row["reasons"] or []],
        "notes": displayable(row["notes"][:MOST_CHARACTERS]),
        "said": [displayable(line) for line in wording.reasons_given(row, summary)[:MOST_PARTS]],
        "scores": [
            f"{displayable(name)} {score:.0%}"
            for name in summary.rubrics
            if (score := row[f"score_{name}"]) is not None
        ],
        "ms": round(row["latency_ms"]),
        "tokens": row["completion_tokens"],
    }
    return {"passed": row["passed"]} | {name: part for name, part in answer.items() if part}


def _parts(row: Row, found: set[str], summary: Summary) -> Iterator[_Part]:
    """An answer's fields and tool calls. `found` are its keywords that another answer missed."""
    forbidden = dict.fromkeys(row["forbidden_found"] or [], "forbidden")
    if parsed := row.get("parsed"):
        fields = json.loads(parsed)
    else:
        # A run of version 1 stored only the fields that it compared.
        fields = {n: text for n in summary.fields if (text := row[f"answer_{n}"]) is not None}
    for name, value in fields.items():
        outcome = row.get(f"correct_{name}"), wording.partial_credit(row, name)
        if name == summary.text_field:
            marks = forbidden | dict.fromkeys(sorted(found.difference(forbidden)), "found")
            yield _Part(name, text_of(value), marks, *outcome)
        else:
            yield _Part(name, wording.value_text(value), forbidden, *outcome)
    for call in wording.tool_calls(row):
        yield _Part("Tool call", call, forbidden)


def _within_limits(parts: list[_Part]) -> tuple[list[object], list[str]]:
    """The parts as the page shows them, and a sentence for each limit that they reached."""
    limits = []
    if len(parts) > MOST_PARTS:
        limits.append(f"Only {MOST_PARTS} of {len(parts):,} fields and tool calls are shown.")
        parts = parts[:MOST_PARTS]
    longest = MOST_CHARACTERS
    if sum([len(part.text) for part in parts]) > MOST_CHARACTERS:
        # Equal shares, so that one long field hides no other.
        longest //= len(parts)
        limits.append(f"Each field is cut at {longest:,} characters.")
    entries: list[object] = []
    hits = 0
    for name, text, marks, is_correct, credit in parts:
        pieces, more = marked(text[:longest], marks, max(MOST_MARKS - hits, 0))
        hits += more
        entry = (displayable(name[:LONGEST_NAME]), pieces, is_correct)
        entries.append((*entry, credit) if credit else entry)
    if hits > MOST_MARKS:
        limits.append(f"Only {MOST_MARKS} keywords are marked.")
    return entries, limits
