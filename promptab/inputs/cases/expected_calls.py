"""The tool calls that a case expects, read from its cell.

Each is `{"name": ..., "arguments": {...}}`, or `{"AnyOf": [calls]}`, which may be `Optional`.
"""

from itertools import compress, product
from typing import Any

from promptab.inputs.cells import as_flag, as_nested, as_text, as_value, is_blank
from promptab.inputs.contract.expected_values import ANY_OF, OPTIONAL
from promptab.inputs.documents import typed
from promptab.text import excerpt, squash

ExpectedCall = dict[str, Any]
MOST_OPTIONAL_ITEMS = 8
_CALL = '{"name": "book", "arguments": {"seats": 2}}'
# Those of OpenAI's form, whose id, type and index say nothing about the call.
_KEYS = {"name", "arguments", "function", "optional", "id", "type", "index"}


def read_expected_calls(cell: object) -> tuple[ExpectedCall, ...]:
    """Read a list of calls, or one call. A bad one raises ValueError with the remedy."""
    written = typed(as_value(as_nested(cell)))
    if isinstance(written, dict):
        written = written.get("tool_calls", [written]) or []
    if not isinstance(written, list):
        raise ValueError(f"should be a list, like [{_CALL}], or [] for no call")
    calls = []
    for number, call in enumerate(written, 1):
        try:
            calls.append(_call(call))
        except ValueError as error:
            raise ValueError(f"call {number} {error}") from None
    return tuple(calls)


def choices_of(value: Any) -> list[Any]:
    """Return the values that an expected call or value allows, which is itself if it is plain."""
    if not (isinstance(value, dict) and ANY_OF in value):
        return [value]
    return [choice for item in value[ANY_OF] for choice in choices_of(item)]


def is_optional(value: Any) -> bool:
    """Whether an expected call or value may be left out."""
    if not (isinstance(value, dict) and ANY_OF in value):
        return False
    return OPTIONAL in value or any(map(is_optional, value[ANY_OF]))


def _call(written: Any) -> ExpectedCall:
    if not isinstance(written, dict):
        raise ValueError(f"should be an object, like {_CALL}")
    if (listed := _listed(written)) is not None:
        calls = [choice for item in listed[ANY_OF] for choice in choices_of(_call(item))]
        if not calls:
            raise ValueError(f"lists no call in {ANY_OF}. Give at least one")
        return listed | {ANY_OF: calls}
    keys = _by_squashed_key(written)
    if isinstance(keys.get("function"), dict):
        keys |= _by_squashed_key(keys["function"])
    if unknown := sorted(keys.keys() - _KEYS):
        raise ValueError(f'has the key "{excerpt(unknown[0])}". Write it like {_CALL}')
    names, arguments = choices_of(_value(keys.get("name"))), keys.get("arguments")
    if not (names and all(isinstance(name, str) and name.strip() for name in names)):
        raise ValueError(f"has no name. Write it like {_CALL}")
    options = choices_of(_value({} if is_blank(arguments) else typed(as_nested(arguments))))
    if not (options and all(isinstance(option, dict) for option in options)):
        raise ValueError(f"should have an object as its arguments, like {_CALL}")
    calls = [{"name": name.strip(), "arguments": given} for name, given in product(names, options)]
    if as_flag(keys.get("optional", False)):
        return {ANY_OF: calls, OPTIONAL: True}
    return {ANY_OF: calls} if calls[1:] else calls[0]


def _value(written: Any) -> Any:
    """Return an expected value with `AnyOf` and `Optional` in one spelling, at any depth."""
    if isinstance(written, list):
        return _list([_value(item) for item in written])
    if not isinstance(written, dict):
        return as_text(written) if isinstance(written, str) else written
    if (listed := _listed(written)) is not None:
        return listed | {ANY_OF: [_value(item) for item in listed[ANY_OF]]}
    return {as_text(key): _value(item) for key, item in written.items()}


def _list(items: list[Any]) -> Any:
    """Return a list, or if some items are optional, each list that it stands for."""
    count = sum(map(is_optional, items))
    if count > MOST_OPTIONAL_ITEMS:
        raise ValueError(f"has a list of over {MOST_OPTIONAL_ITEMS} optional items. Use fewer")
    if not count:
        return items
    kept = product(*[(True, False) if is_optional(item) else (True,) for item in items])
    present = [
        {ANY_OF: choices_of(item) or [None]} if is_optional(item) else item for item in items
    ]
    return {ANY_OF: [list(compress(present, flags)) for flags in kept]}


def _listed(written: dict[str, Any]) -> dict[str, Any] | None:
    """Return an object that lists choices in our spelling, or None if it is an ordinary one."""
    keys = _by_squashed_key(written)
    is_meant = written.get(ANY_OF) is not None or written == {OPTIONAL: True}
    if not is_meant and ("anyof" not in keys or keys.keys() - {"anyof", "optional"}):
        return None
    choices, optional = keys.pop("anyof", None), as_flag(keys.pop("optional", False))
    if keys or not isinstance(choices, list) or not (choices or optional):
        raise ValueError('should list its right values like {"AnyOf": ["km"], "Optional": true}')
    return {ANY_OF: choices, OPTIONAL: True} if optional else {ANY_OF: choices}


def _by_squashed_key(written: dict[str, Any]) -> dict[str, Any]:
    # Parquet gives each object the keys of all the others, as null.
    return {squash(key): item for key, item in written.items() if item is not None}
