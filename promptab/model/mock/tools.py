"""Picks the tool that fits a message, and fills in its arguments."""

import json
from collections.abc import Sequence
from typing import Any

import jsonschema_rs

from promptab.inputs.contract.shapes import Shape
from promptab.model.mock.choices import Choices
from promptab.model.mock.values import value_for
from promptab.model.mock.words import stems
from promptab.records.case import Tool

# A word of the tool's name counts as much as two of its description.
ENOUGH_FIT = 2


def call_tool(tools: Sequence[Tool], message: str) -> str:
    """The call as JSON. Empty if no tool fits, or if the arguments would break its schema."""
    words = stems(message)

    def fit(function: dict[str, Any]) -> int:
        name, description = function.get("name", ""), function.get("description") or ""
        return 2 * len(stems(name) & words) + len(stems(description) & words)

    best = max((tool.get("function", tool) for tool in tools), key=fit)
    if fit(best) < ENOUGH_FIT:
        return ""
    schema = best.get("parameters") or {}
    try:
        arguments = {
            shape.name: _argument(shape, words, message)
            for shape in Shape.of(schema).properties.values()
            if shape.name in schema.get("required", [])
        }
        jsonschema_rs.validator_for(schema, offline=True).validate(arguments)
    except (ValueError, jsonschema_rs.ReferencingError):
        return ""
    return json.dumps([{"name": best["name"], "arguments": arguments}])


def _argument(shape: Shape, words: set[str], message: str) -> Any:
    choices = Choices(shape)
    label = choices.best(words, message) if choices.cues else None
    return value_for(shape, label, message, message, flag=True)
