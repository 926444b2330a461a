"""A dataset file with its limits, and the rows under a header that CSV and workbooks share."""

import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from promptab.errors import InputError, Problems
from promptab.inputs.cells import as_text, is_blank
from promptab.inputs.files import MAX_DATASET_BYTES, MEGABYTE, Files, shown
from promptab.text import excerpt, nearest, squash

MAX_CASES = 1_000_000
MAX_ROWS_ABOVE_HEADER = 20

Row = tuple[str, Any]
Line = tuple[int, Sequence[Any]]


class Table(NamedTuple):
    """A dataset file. Its header is the first row that names `message_column`."""

    files: Files
    path: Path
    message_column: str
    problems: Problems

    @property
    def name(self) -> str:
        return shown(self.path)

    def text(self) -> str:
        return self.files.read_text(self.path, MAX_DATASET_BYTES)

    def binary(self) -> io.BytesIO:
        return io.BytesIO(self.files.read_bytes(self.path, MAX_DATASET_BYTES))

    def is_header(self, cells: Sequence[Any]) -> bool:
        wanted = squash(self.message_column)
        return any(isinstance(cell, str) and squash(cell[:200]) == wanted for cell in cells)

    def limit_cases(self, count: int) -> None:
        if count > MAX_CASES:
            raise InputError(f"{self.name}: over the limit of {MAX_CASES:,} cases. Split it.")

    def limit_unpacked(self, size: int) -> None:
        if size > MAX_DATASET_BYTES:
            limit = MAX_DATASET_BYTES // MEGABYTE
            raise InputError(f"{self.name}: unpacks to over {limit} MB. Split it.")


def numbered(cases: Iterable[Any]) -> Iterator[Row]:
    return ((f"case {number}", case) for number, case in enumerate(cases, 1))


def find_header(table: Table, lines: Iterable[Line]) -> Sequence[Any] | None:
    top = itertools.islice(lines, MAX_ROWS_ABOVE_HEADER + 1)
    return next((cells for _, cells in top if table.is_header(cells)), None)


def filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if not all(map(is_blank, line[1])))


def from_grid(table: Table, lines: Iterable[Line], unit: str) -> Iterator[Row]:
    rest = filled(lines)
    top = list(itertools.islice(rest, MAX_ROWS_ABOVE_HEADER + 1))
    if not top:
        return
    header = find_header(table, top)
    if header is None:
        raise InputError(_no_header(table, top[0][1]))
    names = [as_text(cell).strip() for cell in header]
    while not names[-1]:
        names.pop()
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{table.name}: two columns are named {twice[0]}. Rename one.")

    below = itertools.dropwhile(lambda line: line[1] is not header, itertools.chain(top, rest))
    for number, cells in below:
        if len(cells) > len(names) and not all(map(is_blank, cells[len(names) :])):
            table.problems.append(
                f"{table.name}, {unit} {number}: has more cells than the header's {len(names)}. "
                "Put quotes around a cell that holds the separator, or name the column."
            )
        elif cells != header:
            # A short row's last cells are empty, and a column with no name is a row number.
            row = dict(itertools.zip_longest(names, cells[: len(names)]))
            row.pop("", None)
            yield f"{unit} {number}", row


def _no_header(table: Table, first: Sequence[Any]) -> str:
    names = [excerpt(as_text(cell), 40) for cell in first[:20] if not is_blank(cell)]
    likely = nearest(table.message_column, names, cutoff=0.6) or "its name"
    return (
        f"{table.name}: no column is named {table.message_column}; the first row has "
        f"{', '.join(names)}. Rename the column of messages, or map it in Experiment.Columns: "
        f'{{"UserMessage": "{likely}"}}.'
    )
