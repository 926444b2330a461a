"""One typed value, from whichever format held it. A bad one raises ValueError with the remedy."""

import json
import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

from promptab.errors import InputError
from promptab.inputs.documents import mark_unquoted, parse_json, python_as_json
from promptab.text import excerpt

_YES = {"true", "yes", "y", "on", "1", "x"}
_NO = {"false", "no", "n", "off", "0"}
_SEPARATOR = re.compile("[;\r\n]")
# These join the items of a list in some files, and are part of an item in others.
_DOUBTFUL_SEPARATOR = re.compile("[,|\t\u3001\uff0c\uff1b]")
_TUPLE_OR_SET = re.compile(r"[({]('.*',?)[)}]", re.DOTALL)
_BULLET = re.compile(r"\s*[-*\u2022]\s+")
_ONE_PATTERN = re.compile(r"/(?:[^/\\\r\n]|\\.)+/")


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def as_text(value: object) -> str:
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise ValueError("holds half of a Unicode character (a lone surrogate). Remove it")
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list | dict):
        raise ValueError("should be one value, not a list or an object")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def as_any_text(value: object) -> str:
    is_nested = isinstance(value, list | dict)
    return as_text(json.dumps(value, ensure_ascii=False, default=str) if is_nested else value)


def as_value(value: object) -> Any:
    """Return a list or an object as JSON data, and one value as text, `Unquoted` if it was none."""
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, (list, dict)):
        return _as_data(value)
    return as_text(value) if isinstance(value, bytes) else mark_unquoted(as_text(value))


def _as_data(value: object) -> Any:
    if isinstance(value, dict):
        return {as_text(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_data, value))
    return value if value is None or isinstance(value, int | float) else as_value(value)


def as_flag(value: object) -> bool:
    word = as_text(value).strip().casefold()
    if word not in _YES and word not in _NO:
        raise ValueError(f'"{excerpt(word)}" should be true or false')
    return word in _YES


def as_number(value: object) -> Decimal:
    text = as_text(value)
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > 400:
        raise ValueError(f'"{excerpt(text)}" should be a number, written like 1234.5')
    return number


def as_nested(value: object) -> Any:
    """A list or an object, which a cell holds as JSON or as Python prints it."""
    if not isinstance(value, str):
        return value
    with suppress(InputError):
        return parse_json(value, "", numbers_as_text=True)
    try:
        return parse_json(python_as_json(value), "", numbers_as_text=True)
    except InputError:
        raise ValueError(
            f'{excerpt(value)} is not valid JSON. Write it like ["a", "b"] or {{"a": "b"}}, '
            "with double quotes"
        ) from None


def parsed(cell: Any) -> Any:
    """The list or the object that a cell spells, or else the cell."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return as_nested(cell)
    return cell


def as_items(value: object) -> list[Any]:
    """A list, a JSON array in a cell, or text split at `;` and line breaks."""
    if isinstance(value, (list, tuple)):
        return list(value)
    if isinstance(value, dict):
        raise ValueError('should be a list, like ["a", "b"] or a; b')
    text = as_text(value).strip()
    if text.startswith("["):
        return list(as_nested(text))
    if printed := _TUPLE_OR_SET.fullmatch(text):
        with suppress(ValueError):
            return list(as_nested(f"[{printed[1]}]"))
    if _ONE_PATTERN.fullmatch(text):
        return [text]
    if _DOUBTFUL_SEPARATOR.search(text) and not _SEPARATOR.search(text):
        whole = json.dumps([text], ensure_ascii=False)
        parts = "; ".join(part.strip() for part in _DOUBTFUL_SEPARATOR.split(text) if part)
        raise ValueError(f'is "{text}" one item or several? Write {whole} or {parts}')
    items = [part for part in _SEPARATOR.split(text) if part.strip()]
    if items[1:] and all(map(_BULLET.match, items)):
        return [_BULLET.sub("", item, count=1) for item in items]
    return items


def as_list(value: object) -> tuple[str, ...]:
    texts = tuple([as_text(item).strip() for item in as_items(value)])
    if not all(texts):
        raise ValueError("has an empty item. Remove it")
    return texts
