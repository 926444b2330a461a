"""The dataset file as the reader of a format gets it, with its limits."""

import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from promptab.errors import InputError, Problems
from promptab.inputs.cases.columns import Columns
from promptab.inputs.files import MAX_DATASET_BYTES, MEGABYTE, Files, shown

MAX_CASES = 1_000_000

# A place in the file, and the keys and values there.
Row = tuple[str, Any]


class DatasetFile(NamedTuple):
    files: Files
    path: Path
    columns: Columns
    # For a fault after which the other rows can still be read.
    problems: Problems
    # Read to start a project, before any setting says where its cases are.
    is_new: bool = False

    @property
    def name(self) -> str:
        return shown(self.path)

    def text(self) -> str:
        return self.files.read_text(self.path, MAX_DATASET_BYTES)

    def binary(self) -> io.BytesIO:
        return io.BytesIO(self.files.read_bytes(self.path, MAX_DATASET_BYTES))

    def limit_cases(self, count: int) -> None:
        if count > MAX_CASES:
            raise InputError(f"{self.name}: over the limit of {MAX_CASES:,} cases. Split it.")

    def limit_lines(self, text: str, rows: Iterable[object]) -> None:
        """Count the rows where there may be too many, which is far quicker than building them."""
        if text.count("\n") + text.count("\r") >= MAX_CASES:
            self.limit_cases(sum(1 for _ in itertools.islice(rows, MAX_CASES + 1)))

    def limit_unpacked(self, size: int) -> None:
        if size > MAX_DATASET_BYTES:
            limit = MAX_DATASET_BYTES // MEGABYTE
            raise InputError(f"{self.name}: unpacks to over {limit} MB. Split it.")


def numbered(cases: Iterable[Any]) -> Iterator[Row]:
    return ((f"case {number}", case) for number, case in enumerate(cases, 1))


def split_lines(text: str) -> Iterator[str]:
    # StringIO would take four bytes a character, and `splitlines` also splits at U+2028.
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
