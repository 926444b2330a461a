"""The rows under a header, as CSV files and workbooks have them."""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from promptab.errors import InputError
from promptab.inputs.cases.dataset_file import DatasetFile, Row
from promptab.inputs.cells import as_text, is_blank
from promptab.records.case import is_expectation
from promptab.text import squash

MAX_ROWS_ABOVE_HEADER = 20
# A row that names the message column is the header, whatever the others hold.
_CERTAIN = 1_000
# Below this, a row may be data that happens to hold a word such as "critical".
_LIKELY = 2

Line = tuple[int, Sequence[Any]]


class Header(NamedTuple):
    cells: Sequence[Any]
    # For choosing among sheets or delimiters. The whole part counts names that we know, and the
    # fraction grows with the rows that are as wide as the header.
    score: float
    # The file has no header, and the cells are those of its first case.
    is_absent: bool = False


def find_header(file: DatasetFile, lines: Iterable[Line]) -> Header:
    """Find the row with the most names that we know, or else the first that is of full width."""
    top = [cells for _, cells in itertools.islice(lines, MAX_ROWS_ABOVE_HEADER + 1)]
    if not top:
        return Header((), 0)
    if file.columns.positions and not any(_has_numbers_as_names(file, cells) for cells in top):
        lengths = [len(cells) for cells in top if len(cells) >= max(2, *file.columns.positions)]
        regular = max(Counter(lengths).values(), default=0)
        return Header(top[0], regular / (len(top) + 1), is_absent=True)
    rows = (Header(cells, _score(file, cells)) for cells in top)
    best = max(rows, key=lambda row: (row.score, _width(row.cells)))
    if best.score >= _LIKELY:
        return best
    widths = list(map(_width, top))
    usual = max(statistics.multimode(widths))
    cells = next(cells for cells, width in zip(top, widths, strict=True) if width >= usual)
    regularity = widths.count(usual) / (len(top) + 1) if usual > 1 else 0
    return Header(cells, _score(file, cells) + regularity)


def _has_numbers_as_names(file: DatasetFile, cells: Sequence[Any]) -> bool:
    """Whether a row is a header that has the mapped numbers as names, as pandas writes one."""
    names = [as_text(cell).strip() for cell in cells if not is_blank(cell)]
    if not all(str(position) in names for position in file.columns.positions):
        return False
    counts_up = any(names == [str(n + first) for n in range(len(names))] for first in (0, 1))
    is_ours = any(is_expectation(name) or squash(name) == "usermessage" for name in names)
    return is_ours or (counts_up and len(names) > 1)


def _score(file: DatasetFile, cells: Sequence[Any]) -> int:
    names = {cell[:200] for cell in cells if isinstance(cell, str)}
    if "UserMessage" in map(file.columns.standard_name, names):
        return _CERTAIN
    return sum(
        _LIKELY if file.columns.is_distinctive(name) else bool(file.columns.standard_name(name))
        for name in names
    )


def _width(cells: Sequence[Any]) -> int:
    return max(number for number, cell in enumerate(cells, 1) if not is_blank(cell))


def filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if not all(map(is_blank, line[1])))


def rows_of_grid(file: DatasetFile, lines: Iterable[Line], unit: str) -> Iterator[Row]:
    rest = filled(lines)
    top = list(itertools.islice(rest, MAX_ROWS_ABOVE_HEADER + 1))
    if not top:
        return
    header, _, is_absent = find_header(file, top)
    if is_absent:
        width = statistics.mode(len(cells) for _, cells in top)
        reached = [p for p in file.columns.positions if any(p <= len(cells) for _, cells in top)]
        names = [str(position + 1) for position in range(max([width, *reached]))]
    else:
        names = [as_text(cell).strip() for cell in header[: _width(header)]]
    limit = f"the other rows' {len(names)}" if is_absent else f"the header's {len(names)}"
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{file.name}: two columns are named {twice[0]}. Rename one.")

    below = itertools.dropwhile(lambda line: line[1] is not header, itertools.chain(top, rest))
    for number, cells in below:
        if len(cells) > len(names) and not all(map(is_blank, cells[len(names) :])):
            file.problems.append(
                f"{file.name}, {unit} {number}: has more cells than {limit}. "
                "Put quotes around a cell that holds the separator, or name the column."
            )
        elif is_absent or cells != header:
            # A short row's last cells are empty, and a column with no name is a row number.
            row = dict(itertools.zip_longest(names, cells[: len(names)]))
            row.pop("", None)
            yield f"{unit} {number}", row
