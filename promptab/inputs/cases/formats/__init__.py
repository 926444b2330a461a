"""The file formats of a dataset. Each is a module with a `read` function, named in `FORMATS`."""

from collections.abc import Callable, Iterator
from importlib import import_module

from promptab.errors import InputError
from promptab.inputs.cases.dataset_file import DatasetFile, Row

# By name, so that a format's library is imported only for a file that needs it.
FORMATS = {
    ".json": "json_document",
    ".jsonl": "json_lines",
    ".ndjson": "json_lines",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".yaml": "yaml_document",
    ".yml": "yaml_document",
    ".xlsx": "workbook",
    ".parquet": "parquet",
}
# These cannot tell a null that someone wrote from a cell that was left empty.
NULL_IS_BLANK = {".csv", ".tsv", ".xlsx", ".parquet"}


def read_rows(file: DatasetFile) -> Iterator[Row]:
    """Yield each row with its place in the file, such as `line 7`."""
    module = FORMATS.get(file.path.suffix.lower())
    if module is None:
        raise InputError(f"{file.name}: unknown format. Save it as one of {', '.join(FORMATS)}.")
    read: Callable[[DatasetFile], Iterator[Row]] = import_module(f"{__name__}.{module}").read
    return read(file)
