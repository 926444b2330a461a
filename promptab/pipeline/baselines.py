"""Earlier prompts that run beside the variants: the champion, and those that a commit replaced."""

from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from promptab.errors import InputError
from promptab.inputs.experiment import Experiment, Lineup
from promptab.inputs.files import shown
from promptab.inputs.project import Change, Project
from promptab.inputs.prompts.files import is_prompt_name, read_prompt
from promptab.pipeline.setups import on_present_model, runs_as_recorded
from promptab.records.prompt import Prompt
from promptab.records.variant import Variant
from promptab.store.champion import read_champions, record_path

RENAMED_LIKENESS = 0.5


def add_champion(lineup: Lineup, project: Project) -> None:
    record = read_champions(project.files, project.config)
    if fault := next(record.faults(), None):
        path = shown(record_path(project.config))
        raise InputError(f"{path}: failed its integrity check: {fault}. Restore it from git.")
    if record.champion is None:
        return
    promoted = on_present_model(project, record.champion)
    if promoted is None:
        lineup.champion_absence = "its model is no longer in the settings"
        return
    own = next((variant for variant in lineup.variants if variant.id == promoted.id), None)
    lineup.champion_file = own.id if own else None
    # Front matter may keep the champion on its model while `Llm` moves on.
    if own and own.content == promoted.content and runs_as_recorded(project, own, record.champion):
        lineup.champion = own.id
    else:
        lineup.champion = _enter(lineup, promoted, promoted.id, "champion")


def add_parents(lineup: Lineup, project: Project, change: Change, paths: list[Path]) -> None:
    before = replace(project, files=change.earlier_files)
    deleted = [
        path
        for path in change.earlier_paths
        if path.parent == project.prompt_directory and is_prompt_name(path.name)
        if not project.files.exists(path)
    ]
    lineup.remarks += [f"{path.name} was deleted or renamed." for path in deleted]
    for path in (path for path in paths if path in change.earlier_paths):
        edited = [v for v in lineup.variants if v.role == "variant" and v.prompt_id == path.stem]
        earlier = change.earlier_paths[path] or _renamed_from(edited[0], path, deleted, before)
        if earlier is None:
            lineup.remarks.append(f"{path.stem} is new, so it has no previous version.")
            continue
        try:
            parent = read_prompt(before, earlier)
        except InputError:
            lineup.remarks.append(f"{path.stem} had no usable previous version.")
            continue
        for variant in edited:
            was = Variant.of(parent, path.stem, variant.model)
            if (name := _enter(lineup, was, variant.id, "parent")) != variant.id:
                lineup.parents[variant.id] = name


def drop_unfillable(experiment: Experiment) -> None:
    """Take out each baseline that the cases can no longer fill: nobody can fix its text."""
    lineup = experiment.lineup
    for baseline in [variant for variant in lineup.variants if variant.role == "baseline"]:
        try:
            experiment.messages(baseline)
        except InputError as error:
            cause = error.problems[0].partition(": ")[2].partition(". ")[0].rstrip(".")
            lineup.remarks.append(f"{baseline.id} cannot run on these cases: {cause}.")
            lineup.variants.remove(baseline)
            if lineup.champion == baseline.id:
                lineup.champion, lineup.champion_absence = None, cause
            lineup.parents = {v: was for v, was in lineup.parents.items() if was != baseline.id}


def _renamed_from(prompt: Prompt, path: Path, deleted: list[Path], before: Project) -> Path | None:
    """Git compares whole lines, so it misses a renamed prompt whose one paragraph was edited."""
    likeness = {}
    for other in deleted:
        with suppress(InputError):
            words = read_prompt(before, other).text.split()
            share = SequenceMatcher(None, words, prompt.text.split(), False).ratio()
            # The same id in another format is the same prompt.
            likeness[other] = 1 if other.stem == path.stem else share
    alike = [other for other, share in likeness.items() if share >= RENAMED_LIKENESS]
    return max(alike, key=likeness.__getitem__, default=None)


def _enter(lineup: Lineup, earlier: Variant, stem: str, origin: str) -> str:
    """Add an earlier prompt as a baseline, unless something in the lineup asks the same."""
    same = [variant.id for variant in lineup.variants if variant.fingerprint == earlier.fingerprint]
    if same:
        return stem if stem in same else same[0]
    lineup.variants.append(earlier.as_baseline(f"{stem}@{origin}"))
    return lineup.variants[-1].id
