"""The cases that `improve` has searched on. It stores no run, yet they can never be held out."""

from collections.abc import Iterable
from pathlib import Path

from promptab.decision.record import Record
from promptab.inputs.cases.holdout import keys_of
from promptab.inputs.files import WorkTree
from promptab.inputs.project import Project
from promptab.records.case import Case
from promptab.store.records import exclusive, read_record, state_folder, write_record


class _Searched(Record):
    keys: list[str]


def searched_keys(project: Project) -> set[str]:
    """Return the keys of the searched cases and of their groups."""
    if not (path := _path(project)).exists():
        return set()
    remedy = "Remove it, and hold out only cases that are new"
    return set(read_record(_Searched, WorkTree(), path, remedy).keys)


def record_searched(project: Project, cases: Iterable[Case]) -> None:
    keys = keys_of(cases)
    with exclusive(project, "searched"):
        if not keys <= (known := searched_keys(project)):
            state_folder(project, _path(project).parent.name)
            write_record(_Searched(keys=sorted(known | keys)), _path(project))


def _path(project: Project) -> Path:
    return project.state_directory / "searched" / f"{project.name}.json"
