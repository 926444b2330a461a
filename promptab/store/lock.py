"""The dataset lock: a hash per case, in a text file for git."""

from pathlib import Path
from typing import Literal

from pydantic import Field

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
    # One hash for all that is held out.
    holdout: str | None = Field(None, exclude_if=lambda held: held is None)


def lock_path(project: Project) -> Path:
    return project.root / f"{project.name}.lock.json"


def write_lock(project: Project, dataset: Dataset) -> str:
    """Returns how the cases differ from the lock before, if there was a readable one."""
    try:
        changes = _changes_since_lock(project, dataset)
    except PromptabError:
        changes = ""
    lock = Lock(cases=dict(sorted(dataset.hashes.items())), holdout=dataset.holdout_hash)
    write_record(lock, lock_path(project))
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
    lock = read_record(Lock, project.files, path)
    if (lock.holdout is None) != (dataset.held is None):
        return f"Experiment.Holdout was switched {'on' if dataset.held else 'off'}."
    before, now = lock.cases, dataset.hashes
    held = dataset.held.hashes if dataset.held else {}
    changes = {
        "Added": [case for case in now if case not in before],
        "Removed": [case for case in before if case not in now and case not in held],
        "Changed": [case for case in now if before.get(case, now[case]) != now[case]],
    }
    said = [f"{how}: {listing(ids, MOST_IDS_SHOWN)}." for how, ids in changes.items() if ids]
    if lock.holdout != dataset.holdout_hash:
        said.append("The held-out cases have changed.")
    return " ".join(said)
