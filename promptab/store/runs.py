"""Stored runs: a folder each, which appears whole or not at all."""

import json
import logging
import os
import secrets
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from promptab.decision.groups import NO_GROUPS, Groups, find_groups
from promptab.decision.outcomes import BesideExamples, Outcomes, outcomes_of
from promptab.decision.summary import HOW_TO_EXPECT, Comparison, Standing, Summary
from promptab.errors import InputError, Refused, StorageError, Unanswered, storing
from promptab.inputs.files import WorkTree, shown
from promptab.inputs.project import Project
from promptab.records.call import Result
from promptab.records.case import Case, Dataset
from promptab.store.checksums import CHECKSUMS, matches_checksum, write_checksums
from promptab.store.records import read_record, state_folder, write_record
from promptab.text import listing

if TYPE_CHECKING:
    import pandas

Table = Literal["results", "summary", "cases", "previous"]
# An empty file, by which a long row of trials is passed over without reading their summaries.
_TRIAL = "trial"
_IF_DAMAGED = "Restore it from a backup, or move that run's folder away"
_ASKED = ("history", "variables", "sources", "tools", "other")
_log_warning = logging.getLogger("promptab").warning


class NoVerdict(Refused):
    """The gate cannot pass a run in which nothing is expected."""

    exit_code = 2


class Run:
    """A stored run: its verdict, its ranking, and its tables as pandas frames."""

    def __init__(self, folder: Path, summary: Summary | None = None) -> None:
        self.folder = folder
        stored = summary or _read_summary(folder / "summary.json")
        self.summary = stored.model_copy(update={"results_path": str(self._path("results"))})

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.summary.status}, winner {self.winner}>"

    @property
    def id(self) -> str:
        return self.summary.run_id

    @property
    def passed(self) -> bool:
        return self.summary.status == "passed"

    @property
    def winner(self) -> str | None:
        return self.summary.winner

    @property
    def ranking(self) -> list[Standing]:
        return self.summary.variants

    @property
    def comparisons(self) -> list[Comparison]:
        return self.summary.comparisons

    @property
    def verdict(self) -> str:
        """What the gate said and why, or why the run is incomplete."""
        return self.summary.verdict

    def raise_for_status(self) -> None:
        """Raise `Unanswered` if the run is incomplete, and `Refused` if it did not pass."""
        if self.summary.status == "unscored":
            if not self.summary.trial:
                raise NoVerdict(f"{self.verdict} {HOW_TO_EXPECT}")
        elif not self.passed:
            raise (Refused if self.summary.status == "failed" else Unanswered)(self.verdict)

    def results(self) -> "pandas.DataFrame":
        """A row per variant, case and repeat."""
        return self._frame("results")

    def leaderboard(self) -> "pandas.DataFrame":
        """A row per variant, in rank order."""
        return self._frame("summary")

    def cases(self) -> "pandas.DataFrame":
        """A row per case, as it was when the run was made."""
        return self._frame("cases")

    def rows(self, table: Table, *columns: str) -> Iterator[dict[str, Any]]:
        """A table's rows without pandas: the columns named, or all."""
        from promptab.store.tables import read_rows

        with self._reading(table) as path:
            yield from read_rows(path, columns or None)

    def outcomes(self) -> dict[str, Outcomes]:
        rows = defaultdict(list)
        for row in self.rows("results", "variant_id", "case_id", "reasons", "forbidden_found"):
            if row["reasons"] is not None:
                found = (row["case_id"], row["reasons"], row["forbidden_found"])
                rows[row["variant_id"]].append(found)
        groups = self._groups()
        outcomes = {variant: outcomes_of(found, groups) for variant, found in rows.items()}
        return outcomes | {
            standing.id: BesideExamples(outcomes[standing.id], standing.examples)
            for standing in self.summary.variants
            if standing.examples
        }

    def case_hashes(self) -> dict[str, str]:
        return {row["case_id"]: row["hash"] for row in self.rows("cases", "case_id", "hash")}

    def asked_cases(self) -> Iterator[tuple[str, Case]]:
        """Yield each case's hash, and the case without its expectations."""
        for row in self.rows("cases", "case_id", "hash", "message", "details"):
            details = json.loads(row["details"])
            parts = {name: details[name] for name in _ASKED if name in details}
            yield row["hash"], Case(row["case_id"], row["message"], **parts)

    def earlier_runs(self) -> Iterator["Run"]:
        """Those of the same experiment that can be read, newest first."""
        earlier = (folder for folder in _folders(self.folder.parent) if folder.name < self.id)
        return _readable(earlier, _log_warning)

    def _groups(self) -> Groups:
        if self.summary.groups == self.summary.cases:
            return NO_GROUPS
        return find_groups([case for _, case in self.asked_cases()], self.summary.prompts)

    def _path(self, table: Table) -> Path:
        return self.folder / f"{table}.parquet"

    def _frame(self, table: Table) -> "pandas.DataFrame":
        import pandas

        with self._reading(table) as path:
            return pandas.read_parquet(path)

    @contextmanager
    def _reading(self, table: Table) -> Iterator[Path]:
        path = self._path(table)
        try:
            _verify(path, self.summary.version)
            yield path
        except (OSError, ValueError) as error:
            raise StorageError(f"{shown(path)}: missing or damaged. {_IF_DAMAGED}.") from error


