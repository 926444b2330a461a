"""The rows of an Excel workbook."""

import itertools
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cases.grid import Line, Row, Table, filled, find_header, from_grid

MOST_ROWS_IN_EXCEL = 2**20
_NO_VALUE = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})"')

# By first row and column, the last row of each merged cell.
Merged = dict[int, dict[int, int]]


def read_workbook(table: Table) -> Iterator[Row]:
    import openpyxl

    content = table.binary()
    try:
        archive = zipfile.ZipFile(content)
        table.limit_unpacked(sum(part.file_size for part in archive.infolist()))
        _require_calculated(archive, table)
        with warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            found = [sheet for sheet in visible if find_header(table, _lines(sheet, table, {}))]
            if len(found) > 1:
                titles = " and ".join(sheet.title for sheet in found)
                raise InputError(f"{table.name}: the sheets {titles} all hold cases. Keep one.")
            sheet: Any = (found or visible)[0]
            merged = _merged_down(archive.read(sheet._worksheet_path))
            rows = list(from_grid(table, _lines(sheet, table, merged), "row"))
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise any kind from within openpyxl.
        raise InputError(f"{table.name}: not a readable workbook. Save it as .xlsx.") from error
    table.limit_cases(len(rows))
    return iter(rows)


def _require_calculated(archive: zipfile.ZipFile, table: Table) -> None:
    """A program may write a formula without its value, which would read as a blank."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (found := _NO_VALUE.search(archive.read(name))):
            raise InputError(
                f"{table.name}, cell {found[1].decode()}: a formula that was never calculated. "
                "Open the workbook in a spreadsheet program, and save it."
            )


def _merged_down(xml: bytes) -> Merged:
    from openpyxl.utils import column_index_from_string

    merged: Merged = defaultdict(dict)
    for column, first, last in _MERGED.findall(xml):
        merged[int(first)][column_index_from_string(column.decode()) - 1] = int(last)
    return merged


def _unmerged(lines: Iterable[Line], merged: Merged) -> Iterator[Line]:
    """A merged cell is shown beside each of its rows, but stored only in the first."""
    above: dict[int, tuple[int, Any]] = {}
    for number, stored in lines:
        cells = dict(enumerate(stored))
        above = {column: held for column, held in above.items() if held[0] >= number}
        above |= {c: (last, cells.get(c)) for c, last in merged.get(number, {}).items()}
        cells |= {column: value for column, (_, value) in above.items()}
        yield number, [cells.get(column) for column in range(max(cells) + 1)]


def _lines(sheet: Any, table: Table, merged: Merged) -> Iterator[Line]:
    # A sheet's stated size is often wrong, and would cut rows off or pad them without end.
    sheet.reset_dimensions()
    rows, size = itertools.islice(sheet.iter_rows(values_only=True), MOST_ROWS_IN_EXCEL), 0
    lines = filled(enumerate(rows, 1))
    for number, cells in _unmerged(lines, merged) if merged else lines:
        # A text is stored once, however many cells show it.
        size += sum([len(cell) for cell in cells if isinstance(cell, str)])
        table.limit_unpacked(size)
        # Excel writes a carriage return as this escape, and openpyxl leaves it so.
        yield number, [c.replace("_x000D_", "\r") if isinstance(c, str) else c for c in cells]
