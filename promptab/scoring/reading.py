"""From a model's raw text to the object that is scored. JSON is found, and never repaired."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import jsonschema_rs

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.text_values import label_key
from promptab.inputs.documents import MAX_DEPTH, MOST_LEVELS_EXPLAINED, is_too_deep, unique_keys
from promptab.records.answer import Answer
from promptab.scoring.extraction import Unmatched, extracted
from promptab.text import excerpt, fold_label, storable

CUT_OFF = "cut off at the token limit"
REFUSED = "refused by the model"
EMPTY = "empty answer"
ONLY_REASONING = "reasoning with no answer"
ONLY_TOOL_CALLS = "a tool call and no text"
MALFORMED = "output that the server could not parse"
NOT_JSON = "not JSON"
NOT_ONE_OBJECT = "not one JSON object"
NOT_THE_CONTRACT = "does not fit the contract"
NO_TEXT = (EMPTY, ONLY_REASONING)
_ENDINGS = {"blocked": REFUSED, "reasoning_only": ONLY_REASONING, "malformed": MALFORMED}

_REASONING_ENDS = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|<channel\|>"
    r"|<\|channel\|>final\b[^{\n]{0,60}?<\|message\|>|assistantfinal"
)
_REASONING_BEGINS = re.compile(
    r"\s*(<(think|thinking|thought|reasoning)>|\[THINK\]|(<\|start\|>\w+)?<\|channel\|>analysis"
    r"|<\|channel>thought)"
)
_END_OR_OBJECT = re.compile(rf'({_REASONING_ENDS.pattern})|\{{\s*"')
VALUE_BEGINS = re.compile(r"""\{\s*(["'}]|\w+\s*:)|\[\s*\{""")
_FENCE = re.compile(r"```[\w-]*[ \t]*\r?\n(.*)```", re.DOTALL)
_DECLINES = re.compile(
    r"\W*((i'm|i am) sorry|sorry|unfortunately)?\W*(but )?i(?: a|')?m? "
    r"(can't|cannot|can not|won't|will not|unable|not able|must decline)",
    re.IGNORECASE,
)
# A try at a broken object can cost a pass over the text, so together they may read only this much.
MOST_PASSES, SPARE_CHARACTERS = 2, 2_000_000


class Fault(NamedTuple):
    """Why an answer is unreadable: a countable reason, and a note with the particulars."""

    reason: str
    note: str


class Unreadable(Exception):
    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason = reason
        self.note = storable(f"{reason}: {detail}" if detail else reason)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite(digits: str) -> float:
    return number if math.isfinite(number := float(digits)) else _no_constant(digits[:20])


_DECODER = json.JSONDecoder(
    object_pairs_hook=unique_keys, parse_constant=_no_constant, parse_float=_finite
)


def read_answer(answer: Answer, contract: Contract, extract: str | None = None) -> dict[str, Any]:
    """The answer in the contract's spelling, given its prompt's `extract`. Raises Unreadable."""
    if answer.ending == "cut_off":
        # Only an object that ends the text is whole. One amid the text may be a draft.
        with suppress(Unreadable):
            if not contract.is_plain_text and _whole(_unfenced(final_part(answer.text))):
                return _fit(_only_object(answer.text), answer.text, contract)
        raise Unreadable(CUT_OFF)
    if answer.ending != "complete":
        raise Unreadable(_ENDINGS[answer.ending], excerpt(answer.text))
    if not answer.text.strip():
        raise Unreadable(EMPTY)
    if contract.is_plain_text:
        return _fit_text(_unfenced(final_part(answer.text)), contract, extract)
    return _fit(_only_object(answer.text), answer.text, contract)


def final_part(text: str) -> str:
    """What follows the reasoning. A marker within a JSON object is that object's own text."""
    start = _end_of_reasoning(text) if _REASONING_ENDS.search(text) else 0
    final = re.sub(r"<\|(return|end)\|>\s*$", "", text[start:])
    if _REASONING_BEGINS.match(final) or not final.strip():
        raise Unreadable(ONLY_REASONING)
    return final.strip()


def _end_of_reasoning(text: str) -> int:
    end = position = 0
    budget = MOST_PASSES * len(text) + SPARE_CHARACTERS
    while found := _END_OR_OBJECT.search(text, position):
        position = found.end()
        if found[1]:
            end = position
        elif budget > 0:
            try:
                position = _DECODER.raw_decode(text, found.start())[1]
            except (ValueError, RecursionError) as error:
                # The decoder counts lines from the top of the text to place its error.
                budget -= getattr(error, "pos", len(text))
    return end


def _unfenced(text: str) -> str:
    fenced = _FENCE.fullmatch(text) if text.count("```") == 2 else None
    return fenced[1].strip() if fenced else text


def _only_object(raw: str) -> Any:
    values = _whole(raw)
    if not values:
        text = _unfenced(final_part(raw))
        values = _whole(text) or list(_values_in(text))
        if not values:
            is_refusal = _DECLINES.match(text[:100].replace("\u2019", "'"))
            raise Unreadable(REFUSED if is_refusal else NOT_JSON, excerpt(text))
    if len(values) > 1 and len({json.dumps(value, sort_keys=True) for value in values}) > 1:
        raise Unreadable(NOT_ONE_OBJECT, "there are two or more that differ")
    if not isinstance(values[0], dict):
        kind = "an array" if isinstance(values[0], list) else "a bare value"
        raise Unreadable(NOT_ONE_OBJECT, f"it is {kind}")
    return values[0]


def _whole(text: str) -> list[Any]:
    """The one value that is all of the text, or none."""
    try:
        return [_DECODER.decode(text)]
    except (ValueError, RecursionError):
        return []


def _values_in(text: str) -> Iterator[Any]:
    """A broken object spoils the answer: what stands within or beside it is not the answer."""
    position = 0
    while found := VALUE_BEGINS.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            raise Unreadable(NOT_JSON, excerpt(str(error))) from None
        yield value


def _fit_text(text: str, contract: Contract, extract: str | None) -> dict[str, Any]:
    """A text's schema describes the part that is extracted, and a label without its marks."""
    ((name, shape),) = contract.fields.items()
    if contract.is_free_text and text:
        return {name: text}
    part = extracted(text, shape, name, extract)
    if isinstance(part, Unmatched):
        return {name: text}
    is_whole = part == text
    if shape.labels and shape.kind != "exact" and fold_label(part) not in shape.labels:
        spellings = {label_key(folded): label for folded, label in shape.labels.items()}
        part = spellings.get(label_key(part), part)
    fields = _fit({name: part}, "", contract)
    return fields if is_whole else {name: text}


def _fit(value: Any, raw: str, contract: Contract) -> dict[str, Any]:
    if raw.count("[") + raw.count("{") > MAX_DEPTH and is_too_deep(value):
        raise Unreadable(NOT_THE_CONTRACT, f"nested over {MAX_DEPTH} levels deep")
    try:
        fields: dict[str, Any] = contract.shape.normalize(
            _storable(value) if "\\ud" in raw or "\\uD" in raw else value
        )
    except ValueError as error:
        raise Unreadable(NOT_THE_CONTRACT, str(error)) from None
    if not contract.validator.is_valid(fields):
        raise Unreadable(NOT_THE_CONTRACT, _first_fault(fields, contract))
    return fields


def _first_fault(fields: dict[str, Any], contract: Contract) -> str:
    if is_too_deep(fields, MOST_LEVELS_EXPLAINED):
        return f"nested over {MOST_LEVELS_EXPLAINED} levels deep, so the fault is not located"
    try:
        contract.validator.validate(fields)
    except jsonschema_rs.ValidationError as fault:
        place = ".".join(map(str, fault.instance_path))
        return excerpt(f"{place} {fault.message}", 160)
    return ""


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return storable(value) if isinstance(value, str) else value


def text_of(value: Any) -> str:
    """A field's text, with that of its parts if it has any."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return "\n".join(map(text_of, value.values() if isinstance(value, dict) else value))
    return "" if value is None else str(value)
