"""A case's values as a template sees and prints them, whichever format they were read from."""

import json
from collections.abc import Mapping
from typing import Any

from promptab.inputs.documents import Unquoted, typed

_FLAGS = {"true", "false", "no", "0"}
_LONGEST_FLAG = max(map(len, _FLAGS))
_LONGEST_NUMBER = 100


class Sources(dict[str, str]):
    """A case's sources, which can be looped over or printed whole."""

    def __str__(self) -> str:
        return "\n\n".join(f"[{name}] {text}" for name, text in self.items())


class _Flag(str):
    """A cell that may stand for a truth value. As mere text, "false" would count as true."""

    def __bool__(self) -> bool:
        if self.lower() not in ("true", "false"):
            raise ValueError(
                f'"{self}" may be text or mean false. Write false in the case, or compare it, '
                'as in `name == "yes"` or `name != ""`'
            )
        return self.lower() == "true"

    def __eq__(self, other: object) -> bool:
        return bool(self) is other if isinstance(other, bool) else str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class _Decimal(float):
    """A number that prints as it was typed, so that 1.10 keeps its last digit."""

    def __init__(self, written: str) -> None:
        self._written = written

    def __str__(self) -> str:
        return self._written


def for_template(value: Any) -> Any:
    if isinstance(value, Unquoted) and value == value.lower() and len(value) <= _LONGEST_NUMBER:
        plain = typed(value)
        return plain if str(plain).lower() == value else _Decimal(str(value))
    if isinstance(value, str):
        return _Flag(value) if len(value) <= _LONGEST_FLAG and value.lower() in _FLAGS else value
    if isinstance(value, list | tuple):
        return [for_template(item) for item in value]
    if isinstance(value, Mapping) and not isinstance(value, Sources):
        return {key: for_template(item) for key, item in value.items()}
    return value


def printed(value: Any) -> str:
    """Text as it is, nothing for null, and anything else as JSON has it."""
    if isinstance(value, bool | list | tuple | dict) and not isinstance(value, Sources):
        return as_json(value)
    return "" if value is None else str(value)


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)
