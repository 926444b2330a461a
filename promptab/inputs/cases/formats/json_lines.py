"""The rows of a JSON Lines file."""

from collections.abc import Iterator

from promptab.errors import InputError
from promptab.inputs.cases.dataset_file import DatasetFile, Row, split_lines
from promptab.inputs.cases.formats import json_document
from promptab.inputs.documents import parse_json


def read(file: DatasetFile) -> Iterator[Row]:
    name, text = file.name, file.text()
    # Some tools save one JSON array under this extension.
    if text.startswith("["):
        yield from json_document.read(file)
        return
    file.limit_lines(text, (line for line in split_lines(text) if line.strip()))
    for number, line in enumerate(split_lines(text), 1):
        if line := line.rstrip():
            try:
                yield f"line {number}", parse_json(line, name, numbers_as_text=True, line=number)
            except InputError as error:
                file.problems.extend(error.problems)