def _read_summary(path: Path) -> Summary:
    try:
        summary = read_record(Summary, WorkTree(), path, _IF_DAMAGED)
        _verify(path, summary.version)
    except (InputError, OSError) as error:
        raise StorageError(f"{shown(path)}: missing or damaged. {_IF_DAMAGED}.") from error
    return summary


def _verify(path: Path, version: int) -> None:
    """Raise if a run's file has changed. Only version 1 was stored without checksums."""
    checksums = path.with_name(CHECKSUMS)
    if not checksums.exists():
        if version > 1:
            raise StorageError(f"{shown(checksums)}: missing. {_IF_DAMAGED}.")
    elif not matches_checksum(path):
        raise StorageError(f"{shown(path)}: damaged (it fails its checksum). {_IF_DAMAGED}.")


def new_run_id(started_at: datetime) -> str:
    """Ids sort by time."""
    return f"{started_at:%Y%m%d-%H%M%S}-{started_at.microsecond // 1000:03}{secrets.token_hex(2)}"


def save_run(
    project: Project,
    summary: Summary,
    calls: Sequence[Result],
    dataset: Dataset,
    previous: Sequence[dict[str, Any]] = (),
) -> Run:
    from promptab.store.tables import write_tables

    run = Run(state_folder(project, "runs", project.name) / summary.run_id, summary)
    if dataset.expects_nothing:
        # Every well-formed answer would count as passed.
        calls = [replace(call, score=None) for call in calls]
    draft = state_folder(project, "drafts", run.id)
    try:
        with storing(run.folder):
            write_tables(draft, summary, calls, dataset, previous)
            if summary.trial:
                (draft / _TRIAL).touch()
            movable = summary.model_copy(update={"results_path": "results.parquet"})
            write_record(movable, draft / "summary.json")
            write_checksums(draft)
            draft.rename(run.folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return run


def stored_runs(project: Project, warn: Callable[[str], object] = _log_warning) -> Iterator[Run]:
    """The runs that can be read, newest first. Each other one is named to `warn`."""
    return _readable(_folders(_home(project)), warn)


def run_folders(project: Project) -> list[Path]:
    """The folder of each stored run, newest first."""
    return [*_folders(_home(project))]


def recent_runs(
    project: Project, most_full: int, most_trials: int, warn: Callable[[str], object]
) -> Iterator[Run]:
    """`stored_runs`, up to so many full runs, and so many of the trials among them."""
    for folder in _folders(_home(project)):
        is_trial = (folder / _TRIAL).exists()
        most_full, most_trials = most_full - (not is_trial), most_trials - is_trial
        if most_full < 0:
            return
        if not is_trial or most_trials >= 0:
            yield from _readable([folder], warn)


def find_run(project: Project, name: str | None = None) -> Run:
    """The last run, or the one whose id starts or ends with `name`."""
    folders = run_folders(project)
    if not folders:
        raise InputError(
            f"{shown(_home(project))}: no run is stored yet. Start with `promptab run`."
        )
    if name in (None, "last", "latest"):
        return Run(folders[0])
    assert name is not None
    found = [f for f in folders if f.name.startswith(name) or f.name.endswith(name)]
    if len(found) != 1:
        fault = f"fits {listing([f.name for f in found], 3)}" if found else "fits no stored run"
        raise InputError(f'"{name}" {fault}. `promptab history` lists the ids.')
    return Run(found[0])


def find_full_run(project: Project, name: str | None = None) -> Run:
    """`find_run`, where the last run is the last that is no trial, if there is one."""
    runs = (Run(folder) for folder in _folders(_home(project)) if name is None)
    return next((run for run in runs if not run.summary.trial), None) or find_run(project, name)


def _home(project: Project) -> Path:
    return project.state_directory / "runs" / project.name


def _folders(home: Path) -> Iterator[Path]:
    """Newest first. Only names are sorted, since a year's runs make many thousands."""
    names = sorted(os.listdir(home), reverse=True) if home.is_dir() else []  # noqa: PTH208
    return filter(Path.is_dir, (home / name for name in names if name[0].isdigit()))


def _readable(folders: Iterable[Path], warn: Callable[[str], object]) -> Iterator[Run]:
    for folder in folders:
        try:
            yield Run(folder)
        except StorageError as error:
            warn(f"Skipped the run {folder.name}. {error}")
