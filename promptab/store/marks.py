"""The sheets that were drawn for people to mark, with their marks, in a text file for git."""

from pathlib import Path
from typing import Literal

from promptab.decision.record import Record
from promptab.inputs.project import Project
from promptab.store.records import read_record


class Row(Record):
    # A hash of the question and of all that the judge saw with it.
    question: str
    mark: bool | None = None


class Sheet(Record):
    """Holds no verdict and no text, so it shows nothing to those who mark."""

    # Hashes of the judge, and of all the variant's judged answers.
    judge: str
    population: str
    # The case and the repeat of each answer, in the order in which they were drawn.
    answers: list[tuple[str, int]]
    # By the id that the sheet shows, in the sheet's order.
    rows: dict[str, Row]

    @property
    def marks(self) -> dict[str, bool]:
        return {row.question: row.mark for row in self.rows.values() if row.mark is not None}

    @property
    def unreached(self) -> set[str]:
        """The questions below the last mark. Stopping early leaves a sample random."""
        rows = list(self.rows.values())
        last = max((n for n, row in enumerate(rows, 1) if row.mark is not None), default=0)
        return {row.question for row in rows[last:]}


class MarksFile(Record):
    version: Literal[2] = 2
    sheets: list[Sheet] = []


def marks_path(project: Project) -> Path:
    return project.root / f"{project.name}.marks.json"


def read_sheets(project: Project) -> list[Sheet]:
    if project.files.size(path := marks_path(project)) is None:
        return []
    return read_record(MarksFile, project.files, path).sheets
