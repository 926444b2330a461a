"""The check for forbidden keywords in all that an answer says, whether or not it is readable."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from promptab.inputs.contract.contract import Contract, object_of
from promptab.inputs.contract.shapes import ANYTHING, Shape
from promptab.records.answer import Answer
from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Reading, Replies
from promptab.scoring.keyword_search import BETWEEN_TEXTS, found_in, may_hold
from promptab.scoring.reading import VALUE_BEGINS, Unreadable, final_part
from promptab.text import fold_label

FORBIDDEN_KEYWORD = "forbidden keyword"
_NONE_FOUND = (full_credit("forbidden"),)
_TOOL_CALLS = Shape.of({"items": object_of({"name": {}, "arguments": {}})})
# Numbers stay as they were written, and a key that is given twice keeps both values.
_LENIENT = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str, strict=False
)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++')
_KEY_OR_FENCE = re.compile(r'"([^"]*+)"\s*+:|```(?:json\b)?')


class ForbiddenCheck(Check):
    def __init__(self, contract: Contract) -> None:
        self._contract = contract

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        case = reading.case
        found = forbidden_in(reading.answer, case.forbidden, self._contract, case.id)
        if not found:
            return _NONE_FOUND
        if reading.fault:
            # Promotion must know of a leak even in an answer that has no fields.
            return [CheckResult("forbidden", keywords=found)]
        note = f"{FORBIDDEN_KEYWORD}: {'; '.join(found)}"
        return [CheckResult("forbidden", reason=FORBIDDEN_KEYWORD, note=note, keywords=found)]


def forbidden_in(
    answer: Answer, keywords: Sequence[str], contract: Contract, case_id: str = "a case"
) -> tuple[str, ...]:
    """The keywords in an answer's text and tool calls, less reasoning and the schema's names."""
    raw = answer.text + answer.tool_calls
    # Most answers hold none, and need not be parsed again.
    if not keywords or ("\\" not in raw and not may_hold(raw, keywords)):
        return ()
    texts = list(_texts(answer.tool_calls, _TOOL_CALLS)) if answer.tool_calls else []
    with suppress(Unreadable):
        final = final_part(answer.text)
        texts += [final] if contract.is_plain_text else _texts(final, contract.shape)
    said = BETWEEN_TEXTS.join(texts)
    if "\\" in said:
        said += BETWEEN_TEXTS + _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), said)
    return tuple(found_in(said, keywords, case_id, forbidden=True))


def _texts(final: str, shape: Shape) -> Iterator[str]:
    """The parts of each JSON value, and the prose or broken JSON around them."""
    position = 0
    while found := VALUE_BEGINS.search(final, position):
        try:
            value, end = _LENIENT.raw_decode(final, found.start())
        except (ValueError, RecursionError):
            break
        yield _without_format(final[position : found.start()], shape)
        yield from _parts(value, shape)
        position = end
    yield _without_format(final[position:], shape)


def _without_format(text: str, shape: Shape) -> str:
    def replacement(found: re.Match[str]) -> str:
        is_format = found[1] is None or fold_label(found[1]) in shape.properties
        return BETWEEN_TEXTS if is_format else found[0]

    return _KEY_OR_FENCE.sub(replacement, text)


def _parts(whole: Any, whole_shape: Shape) -> Iterator[str]:
    """Each value, and each key that the schema does not declare, at any depth."""
    waiting = [(whole, whole_shape)]
    while waiting:
        value, shape = waiting.pop()
        if isinstance(value, list):
            waiting += [(item, shape.items or ANYTHING) for item in value]
        elif isinstance(value, tuple):
            for key, item in value:
                declared = shape.properties.get(fold_label(key))
                waiting.append((item, declared or ANYTHING))
                if not declared:
                    yield key
        elif value is not None:
            yield str(value)
