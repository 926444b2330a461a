"""Comparing one call's arguments with the expected ones, and with its tool's schema."""

from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import to_json

from promptab.inputs.cases.expected_calls import choices_of
from promptab.inputs.contract.shapes import Shape
from promptab.inputs.tool_schemas import ToolSchema
from promptab.scoring.matchers.comparison import Comparison, Match
from promptab.text import excerpt

_comparison_at = lru_cache(maxsize=4096)(Comparison)
_UNTYPED = Shape()


class CallMatch(NamedTuple):
    credit: float
    # Empty if the call is right.
    notes: list[str]


def match_arguments(
    name: str, given: Any, expected: dict[str, Any], schema: ToolSchema
) -> CallMatch:
    """Score a call of the right tool. The tool and each argument have an equal share."""
    if not isinstance(given, dict):
        note = f"{name}: the arguments are not a JSON object: {shown(given)}"
        return CallMatch(1 / (1 + max(len(expected), 1)), [note])
    stated = _without_defaults(given, [expected], schema.shape)
    credits: dict[str, float] = {}
    notes: dict[str, str] = {}
    for key in sorted(stated.keys() | expected.keys()):
        got, place = stated.get(key), f"{name}.{key}"
        match = _match_value(got, expected.get(key), key, expected, schema)
        if not match.passed:
            credits[key] = match.credit
            if key not in expected:
                notes[key] = f"{place}: not expected, got {shown(got)}"
            elif key not in stated:
                notes[key] = f"{place}: left out, expected {shown(expected[key])}"
            else:
                notes[key] = match.note(place)
        elif got is not None:
            credits[key] = 1.0
    if misfits := schema.misfits(given):
        # Where the label itself breaks a rule of the schema, the label wins.
        excused = {(found.argument, found.rule) for found in schema.label_misfits(expected)}
        for key, rule, message, _ in misfits:
            # A fault of the whole call, such as a missing argument, is most often named already.
            if (key, rule) not in excused and (key not in notes if key else not notes):
                place = f"{name}.{key}" if key else name
                credits[key], notes[key] = 0.0, f"{place}: does not fit the schema: {message}"
    return CallMatch((1 + sum(credits.values())) / (1 + len(credits)), list(notes.values()))


def shown(value: Any) -> str:
    return excerpt(to_json(value).decode(), 120)


def _match_value(got: Any, wanted: Any, key: str, expected: Any, schema: ToolSchema) -> Match:
    match = _compare(got, wanted, schema.shape.at_key(key))
    if match.passed or not isinstance(got, dict | list):
        return match
    if any(found.argument == key and found.is_list for found in schema.label_misfits(expected)):
        # Where the schema wants no list, the label's list would be read as several right values.
        untyped = _compare(got, wanted, _UNTYPED)
        return untyped if untyped.passed else match
    return match


def _compare(given: Any, expected: Any, shape: Shape) -> Match:
    return _comparison_at(shape).match(given, expected, {})


def _without_defaults(given: Any, labels: list[Any], shape: Shape) -> Any:
    """Drop each key, at any depth, that none of the labels names and that holds its default."""
    if not isinstance(given, dict | list):
        return given
    choices = [choice for label in labels for choice in choices_of(label)]
    if isinstance(given, list):
        items = [item for choice in choices if isinstance(choice, list) for item in choice]
        return [_without_defaults(v, items, shape.at_index(i)) for i, v in enumerate(given)]
    kept = {}
    for key, value in given.items():
        inner = shape.at_key(key)
        if named := [
            choice[key] for choice in choices if isinstance(choice, dict) and key in choice
        ]:
            kept[key] = _without_defaults(value, named, inner)
        elif not any(_compare(value, default, inner).passed for default in inner.defaults):
            kept[key] = value
    return kept
