"""Which stored run counts as a variant's last, so that an edit is compared with the right one."""

from collections.abc import Callable, Iterator

from promptab.decision.summary import Summary
from promptab.errors import StorageError
from promptab.inputs.project import Project
from promptab.records.case import Dataset
from promptab.store.runs import Run, recent_runs

MOST_FULL_RUNS_READ, MOST_TRIALS_READ = 50, 20


def last_runs(
    project: Project, now: Summary, dataset: Dataset, warn: Callable[[str], object]
) -> dict[str, Run]:
    """Return the last run of each variant that has one, edited since or not.

    That is its last full run. For a trial, a later trial that has all its cases comes first.
    With neither, it is the last trial of another text.
    """
    sought = {v.id: v.fingerprint for v in now.prompts if v.role == "variant"}
    found, fallbacks = dict[str, Run](), dict[str, Run]()
    for run in recent_runs(project, MOST_FULL_RUNS_READ, MOST_TRIALS_READ, warn):
        was = run.summary
        if not (ran := [name for name in _measured(was, now) if name in sought]):
            continue
        counts = not was.trial or (now.trial and _has_cases(run, now, dataset))
        for name in ran:
            is_edited = was.prompt(name).fingerprint != sought[name]
            # A nightly reports no edit, so it must not hide one from the next manual run.
            if counts and (is_edited or was.trigger == "manual"):
                found[name] = run
                del sought[name]
            elif is_edited or not was.trial:
                fallbacks.setdefault(name, run)
        if not sought:
            break
    return fallbacks | found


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
