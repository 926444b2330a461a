"""Which versions have run on which cases: an index of the stored runs, each read only once."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from pydantic import BaseModel

from promptab.decision.summary import Setup
from promptab.errors import PromptabError, StorageError
from promptab.inputs.files import WorkTree
from promptab.inputs.project import Project
from promptab.records.case import Dataset
from promptab.records.variant import Variant
from promptab.store.champion import Promotion, read_champions
from promptab.store.records import read_record, state_folder, write_whole
from promptab.store.runs import Run, run_folders
from promptab.text import digest

CASES_SAMPLED = 24


class CaseSet(BaseModel, defer_build=True):
    """The runs on one `dataset_hash`."""

    last_run: str
    versions: set[str] = set()
    # Some of its cases, by which it is known again after edits.
    sample: list[int]
    # The keys of its cases that are now held out, and the holdout that they were sought in.
    held: list[str] = []
    holdout_hash: str | None = None


class Index(BaseModel, defer_build=True):
    runs: set[str] = set()
    sets: dict[str, CaseSet] = {}


def version_of(variant: Variant, setup: Setup) -> str:
    """Return a short hash of a prompt and its model's settings, without the graders'."""
    settings = sorted(item for item in setup.settings.items() if "." not in item[0])
    return digest([variant.content, settings, setup.tools_hash])[:10]


def versions_in(variants: Iterable[Variant], setups: dict[str, Setup]) -> set[str]:
    return {version_of(v, setups[v.id]) for v in variants if v.id in setups}


def versions_tried(
    project: Project, dataset: Dataset, index: Index, is_part: bool = False
) -> set[str]:
    """Return the versions that the runs and the record know to have met any of these cases.

    A part of a set is too small to be known again, so for it every version counts.
    """
    present = cache(lambda: {_trace(case.id, case.message) for case in dataset.cases})
    found, ours = set[str](), dataset.hash
    for dataset_hash, known in index.sets.items():
        if is_part or dataset_hash == ours or not present().isdisjoint(known.sample):
            found |= known.versions
    for entry in read_champions(project.files, project.config).history:
        if isinstance(entry, Promotion) and not dataset.hashes.keys().isdisjoint(entry.outcomes):
            found |= {version_of(entry.prompt, entry.setup), *entry.versions.split()}
    return found


def read_index(project: Project, dataset: Dataset, saves: bool = False) -> Index:
    """Bring the index up to date with the stored runs, and with the cases that are held out."""
    path = project.state_directory / "tried" / f"{project.name}.json"
    index = Index()
    with suppress(PromptabError):
        index = read_record(Index, WorkTree(), path)
    new = [folder for folder in run_folders(project) if folder.name not in index.runs]
    for folder in reversed(new):
        with suppress(StorageError):
            _add(index, Run(folder))
        index.runs.add(folder.name)
    held = dataset.holdout_hash
    unsought = [known for known in index.sets.values() if held and known.holdout_hash != held]
    if unsought:
        _seek(project, dataset, unsought)
    if saves and (new or unsought):
        state_folder(project, path.parent.name)
        write_whole(path, index.model_dump_json())
    return index


def _add(index: Index, run: Run) -> None:
    summary = run.summary
    if summary.mode == "mock" or not (summary.calls.sent or summary.calls.cached):
        return
    holdout_hash = summary.exposure and summary.exposure.holdout_hash
    if summary.dataset_hash not in index.sets:
        rows = run.rows("cases", "case_id", "message")
        traces = sorted({_trace(row["case_id"], row["message"]) for row in rows})
        index.sets[summary.dataset_hash] = CaseSet(
            last_run=run.id, sample=traces[:CASES_SAMPLED], holdout_hash=holdout_hash
        )
    known = index.sets[summary.dataset_hash]
    known.last_run = max(known.last_run, run.id)
    known.versions |= versions_in(summary.prompts, summary.setups)


def _seek(project: Project, dataset: Dataset, sets: list[CaseSet]) -> None:
    from promptab.store.shown import HeldFinder

    runs = project.state_directory / "runs" / project.name
    finder = HeldFinder(dataset, is_share=not project.holdout_path)
    for known in sets:
        with suppress(StorageError):
            ran = [*Run(runs / known.last_run).asked_cases()]
            known.held = sorted({*known.held, *finder.keys_among(ran)})
        known.holdout_hash = dataset.holdout_hash


def _trace(case_id: str, message: str) -> int:
    return zlib.crc32((message or case_id).encode(errors="replace"))
