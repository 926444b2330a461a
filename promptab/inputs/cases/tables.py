"""Every dataset format, read into the same rows."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cases.grid import (
    MAX_CASES,
    Line,
    Row,
    Table,
    filled,
    find_header,
    from_grid,
    numbered,
)
from promptab.inputs.cases.workbook import read_workbook
from promptab.inputs.documents import parse_json, parse_yaml
from promptab.inputs.files import MAX_DATASET_BYTES, MEGABYTE


def read_rows(table: Table) -> Iterator[Row]:
    """Each row with its place in the file, such as `line 7`."""
    reader = _READERS.get(table.path.suffix.lower())
    if reader is None:
        raise InputError(f"{table.name}: unknown format. Save it as one of {', '.join(_READERS)}.")
    return reader(table)


def _from_document(document: Any, table: Table) -> Iterator[Row]:
    if isinstance(document, dict) and not table.is_header(list(document)):
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else document
    if not isinstance(document, list):
        raise InputError(f"{table.name}: should be a list of cases, each with keys and values.")
    table.limit_cases(len(document))
    return numbered(document)


def _json(table: Table) -> Iterator[Row]:
    return _from_document(parse_json(table.text(), table.name, numbers_as_text=True), table)


def _yaml(table: Table) -> Iterator[Row]:
    return _from_document(parse_yaml(table.text(), table.name) or [], table)


def _json_lines(table: Table) -> Iterator[Row]:
    name, text = table.name, table.text()
    # Some tools save one JSON array under this extension.
    if text.startswith("["):
        yield from _json(table)
        return
    _limit_lines(table, text, (line for line in _lines(text) if line.strip()))
    for number, line in enumerate(_lines(text), 1):
        if line := line.rstrip():
            try:
                yield f"line {number}", parse_json(line, name, numbers_as_text=True, line=number)
            except InputError as error:
                table.problems.extend(error.problems)


def _delimited(table: Table) -> Iterator[Row]:
    text = table.text()
    # Where rows end in CRLF, so do the lines within a cell, and neither is part of the data.
    if text[: text.find("\n") + 1].endswith("\r\n"):
        text = text.replace("\r\n", "\n")
    csv.field_size_limit(MAX_DATASET_BYTES)
    top = text[: MEGABYTE // 4]
    headers = {
        delimiter: find_header(table, filled(enumerate(rows))) or []
        for delimiter in ("\t,;|" if table.path.suffix.lower() == ".tsv" else ",;\t|")
        for rows in [csv.reader(_lines(top), delimiter=delimiter)]
    }
    delimiter = max(headers, key=lambda found: len(headers[found]))
    names = headers[delimiter][1:]
    is_spaced = bool(names) and all(name.startswith(" ") for name in names)
    dialect = {"delimiter": delimiter, "skipinitialspace": is_spaced}
    _limit_lines(table, text, itertools.islice(filled(_csv_lines(table, text, dialect)), 1, None))
    return from_grid(table, _csv_lines(table, text, dialect), "line")


def _csv_lines(table: Table, text: str, dialect: dict[str, Any]) -> Iterator[Line]:
    reader, start = csv.reader(_lines(text), strict=True, **dialect), 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{table.name}, line {start}: broken quoting ({error}). Put quotes around the whole "
            'cell, and write each " within it twice.'
        ) from error


def _lines(text: str) -> Iterator[str]:
    # StringIO would take four bytes a character, and `splitlines` also splits at U+2028.
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def _limit_lines(table: Table, text: str, rows: Iterable[object]) -> None:
    """Count first where there may be too many, which is far quicker than building them."""
    if text.count("\n") + text.count("\r") >= MAX_CASES:
        table.limit_cases(sum(1 for _ in itertools.islice(rows, MAX_CASES + 1)))


def _parquet(table: Table) -> Iterator[Row]:
    from promptab.inputs.cases.parquet import read_parquet

    return read_parquet(table)


_READERS: dict[str, Callable[[Table], Iterator[Row]]] = {
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".csv": _delimited,
    ".tsv": _delimited,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".xlsx": read_workbook,
    ".parquet": _parquet,
}
