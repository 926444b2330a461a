"""The rows of a CSV or TSV file."""

import csv
import itertools
from collections.abc import Iterator
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cases.dataset_file import DatasetFile, Row, split_lines
from promptab.inputs.cases.formats.grid import Line, filled, find_header, rows_of_grid
from promptab.inputs.documents import mark_unquoted
from promptab.inputs.files import MAX_DATASET_BYTES, MEGABYTE


def read(file: DatasetFile) -> Iterator[Row]:
    text = file.text()
    # Where rows end in CRLF, so do the lines within a cell, and neither is part of the data.
    if text[: text.find("\n") + 1].endswith("\r\n"):
        text = text.replace("\r\n", "\n")
    csv.field_size_limit(MAX_DATASET_BYTES)
    dialect = _dialect(file, text[: MEGABYTE // 4])
    file.limit_lines(text, itertools.islice(filled(_lines(file, text, dialect)), 1, None))
    own = None
    for place, row in rows_of_grid(file, _lines(file, text, dialect), "line"):
        if own is None:
            own = [name for name in row if not file.columns.standard_name(name)]
        # The format has no types, and a template must not take `false` for true.
        for name in own:
            row[name] = mark_unquoted(row[name] or "")
        yield place, row


def _dialect(file: DatasetFile, top: str) -> dict[str, Any]:
    """Choose the delimiter that gives the likeliest header."""
    headers = {
        delimiter: find_header(file, filled(enumerate(rows)))
        for delimiter in ("\t,;|" if file.path.suffix.lower() == ".tsv" else ",;\t|")
        for rows in [csv.reader(split_lines(top), delimiter=delimiter)]
    }
    # Without a header, more cells may only mean more commas in a text.
    widths = {d: 0 if header.is_absent else len(header.cells) for d, header in headers.items()}
    delimiter = max(headers, key=lambda d: (headers[d].score, widths[d]))
    names = headers[delimiter].cells[1:]
    is_spaced = bool(names) and all(name.startswith(" ") for name in names)
    return {"delimiter": delimiter, "skipinitialspace": is_spaced}


def _lines(file: DatasetFile, text: str, dialect: dict[str, Any]) -> Iterator[Line]:
    reader, start = csv.reader(split_lines(text), strict=True, **dialect), 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file.name}, line {start}: broken quoting ({error}). Put quotes around the whole "
            'cell, and write each " within it twice.'
        ) from error
