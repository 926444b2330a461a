"""The tries that `confirm` has used: a folder for git, with a file each, so that merges add up."""

import math
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from promptab.decision.holdout import Figures, Question
from promptab.decision.record import Record
from promptab.decision.summary import Setup
from promptab.errors import StorageError, storing
from promptab.inputs.files import Files, WorkTree, shown
from promptab.inputs.project import Project
from promptab.store.champion import read_champions
from promptab.store.records import read_record, state_folder, write_record

# The chance of a false yes, over all the tries on one holdout.
RISK = 0.05


class _Entry(Record):
    version: Literal[1] = 1
    id: str
    by: str
    at: datetime
    # The keys of the held-out cases and of their groups, between spaces.
    cases: str


class Try(_Entry):
    challenger: str
    rival: str
    # A hash of both versions and of the scoring.
    pair: str
    # None asks whether the challenger is better.
    margin: float | None
    # A hash of the held-out cases and the repeats.
    sample: str
    level: float
    # The keys of the cases that runs had shown, and that were left out.
    opened: str = ""
    # None until it is answered. The try counts all the same.
    confirmed: bool | None = None
    figures: Figures | None = None
    # The challenger's and the rival's.
    setups: list[Setup] = []

    @property
    def question(self) -> Question:
        return "better" if self.margin is None else "no_worse"


class Renewal(_Entry):
    """Its cases are held out no longer."""


class Account(NamedTuple):
    """The tries on one holdout."""

    used: list[Try]
    allowed: int

    @property
    def level(self) -> float:
        return RISK / self.allowed

    @property
    def risk_left(self) -> float:
        return RISK - math.fsum(one.level for one in self.used) + 1e-12

    @property
    def is_spent(self) -> bool:
        return any(one.confirmed for one in self.used)

    @property
    def left(self) -> int:
        """A try keeps the risk that it took, so raising `HoldoutTries` gives none back."""
        affordable = min(self.allowed - len(self.used), int(self.risk_left / self.level))
        return 0 if self.is_spent else max(affordable, 0)


E = TypeVar("E", bound=_Entry)


def tries_folder(project: Project) -> Path:
    return project.root / f"{project.name}.holdout"


def account_of(project: Project, tries: list[Try], keys: set[str]) -> Account:
    """A try counts for as long as any case that it was made on is held out."""
    used = [one for one in tries if not keys.isdisjoint(one.cases.split())]
    return Account(used, project.settings.experiment.holdout_tries)


def read_tries(project: Project) -> list[Try]:
    """Return the tries, oldest first, with those made here that git has lost or never had."""
    found = {one.id: one for one in _read(Try, WorkTree(), _copies(project))}
    for one in _read(Try, project.files, tries_folder(project)):
        if one.id not in found or found[one.id].confirmed is None:
            found[one.id] = one
    require_recorded_tries(project)
    return [found[name] for name in sorted(found)]


def require_recorded_tries(project: Project) -> None:
    """Raise if a yes that a promotion rests on is gone, which would reopen its holdout."""
    for entry in read_champions(project.files, project.config).history:
        if confirmation := getattr(entry, "confirmation", None):
            path = _path(tries_folder(project), Try, confirmation["id"])
            if not project.files.exists(path):
                raise StorageError(
                    f"{shown(path)}: missing, though a promotion rests on it. Restore it from git, "
                    "or commit it where `promptab confirm` ran."
                )


def retired_keys(project: Project) -> set[str]:
    renewals = _read(Renewal, project.files, tries_folder(project))
    return {key for renewal in renewals for key in renewal.cases.split()}


def write_entry(project: Project, entry: Try | Renewal) -> None:
    """Write it for git, and keep a copy that a checkout or a stash does not take away."""
    folder = tries_folder(project)
    with storing(folder):
        folder.mkdir(exist_ok=True)
    for home in state_folder(project, "tries", project.name), folder:
        write_record(entry, _path(home, type(entry), entry.id))


def restore_tries(project: Project, tries: list[Try]) -> None:
    """Put back for git those that only the copies hold."""
    kept = _read(Try, project.files, tries_folder(project))
    for one in tries:
        if one not in kept:
            write_entry(project, one)


def _copies(project: Project) -> Path:
    return project.state_directory / "tries" / project.name


def _path(folder: Path, kind: type[_Entry], name: str) -> Path:
    return folder / f"{name}.{kind.__name__.lower()}.json"


def _read(kind: type[E], files: Files, folder: Path) -> list[E]:
    names = [name for name in files.names(folder) if not name.startswith(".")]
    suffix = _path(folder, kind, "").name
    return [read_record(kind, files, folder / name) for name in names if name.endswith(suffix)]
