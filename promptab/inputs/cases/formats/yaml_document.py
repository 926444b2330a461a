"""The rows of a YAML file."""

from collections.abc import Iterator

from promptab.inputs.cases.dataset_file import DatasetFile, Row
from promptab.inputs.cases.formats.json_document import rows_of_document
from promptab.inputs.documents import parse_yaml


def read(file: DatasetFile) -> Iterator[Row]:
    return rows_of_document(file, parse_yaml(file.text(), file.name) or [])
