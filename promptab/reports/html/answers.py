"""Each answer as the page's script reads it. Empty parts are left out."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from promptab.decision.summary import Summary
from promptab.reports import case_text, wording
from promptab.reports.html.limits import fitted
from promptab.reports.html.marks import marked
from promptab.reports.html.sides import Row
from promptab.scoring.reading import text_of
from promptab.text import displayable

MOST_PARTS, MOST_MARKS, LONGEST_NAME = 200, 500, 200
_COLUMNS = (
    *("repeat", "passed", "response", "parsed", "tool_calls", "notes", "reasons"),
    *("missed_keywords", "forbidden_found", "latency_ms", "completion_tokens"),
)


class _Part(NamedTuple):
    """A field or a tool call of an answer."""

    name: str
    text: str
    marks: dict[str, str]
    is_correct: bool | None = None
    credit: str = ""


def columns_of(summary: Summary) -> list[str]:
    """The columns of a run's results that `answer_entry` reads."""
    fields = [f"{kind}_{n}" for n in summary.fields for kind in ("answer", "correct", "credit")]
    rubrics = [f"{kind}_{name}" for name in summary.rubrics for kind in ("score", "reason")]
    return [*_COLUMNS, *fields, *rubrics]


def answer_entry(row: Row, ever_missed: set[str], summary: Summary, limit: int) -> Row:
    """`ever_missed` are the case's keywords that any answer to it missed."""
    response, missed = row["response"], row["missed_keywords"] or []
    if response is None:
        return {"repeat": row["repeat"], "state": "no answer"}
    is_parsed = row.get("parsed") is not None
    parts = list(_parts(row, ever_missed.difference(missed), summary))
    fields, cuts = _within_limits(parts, limit)
    # Most answers pass and hold nothing but their fields, and need not be in the file twice.
    is_object = row["passed"] and (response[:1], response[-1:]) == ("{", "}")
    is_plain = [part.text for part in parts] == [response]
    raw = "" if is_parsed and (is_object or is_plain) else response
    if len(raw) > limit:
        cuts.append(f"The raw answer is cut at {limit:,} of {len(raw):,} characters.")
    said = case_text.reasons_given(row, summary)[:MOST_PARTS]
    notes, *said = map(displayable, fitted([row["notes"], *said], limit))
    answer = {
        "repeat": row["repeat"],
        "state": {True: "passed", False: "failed", None: "not scored"}[row["passed"]],
        "fields": fields,
        "raw": displayable(raw[:limit]),
        "unparsed": not is_parsed,
        "plain": is_plain,
        "cut": cuts and " ".join([*cuts, "results.parquet holds all of the answer."]),
        "missed": [displayable(word) for word in missed],
        "reasons": [displayable(reason) for reason in row["reasons"] or []],
        "notes": row["passed"] is not None and notes,
        "said": said,
        "scores": [
            f"{displayable(name)} {score:.0%}"
            for name in summary.rubrics
            if (score := row.get(f"score_{name}")) is not None
        ],
        "ms": round(row["latency_ms"]),
        "tokens": row["completion_tokens"],
    }
    return {name: part for name, part in answer.items() if part}


def _parts(row: Row, found: set[str], summary: Summary) -> Iterator[_Part]:
    """An answer's fields and tool calls. `found` are its keywords that another answer missed."""
    forbidden = dict.fromkeys(row["forbidden_found"] or [], "forbidden")
    if parsed := row.get("parsed"):
        fields = json.loads(parsed)
    else:
        # A run of version 1 stored only the fields that it compared.
        fields = {n: text for n in summary.fields if (text := row.get(f"answer_{n}")) is not None}
    for name, value in fields.items():
        outcome = row.get(f"correct_{name}"), case_text.partial_credit(row, name)
        if name == summary.text_field:
            marks = forbidden | dict.fromkeys(sorted(found.difference(forbidden)), "found")
            yield _Part(name, text_of(value), marks, *outcome)
        else:
            yield _Part(name, wording.value_text(value), forbidden, *outcome)
    for call in case_text.tool_calls(row):
        yield _Part("Tool call", call, forbidden)


def _within_limits(parts: list[_Part], limit: int) -> tuple[list[object], list[str]]:
    """The parts as the page shows them, and a sentence for each limit that they reached."""
    cuts = []
    if len(parts) > MOST_PARTS:
        cuts.append(f"Only {MOST_PARTS} of {len(parts):,} fields and tool calls are shown.")
        parts = parts[:MOST_PARTS]
    whole = [part.text for part in parts]
    if (texts := fitted(whole, limit)) != whole:
        cuts.append(f"The fields are cut at {limit:,} of {sum(map(len, whole)):,} characters.")
    entries: list[object] = []
    hits = 0
    for (name, _, marks, is_correct, credit), text in zip(parts, texts, strict=True):
        pieces, more = marked(text, marks, max(MOST_MARKS - hits, 0))
        hits += more
        entry = (displayable(name[:LONGEST_NAME]), pieces, is_correct)
        entries.append((*entry, credit) if credit else entry)
    if hits > MOST_MARKS:
        cuts.append(f"Only {MOST_MARKS} keywords are marked.")
    return entries, cuts
