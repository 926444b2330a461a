"""The rows of an Excel workbook."""

import itertools
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cases.dataset_file import DatasetFile, Row
from promptab.inputs.cases.formats.grid import Line, filled, find_header, rows_of_grid

MOST_ROWS_IN_EXCEL = 2**20
_NO_VALUE = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})"')

# By first row and column, the last row of each merged cell.
Merged = dict[int, dict[int, int]]


def read(file: DatasetFile) -> Iterator[Row]:
    import openpyxl

    content = file.binary()
    try:
        archive = zipfile.ZipFile(content)
        file.limit_unpacked(sum(part.file_size for part in archive.infolist()))
        _require_calculated(archive, file)
        with warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            sheet = _sheet_of_cases(file, [s for s in sheets if s.sheet_state == "visible"])
            merged = _merged_down(archive.read(sheet._worksheet_path))
            rows = list(rows_of_grid(file, _lines(sheet, file, merged), "row"))
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise any kind from within openpyxl.
        raise InputError(f"{file.name}: not a readable workbook. Save it as .xlsx.") from error
    file.limit_cases(len(rows))
    return iter(rows)


def _sheet_of_cases(file: DatasetFile, sheets: list[Any]) -> Any:
    headers = {sheet: find_header(file, _lines(sheet, file, {})) for sheet in sheets}
    # How regular a sheet is does not say that it holds cases.
    scores = {sheet: int(header.score) for sheet, header in headers.items() if header.cells}
    found = [sheet for sheet, score in scores.items() if score == max(scores.values())]
    if len(found) > 1 and file.is_new:
        return max(found, key=lambda sheet: sum(1 for _ in _lines(sheet, file, {})))
    if len(found) > 1:
        titles = " and ".join(sheet.title for sheet in found)
        raise InputError(f"{file.name}: the sheets {titles} all hold cases. Keep one.")
    return (found or sheets)[0]


def _require_calculated(archive: zipfile.ZipFile, file: DatasetFile) -> None:
    """A program may write a formula without its value, which would read as a blank."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (found := _NO_VALUE.search(archive.read(name))):
            raise InputError(
                f"{file.name}, cell {found[1].decode()}: a formula that was never calculated. "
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


def _lines(sheet: Any, file: DatasetFile, merged: Merged) -> Iterator[Line]:
    # A sheet's stated size is often wrong, and would cut rows off or pad them without end.
    sheet.reset_dimensions()
    rows, size = itertools.islice(sheet.iter_rows(values_only=True), MOST_ROWS_IN_EXCEL), 0
    lines = filled(enumerate(rows, 1))
    for number, cells in _unmerged(lines, merged) if merged else lines:
        # A text is stored once, however many cells show it.
        size += sum([len(cell) for cell in cells if isinstance(cell, str)])
        file.limit_unpacked(size)
        # Excel writes a carriage return as this escape, and openpyxl leaves it so.
        yield number, [c.replace("_x000D_", "\r") if isinstance(c, str) else c for c in cells]
