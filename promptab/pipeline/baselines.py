"""Earlier texts that run beside the variants: the champion's, and those that a commit replaced."""

from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from promptab.errors import InputError
from promptab.inputs.experiment import Lineup
from promptab.inputs.files import shown
from promptab.inputs.project import Change, Project
from promptab.inputs.prompts.variants import is_prompt_name, read_variant
from promptab.pipeline.setups import model_settings, setting_changes
from promptab.records.case import Dataset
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
    prompt, settings = record.champion.prompt, record.champion.setup.settings
    own = next((variant for variant in lineup.variants if variant.id == prompt.id), None)
    lineup.champion_file = own.id if own else None
    # Front matter may keep the champion on its model while `Llm` moves on.
    is_unchanged = own and not any(setting_changes(settings, model_settings(project, own)))
    if own and is_unchanged and own.has_the_text_of(prompt):
        lineup.champion = own.id
    else:
        lineup.champion = _enter(lineup, project, prompt, prompt.id, "champion")


def add_parents(lineup: Lineup, project: Project, change: Change, paths: list[Path]) -> None:
    before = replace(project, files=change.earlier_files)
    deleted = [
        path
        for path in change.earlier_paths
        if path.parent == project.prompt_directory and is_prompt_name(path.name)
        if path not in paths
    ]
    lineup.remarks += [f"{path.name} was deleted or renamed." for path in deleted]
    for path in (path for path in paths if path in change.earlier_paths):
        earlier = change.earlier_paths[path]
        earlier = earlier or _renamed_from(read_variant(project, path), deleted, before)
        if earlier is None:
            lineup.remarks.append(f"{path.stem} is new, so it has no previous version.")
            continue
        try:
            parent = read_variant(before, earlier)
        except InputError:
            lineup.remarks.append(f"{path.stem} had no usable previous version.")
            continue
        if (name := _enter(lineup, project, parent, path.stem, "parent")) != path.stem:
            lineup.parents[path.stem] = name


def _renamed_from(prompt: Variant, deleted: list[Path], before: Project) -> Path | None:
    """Git compares whole lines, so it misses a renamed prompt whose one paragraph was edited."""
    likeness = {}
    for path in deleted:
        with suppress(InputError):
            words = read_variant(before, path).text.split()
            likeness[path] = SequenceMatcher(None, words, prompt.text.split(), False).ratio()
    alike = [path for path, share in likeness.items() if share >= RENAMED_LIKENESS]
    return max(alike, key=likeness.__getitem__, default=None)


def _enter(lineup: Lineup, project: Project, earlier: Variant, stem: str, origin: str) -> str:
    """Add an earlier text as a baseline, unless something in the lineup asks the same."""
    defaults = project.settings.llm.sampling
    same = [
        variant.id for variant in lineup.variants if variant.asks_the_same_as(earlier, defaults)
    ]
    if same:
        return stem if stem in same else same[0]
    lineup.variants.append(earlier.as_baseline(f"{stem}@{origin}"))
    return lineup.variants[-1].id


def without_unfillable(lineup: Lineup, dataset: Dataset) -> Lineup:
    """Leave out each baseline that needs a lost variable: nobody can fix its text."""
    gone = {
        variant.id: f"{variant.id} cannot run, since the cases no longer give {name}."
        for variant in lineup.variants
        if variant.role == "baseline"
        for name in variant.missing_variables(dataset.cases)
    }
    return Lineup(
        [variant for variant in lineup.variants if variant.id not in gone],
        lineup.skipped_files,
        None if lineup.champion in gone else lineup.champion,
        {variant: parent for variant, parent in lineup.parents.items() if parent not in gone},
        [*lineup.remarks, *gone.values()],
        lineup.champion_file,
    )
