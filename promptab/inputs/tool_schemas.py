"""What a tool's schema allows, and where a case's expected arguments depart from it."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jsonschema_rs
from pydantic_core import to_json

from promptab.inputs.cases.expected_calls import choices_of, is_optional
from promptab.inputs.contract.shapes import Shape
from promptab.inputs.documents import MOST_LEVELS_EXPLAINED, is_too_deep
from promptab.records.case import Tool
from promptab.text import excerpt

_LEFT_OUT = object()


class Misfit(NamedTuple):
    """One way in which a call's arguments break a schema."""

    # Empty if no single argument is at fault.
    argument: str
    # The path of the schema's keyword that is broken.
    rule: tuple[str | int, ...]
    message: str
    # Whether the value at fault is a list.
    is_list: bool = False


class ToolSchema:
    """A tool's parameters. A schema that does not compile allows anything."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.is_usable = True
        try:
            self._validator = jsonschema_rs.validator_for(parameters, offline=True)
            self.shape = Shape.of(parameters)
        except (ValueError, RecursionError, jsonschema_rs.ReferencingError):
            self._validator, self.shape = jsonschema_rs.validator_for({}), Shape()
            self.is_usable = False

    def misfits(self, arguments: dict[str, Any]) -> list[Misfit]:
        if self._validator.is_valid(arguments):
            return []
        if is_too_deep(arguments, MOST_LEVELS_EXPLAINED):
            return [Misfit("", (), f"nested over {MOST_LEVELS_EXPLAINED} levels deep")]
        return [
            Misfit(
                str(error.instance_path[0]) if error.instance_path else "",
                tuple(error.schema_path),
                excerpt(error.message, 160),
                isinstance(error.instance, list),
            )
            for error in self._validator.iter_errors(arguments)
        ]

    def label_misfits(self, expected: dict[str, Any]) -> list[Misfit]:
        """Return how the calls that a label allows break this schema."""
        return [found for call in _examples(expected, self.shape) for found in self.misfits(call)]


def schema_of(name: str, tools: Sequence[Tool]) -> ToolSchema | None:
    """Return the schema of the tool with this name, or None if it is not among them."""
    for tool in tools:
        if tool["function"]["name"] == name:
            return _compiled(to_json(tool["function"].get("parameters", {})))
    return None


@lru_cache(maxsize=4096)
def _compiled(parameters: bytes) -> ToolSchema:
    return ToolSchema(json.loads(parameters))


def _examples(expected: Any, shape: Shape | None) -> list[Any]:
    """Return plain values that show each choice at least once. All their mixtures are too many."""
    if isinstance(expected, list) and shape and not shape.takes_list:
        return [example for item in expected for example in _examples(item, shape)] or [[]]
    if (choices := choices_of(expected)) != [expected]:
        # Among choices, a list is one value even where the schema wants none.
        examples = [example for choice in choices for example in _examples(choice, None)]
        return [*examples, _LEFT_OUT] if is_optional(expected) else examples
    if isinstance(expected, dict):
        parts = {k: _examples(v, shape and shape.at_key(k)) for k, v in expected.items()}
        return _side_by_side(parts)
    if isinstance(expected, list):
        # So is a list within a list.
        items = {
            index: _examples(
                item, None if isinstance(item, list) else shape and shape.at_index(index)
            )
            for index, item in enumerate(expected)
        }
        return [list(example.values()) for example in _side_by_side(items)]
    return [expected]


def _side_by_side(parts: dict[Any, list[Any]]) -> list[dict[Any, Any]]:
    return [
        {key: item for key, some in parts.items() if (item := some[n % len(some)]) is not _LEFT_OUT}
        for n in range(max(map(len, parts.values()), default=1))
    ]
