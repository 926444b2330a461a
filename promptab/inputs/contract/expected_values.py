"""An expected value: read from a cell by its shape, and spelled as a label."""

import json
from contextlib import suppress
from typing import Any

from promptab.inputs.cells import as_flag, as_items, as_nested, as_number, as_text
from promptab.inputs.contract.dates import possible_days
from promptab.inputs.contract.shapes import NUMBERS, InOrder, Shape, canonical_text
from promptab.inputs.contract.text_values import read_number, split_items
from promptab.inputs.documents import Unquoted
from promptab.inputs.patterns import last_match
from promptab.text import excerpt, fold_label, squash

ANY_OF, OPTIONAL = "AnyOf", "Optional"


def read_expected(cell: object, shape: Shape) -> Any:
    """Return a cell as the type that an answer would have. Raises ValueError with the remedy.

    Several right answers become `{"AnyOf": [...]}`, with None among them if they are optional.
    """
    if cell is None or ("null" in shape.types and cell == "null"):
        return None
    if (choices := _choices(cell, shape)) is not None:
        if not choices:
            raise ValueError("lists no right answer. Give at least one")
        values = [read_expected(choice, shape) for choice in choices]
        return {ANY_OF: values} if values[1:] else values[0]
    if (pattern := shape.rule.extract_expected) and not isinstance(cell, dict):
        if isinstance(cell, list):
            return _read_items([_extracted(item, pattern) for item in cell], shape)
        cell = _extracted(cell, pattern)
    if shape.is_text_list:
        return _read_items(cell if isinstance(cell, list) else split_items(as_text(cell)), shape)
    if _is(shape, "array", cell, list):
        return _read_items(as_items(cell), shape)
    if _is(shape, "object", cell, dict):
        return _read_object(cell, shape)
    return _read_scalar(cell, shape)


def _is(shape: Shape, name: str, cell: object, kind: type) -> bool:
    if isinstance(cell, kind):
        return name in shape.types or not shape.types
    return name in shape.types and shape.types <= {name, "null"}


def _choices(cell: object, shape: Shape) -> list[Any] | None:
    """Return the right answers that a cell lists, or None if it is one value."""
    if isinstance(cell, str):
        cell = _choices_in_text(cell, shape)
    if isinstance(cell, list):
        return None if shape.takes_list else cell
    if not isinstance(cell, dict):
        return None
    keys = {squash(as_text(key)): item for key, item in cell.items() if item is not None}
    if "anyof" not in keys or "anyof" in shape.properties:
        return None
    if not isinstance(keys["anyof"], list) or keys.keys() - {"anyof", "optional"}:
        raise ValueError('should list its right answers alone, like {"AnyOf": ["a", "b"]}')
    return [*keys["anyof"], *([None] if as_flag(keys.get("optional", False)) else [])]


def _choices_in_text(text: str, shape: Shape) -> object:
    """Return the JSON that a cell's text holds, unless the text itself may be the answer."""
    start = text.lstrip()[:1]
    if start == "{" and "anyof" in text.lower().replace("_", ""):
        return as_nested(text)
    if start == "[" and not shape.takes_list and shape.kind != "exact":
        with suppress(ValueError):
            items = as_nested(text)
            is_texts = all(isinstance(i, str) and not isinstance(i, Unquoted) for i in items)
            if (items and is_texts) or "string" not in shape.types or shape.kind == "number":
                return items
    return text


def _extracted(cell: object, pattern: str) -> str:
    found = last_match(pattern, as_text(cell), f"Contract.Match, ExtractExpected {pattern}")
    if found is None:
        raise ValueError(
            f"has no match of ExtractExpected, {pattern}. Correct the cell or the pattern"
        )
    return found


def _read_items(items: list[Any], shape: Shape) -> list[Any]:
    values = []
    for index, item in enumerate(items):
        inner = shape.at_index(index)
        # Only a whole cell can stand for a list without brackets.
        is_bare = not (item is None or str(item).startswith(("[", "{")))
        if is_bare and _is(inner, "array", item, list):
            raise ValueError('should be a list of lists, like [["a"], ["b"]]')
        values.append(read_expected(item, inner))
    return values


def _read_object(cell: object, shape: Shape) -> dict[str, Any]:
    if not isinstance(nested := as_nested(cell), dict):
        raise ValueError('should be a JSON object, like {"a": 1}')
    values = {}
    for written, item in nested.items():
        inner = shape.at_key(key := as_text(written))
        if (name := inner.name or key) in values:
            raise ValueError(f'the key "{name}" is given twice')
        try:
            values[name] = read_expected(item, inner)
        except ValueError as error:
            raise ValueError(f"at {name} {error}") from None
    return values


def _read_scalar(cell: object, shape: Shape) -> Any:
    if "boolean" in shape.types and _is(shape, "boolean", cell, bool):
        return as_flag(cell)
    # As an answer's number is spelled, with no exponent.
    text = canonical_text(cell) if isinstance(cell, float) and "e" in repr(cell) else as_text(cell)
    is_number = "string" not in shape.types and shape.types & NUMBERS
    if is_number or shape.kind == "number":
        amount = read_number(text)
        number = amount.value if amount else as_number(text)
        # A text keeps its currency.
        return number if is_number or not amount else text.strip()
    if shape.kind == "date":
        return _read_date(text)
    # A plain-text answer has no outer spaces, even where it is compared exactly.
    return shape.normalize(text.strip() if shape.is_free_text else text)


def _read_date(text: str) -> str:
    days = sorted(day.isoformat() for day in possible_days(text))
    if not days:
        raise ValueError(f'"{excerpt(text)}" should be a date, written like 2024-12-31')
    if days[1:]:
        raise ValueError(f'"{excerpt(text)}" is an ambiguous date. Write {" or ".join(days)}')
    return days[0]


def label_of(value: Any, shape: Shape, room: int = 0) -> str:
    """Return `canonical_text`, with a list in its order wherever the order counts."""
    return canonical_text(_for_label(value, shape), room)


def _for_label(value: Any, shape: Shape) -> Any:
    if isinstance(value, list):
        items = [_for_label(item, shape.at_index(index)) for index, item in enumerate(value)]
        return InOrder(items) if shape.is_ordered else items
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and isinstance(value.get(ANY_OF), list):
        labels = sorted((label_of(choice, shape) for choice in value[ANY_OF]), key=fold_label)
        return json.dumps({ANY_OF: labels}, ensure_ascii=False)
    return {key: _for_label(item, shape.at_key(key)) for key, item in value.items()}
