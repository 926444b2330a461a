"""Keys within a row's columns that `Experiment.Columns` names, such as `answers.text[0]`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from promptab.inputs.cells import parsed
from promptab.records.case import is_expectation
from promptab.text import squash

Steps = tuple[str, ...]
_ABSENT: Any = object()
_INDEX = re.compile("-?[0-9]{1,9}")


class NestedKeys:
    def __init__(self, mapping: Mapping[str, str]) -> None:
        steps = {name: tuple(re.findall(r"[^.\[\]]+", name)) for name in mapping.values()}
        self._paths = {name: path for name, path in steps.items() if len(path) > 1}
        self._expected = {theirs for ours, theirs in mapping.items() if is_expectation(ours)}
        self._expected_columns = set(map(squash, self._expected))
        self._parents = {
            squash("".join(path[:end]))
            for path in self._paths.values()
            for end in range(1, len(path))
        }

    def __bool__(self) -> bool:
        return bool(self._paths)

    def is_parent(self, column: str) -> bool:
        return squash(column) in self._parents

    def lifted(self, row: dict[str, Any]) -> dict[str, Any]:
        """Return the row with each mapped key as a column, and no expectation left in a parent."""
        literal = {squash(str(key)) for key in row}
        paths = {name: path for name, path in self._paths.items() if squash(name) not in literal}
        if not paths:
            return row
        # Copies, since YAML's aliases share their lists and objects among rows.
        parents = {
            key: _copy(parsed(cell)) for key, cell in row.items() if self.is_parent(str(key))
        }
        found = {name: _find(parents, path) for name, path in paths.items()}
        found = {name: value for name, value in found.items() if value is not _ABSENT}
        expected = {name: _copy(value) for name, value in found.items() if name in self._expected}
        inputs = {k: v for k, v in parents.items() if squash(str(k)) not in self._expected_columns}
        for name in expected:
            _remove(inputs, paths[name])
        return row | parents | found | expected


def paths_in(row: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the dotted path of each key in a row, at any depth."""
    for key, cell in row.items():
        yield f"{prefix}{key}"
        if isinstance(inner := parsed(cell), dict):
            yield from paths_in(inner, f"{prefix}{key}.")


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return list(map(_copy, value)) if isinstance(value, list) else value


def _next_key(holder: dict[Any, Any], path: Steps) -> tuple[Any, Steps]:
    """Return the key that the path starts with, and the rest. A key with a dot comes first."""
    for end in range(len(path), 0, -1):
        if (name := ".".join(path[:end])) in holder:
            return name, path[end:]
    for end in range(len(path), 0, -1):
        for key in holder:
            if squash(str(key)) == squash("".join(path[:end])):
                return key, path[end:]
    return _ABSENT, ()


def _find(value: Any, path: Steps) -> Any:
    if not path:
        return value
    if isinstance(value, dict):
        key, rest = _next_key(value, path)
        return _find(value.get(key, _ABSENT), rest)
    if not isinstance(value, list):
        return _ABSENT
    if _INDEX.fullmatch(path[0]):
        index = int(path[0])
        return _find(value[index], path[1:]) if -len(value) <= index < len(value) else _ABSENT
    return [found for item in value if (found := _find(item, path)) is not _ABSENT] or _ABSENT


def _remove(value: Any, path: Steps) -> None:
    """Remove a key. In a list it goes from every item, since the others are right answers too."""
    if isinstance(value, dict):
        key, rest = _next_key(value, path)
        if rest:
            _remove(value[key], rest)
        else:
            value.pop(key, None)
    elif isinstance(value, list):
        has_index = _INDEX.fullmatch(path[0])
        rest = path[1:] if has_index else path
        if has_index and all(isinstance(t, dict) and t.keys() & {"role", "from"} for t in value):
            # A conversation keeps the turns that lead up to the expected one.
            del value[int(path[0]) :]
        elif rest:
            for item in value:
                _remove(item, rest)
        else:
            value.clear()
