"""Builds a value of the type that a schema asks for."""

from typing import Any

from promptab.inputs.contract.shapes import ANYTHING, Shape
from promptab.model.mock.facts import find_number, find_text
from promptab.text import fold_label

DEEPEST_VALUE = 4


def value_for(
    shape: Shape, label: str | None, text: str, message: str, flag: bool, depth: int = 0
) -> Any:
    """The label if there is one; else what the message gives the field, the text or the flag."""
    # A schema may contain itself.
    is_deepest = depth >= DEEPEST_VALUE
    if is_deepest and "null" in shape.types:
        return None
    if "array" in shape.types:
        labels = [label] if label and not is_deepest else []
        items = shape.items or ANYTHING
        return [value_for(items, x, text, message, flag, depth + 1) for x in labels]
    if shape.properties:
        parts = (part for part in shape.properties.values() if not (is_deepest and part.properties))
        return {part.name: value_for(part, None, text, message, flag, depth + 1) for part in parts}
    if shape.labels:
        return shape.labels.get(fold_label(label or ""), next(iter(shape.labels.values())))
    if "boolean" in shape.types:
        return label.casefold() == "true" if label else flag
    if shape.types & {"number", "integer"}:
        number = find_number(shape.name, f"{label or ''} {message}")
        return float(number) if "number" in shape.types else int(number)
    found = label or find_text(shape.name, message)
    return found or (None if "null" in shape.types else text)
