"""Which stored run counts as a variant's last, so that an edit is compared with the right one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from promptab.decision.copies import most_alike
from promptab.decision.summary import Summary
from promptab.errors import StorageError
from promptab.inputs.project import Project
from promptab.records.case import Dataset
from promptab.records.variant import Variant
from promptab.store.runs import Run, recent_runs

MOST_FULL_RUNS_READ, MOST_TRIALS_READ = 50, 20


class LastRun(NamedTuple):
    run: Run
    # The variant as it was then, perhaps under another name.
    prompt: Variant


def last_runs(
    project: Project, now: Summary, dataset: Dataset, warn: Callable[[str], object]
) -> dict[str, LastRun]:
    """Return the last run of each variant that has one, edited since or not.

    That is its last full run. For a trial, a later trial that has all its cases comes first.
    With neither, it is the last trial of another text, or the last full run under its old name.
    """
    sought = {v.id: v.fingerprint for v in now.prompts if v.role == "variant"}
    found, fallbacks = dict[str, LastRun](), dict[str, LastRun]()
    last_full = None
    for run in recent_runs(project, MOST_FULL_RUNS_READ, MOST_TRIALS_READ, warn):
        was = run.summary
        measured = [*_measured(was, now)]
        if measured and not (was.trial or last_full):
            last_full = run
        if not (ran := [name for name in measured if name in sought]):
            continue
        counts = not was.trial or (now.trial and _has_cases(run, now, dataset))
        for name in ran:
            is_edited = was.prompt(name).fingerprint != sought[name]
            # A nightly reports no edit, so it must not hide one from the next manual run.
            if counts and (is_edited or was.trigger == "manual"):
                found[name] = LastRun(run, was.prompt(name))
                del sought[name]
            elif is_edited or not was.trial:
                fallbacks.setdefault(name, LastRun(run, was.prompt(name)))
        if not sought:
            break
    renamed = _renamed(project, now, last_full) if sought and last_full else {}
    return renamed | fallbacks | found


def _renamed(project: Project, now: Summary, run: Run) -> dict[str, LastRun]:
    """Pair each variant that the run lacks with the most alike of those whose file is gone."""
    was, files = run.summary, {variant.file for variant in now.prompts if variant.role == "variant"}
    gone = [
        variant
        for variant in map(was.prompt, _measured(was, now))
        if variant.file not in files and not (project.prompt_directory / variant.file).exists()
    ]
    known = {variant.id for variant in was.prompts}
    return {
        new.id: LastRun(run, was.prompt(name))
        for new in now.prompts
        if new.role == "variant" and new.id not in known and (name := most_alike(new, gone))
    }


def _measured(was: Summary, now: Summary) -> Iterator[str]:
    """The variants that an earlier run of the same kind measured on all of its cases."""
    is_alike = (was.mode, was.is_on_model) == (now.mode, now.is_on_model)
    # A commit's run may be of another branch.
    if is_alike and was.trigger != "commit":
        yield from (s.id for s in was.variants if s.role == "variant" and not s.partial)


def _has_cases(run: Run, now: Summary, dataset: Dataset) -> bool:
    if run.summary.cases <= now.cases:
        return run.summary.dataset_hash == now.dataset_hash
    try:
        return dataset.hashes.items() <= run.case_hashes().items()
    except StorageError:
        return False
