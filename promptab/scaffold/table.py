"""A dataset as plain columns, before it is known what they mean."""

import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptab.errors import InputError, Problems
from promptab.inputs.cases.columns import Columns
from promptab.inputs.cases.dataset_file import DatasetFile
from promptab.inputs.cases.formats import read_rows
from promptab.inputs.cases.references import FileReferences
from promptab.inputs.cells import as_any_text, is_blank, parsed
from promptab.inputs.contract.contract import SOME_TEXT, Contract, object_of
from promptab.inputs.documents import typed
from promptab.inputs.files import WorkTree, shown
from promptab.inputs.project import DEFAULT_CONFIG, Project
from promptab.inputs.settings.schema import Settings
from promptab.scaffold import names
from promptab.text import excerpt, fold, storable

_ROWS_SAMPLED = 200
# The lists in which SQuAD's own files nest their cases, each with a key of its items.
_SQUAD_LEVELS = {"paragraphs": "qas", "qas": "question"}
_GRIDS = {".csv", ".tsv", ".xlsx"}
_LIKE_A_VALUE = re.compile(r"[-\d.,]+|.*\s.*[.?!]|(?:\S+\s+){6}.*", re.DOTALL)


@dataclass
class Table:
    path: Path
    # Each column's cells. A key within a column of objects is named by its dotted path.
    columns: dict[str, list[Any]]
    # Tells our own column names, and near misses of them.
    ours: Columns
    has_header: bool
    has_empty_rows: bool
    # The columns of objects, each with the paths of its keys.
    parts: dict[str, list[str]] = field(default_factory=dict)
    # How the columns now differ from the file. If they do, the project needs a converted copy.
    changes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return shown(self.path)

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    def values(self, column: str) -> list[Any]:
        """The cells that are not blank, with lists and objects read from their JSON text."""
        return [parsed(cell) for cell in self.columns[column] if not is_blank(cell)]

    def texts(self, column: str) -> list[str]:
        """Every row's cell as text."""
        return [text_of(cell) for cell in self.columns[column]]

    def split(self, column: str) -> list[str]:
        """Add a column for each key of a column of objects, and return their names."""
        if column not in self.parts:
            cells = [parsed(cell) or {} for cell in self.columns[column]]
            found = _by_column(cell if isinstance(cell, dict) else {} for cell in cells)
            self.columns |= {f"{column}.{key}": part for key, part in found.items()}
            self.parts[column] = [f"{column}.{key}" for key in found]
        return self.parts[column]

    def holds(self, column: str, kind: type) -> bool:
        values = self.values(column)
        return bool(values) and all(isinstance(value, kind) for value in values)

    def holds_lists_of(self, column: str, keys: set[str]) -> bool:
        """Whether a column holds lists of objects that all have these keys."""
        items = list(itertools.chain(*self.values(column))) if self.holds(column, list) else []
        return bool(items) and all(isinstance(i, dict) and i.keys() >= keys for i in items)

    def as_json_lines(self) -> bytes:
        """The rows, in which a key that was split off is a column of its own."""
        kept = {name: cells for name, cells in self.columns.items() if name not in self.parts}
        rows = (dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True))
        lines = (json.dumps(typed(row), ensure_ascii=False, default=text_of) for row in rows)
        return storable("".join(f"{line}\n" for line in lines)).encode()


def text_of(cell: Any) -> str:
    """A cell as text. One that cannot be read is blank here, and is reported on loading."""
    try:
        return as_any_text(cell).strip()
    except ValueError:
        return ""


def share_in(values: Iterable[str], texts: Iterable[str]) -> float:
    """The share of the values that stand, as whole words, in the text of their row."""
    rows = itertools.islice(zip(values, texts, strict=False), _ROWS_SAMPLED)
    found = [
        fold(value[:200]) in fold(text)
        if len(value) > 200
        else bool(re.search(rf"(?<!\w){re.escape(fold(value))}(?!\w)", fold(text)))
        for value, text in rows
        if value
    ]
    return sum(found) / max(len(found), 1)


def quoted(name: str) -> str:
    return json.dumps(excerpt(name, 40), ensure_ascii=False)


def read_table(path: Path, messages: Sequence[str], labels: Sequence[str]) -> Table:
    """Read a dataset. Columns that are known already help to find its sheet and its header."""
    named = {"UserMessage": messages[0]} if messages else {}
    named |= {f"Expected{number}": label for number, label in enumerate(labels)}
    if path.suffix.lower() not in _GRIDS or _are_positions(named):
        return _read(path, named)
    by_position = {"UserMessage": "1"}
    try:
        table = _read(path, named)
    except InputError as error:
        # A first row of data may hold one value twice, which no header may.
        with suppress(InputError):
            table = _read(path, by_position)
            if not named and _starts_with_data(table):
                return table
        raise error from None
    is_known = any(
        names.is_input_name(name) or names.key_of(name) in names.ANSWERS + names.CLASSES
        for name in table.columns
    )
    if not (named or is_known or any(map(table.ours.standard_name, table.columns))):
        with suppress(InputError):
            if _starts_with_data(other := _read(path, by_position)):
                return other
    return table


def _are_positions(named: Mapping[str, str]) -> bool:
    return bool(named) and all(map(str.isdigit, named.values()))


def _starts_with_data(table: Table) -> bool:
    columns = map(table.texts, table.columns)
    return any(top and (_LIKE_A_VALUE.fullmatch(top) or top in rest) for top, *rest in columns)


def _read(path: Path, named: Mapping[str, str]) -> Table:
    files = WorkTree()
    references = FileReferences(Project(path.with_name(DEFAULT_CONFIG), Settings(), files))
    fields = [ours.removeprefix("Expected") for ours in named if ours != "UserMessage"]
    contract = Contract(object_of(dict.fromkeys(fields, SOME_TEXT)))
    file = DatasetFile(files, path, Columns(contract, named, references), Problems(), is_new=True)
    rows = []
    for place, row in read_rows(file):
        if not isinstance(row, dict):
            raise InputError(f"{file.name}, {place}: should be a set of keys and values.")
        rows.append(row)
    file.problems.raise_any()
    filled = [row for row in rows if not all(map(is_blank, row.values()))]
    if not filled:
        raise InputError(f"{file.name}: holds no case. Add at least one.")
    has_header = path.suffix.lower() not in _GRIDS or not _are_positions(named)
    ours = Columns(Contract(object_of({"answer": SOME_TEXT})), {}, references)
    table = Table(path, _by_column(filled), ours, has_header, len(filled) < len(rows))
    for column, key in _SQUAD_LEVELS.items():
        if column in table.columns and table.holds_lists_of(column, {key}):
            filled = [
                row | inner for row in filled for inner in parsed(row.pop(column, None)) or []
            ]
            table.columns = _by_column(filled)
            table.changes.append(f"each item of {quoted(column)} is a row")
    return table


def _by_column(rows: Iterable[dict[Any, Any]]) -> dict[str, list[Any]]:
    listed = list(rows)
    keys = dict.fromkeys(key for row in listed for key in row)
    return {str(key): [row.get(key) for row in listed] for key in keys}
