"""The dataset lock: a hash per case, in a text file for git."""

from pathlib import Path
from typing import Literal

from promptab.decision.record import Record
from promptab.errors import InputError, PromptabError
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.records.case import Dataset
from promptab.store.records import read_record, write_record
from promptab.text import listing

MOST_IDS_SHOWN = 50


class Lock(Record):
    version: Literal[1] = 1
    cases: dict[str, str]


def lock_path(project: Project) -> Path:
    return project.root / f"{project.name}.lock.json"


def write_lock(project: Project, dataset: Dataset) -> str:
    """Returns how the cases differ from the lock before, if there was a readable one."""
    try:
        changes = _changes_since_lock(project, dataset)
    except PromptabError:
        changes = ""
    write_record(Lock(cases=dict(sorted(dataset.hashes.items()))), lock_path(project))
    return changes


def check_lock(project: Project, dataset: Dataset) -> None:
    if changes := _changes_since_lock(project, dataset):
        raise InputError(
            f"The cases differ from {shown(lock_path(project))}. {changes} "
            "Undo that, or run `promptab freeze` to accept it."
        )


def _changes_since_lock(project: Project, dataset: Dataset) -> str:
    path = lock_path(project)
    if not project.files.exists(path):
        return ""
    before, now = read_record(Lock, project.files, path).cases, dataset.hashes
    changes = {
        "Added": [case for case in now if case not in before],
        "Removed": [case for case in before if case not in now],
        "Changed": [case for case in now if before.get(case, now[case]) != now[case]],
    }
    return " ".join(
        f"{how}: {listing(ids, MOST_IDS_SHOWN)}." for how, ids in changes.items() if ids
    )
