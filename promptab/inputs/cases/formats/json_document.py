"""The rows of a JSON file."""

from collections.abc import Iterator
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cases.dataset_file import DatasetFile, Row, numbered
from promptab.inputs.documents import parse_json


def read(file: DatasetFile) -> Iterator[Row]:
    return rows_of_document(file, parse_json(file.text(), file.name, numbers_as_text=True))


def rows_of_document(file: DatasetFile, document: Any) -> Iterator[Row]:
    """Yield the items of a list, which stands alone or is the only list in an object."""
    if isinstance(document, dict):
        lists = [key for key, value in document.items() if isinstance(value, list)]
        known = {key: file.columns.standard_name(str(key)) for key in document}
        is_one_case = "UserMessage" in known.values() or (
            len(document) > 1 and any(known[key] for key in lists)
        )
        if len(lists) == 1 and not is_one_case:
            document = document[lists[0]]
    if not isinstance(document, list):
        raise InputError(f"{file.name}: should be a list of cases, each with keys and values.")
    file.limit_cases(len(document))
    return numbered(document)
