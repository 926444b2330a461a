"""The check of an answer's tool calls against those that its case expects."""

import json
from collections.abc import Sequence
from typing import Any

from promptab.inputs.cases.expected_calls import ExpectedCall, choices_of, is_optional
from promptab.inputs.tool_schemas import ToolSchema, schema_of
from promptab.records.case import Tool
from promptab.records.check_result import TOOL_CALLS, CheckResult, full_credit
from promptab.scoring.arguments import CallMatch, match_arguments, shown
from promptab.scoring.check import Check, Reading, Replies
from promptab.scoring.matchers.pairing import best_pairs
from promptab.scoring.reading import NO_TEXT
from promptab.text import excerpt

WRONG_TOOL, MISSING_CALL = "wrong tool", "missing call"
EXTRA_CALL, WRONG_ARGUMENT = "extra call", "wrong argument"
MOST_NOTES = 5
_RIGHT = full_credit("rubric", TOOL_CALLS)
_OTHER_TOOL = CallMatch(0.0, [])

# As `Answer.tool_calls` holds it.
GivenCall = dict[str, Any]


class ToolCallsCheck(Check):
    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        answer, expected, fault = reading.answer, reading.case.expected_tool_calls, reading.fault
        if expected is None:
            return ()
        is_unfinished = fault and (answer.ending != "complete" or fault.reason in NO_TEXT)
        # Nothing then shows whether the model would have made a call.
        if is_unfinished and not answer.tool_calls:
            return [CheckResult("rubric", TOOL_CALLS)]
        return [match_calls(_given_calls(answer.tool_calls), expected, reading.tools)]


def match_calls(
    given: Sequence[GivenCall], expected: Sequence[ExpectedCall], tools: Sequence[Tool]
) -> CheckResult:
    """Pair the calls so that they earn the most, and average over the longer of the two lists."""
    matches = [[_match_call(call, wanted, tools) for call in given] for wanted in expected]
    # A required call is paired before an optional one.
    worth = [
        [match.credit and match.credit + (not is_optional(wanted)) for match in row]
        for wanted, row in zip(expected, matches, strict=True)
    ]
    pairs = dict(best_pairs(worth))
    missing = [call for i, call in enumerate(expected) if i not in pairs and not is_optional(call)]
    extra = [call for j, call in enumerate(given) if j not in pairs.values()]
    notes = [note for i, j in pairs.items() for note in matches[i][j].notes]
    faults = _unpaired(missing, extra) + [(WRONG_ARGUMENT, note) for note in notes]
    if not faults:
        return _RIGHT
    total = sum(matches[i][j].credit for i, j in pairs.items())
    credit = total / (len(pairs) + max(len(missing), len(extra)))
    note = "; ".join(f"{reason}: {detail}" for reason, detail in faults[:MOST_NOTES])
    if faults[MOST_NOTES:]:
        note += f"; and {len(faults) - MOST_NOTES:,} more"
    return CheckResult("rubric", TOOL_CALLS, credit, False, faults[0][0], note)


def _given_calls(stored: str) -> list[GivenCall]:
    """Parse stored calls. A lone surrogate, which no validator takes, becomes a question mark."""
    calls: list[GivenCall] = json.loads(stored or "[]")
    if "\\ud" in stored:
        calls = json.loads(json.dumps(calls, ensure_ascii=False).encode(errors="replace"))
    return calls


def _match_call(given: GivenCall, expected: ExpectedCall, tools: Sequence[Tool]) -> CallMatch:
    name = given["name"]
    options = [call["arguments"] for call in choices_of(expected) if call["name"] == name]
    if not options:
        return _OTHER_TOOL
    schema = schema_of(name, tools) or ToolSchema({})
    matches = [match_arguments(name, given["arguments"], option, schema) for option in options]
    return max(matches, key=lambda match: match.credit)


def _unpaired(missing: list[ExpectedCall], extra: list[GivenCall]) -> list[tuple[str, str]]:
    """Return a reason and a note for each. An extra call beside a missing one took its place."""
    swapped = zip(missing, extra, strict=False)
    return [
        *((WRONG_TOOL, f"expected {_names(a)}, got {_call_text(b)}") for a, b in swapped),
        *((MISSING_CALL, _call_text(call)) for call in missing[len(extra) :]),
        *((EXTRA_CALL, _call_text(call)) for call in extra[len(missing) :]),
    ]


def _names(expected: ExpectedCall) -> str:
    return " or ".join(dict.fromkeys(call["name"] for call in choices_of(expected)))


def _call_text(call: ExpectedCall | GivenCall) -> str:
    texts = [f"{excerpt(c['name'])}({shown(c['arguments'])})" for c in choices_of(call)]
    return " or ".join(texts)
