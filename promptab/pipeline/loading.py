"""The first stages: variants, cases with their contract, and both together."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from promptab.errors import Problems
from promptab.inputs.cases.dataset import load_dataset
from promptab.inputs.contract.contract import Contract, load_contract
from promptab.inputs.experiment import Experiment, Lineup
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.inputs.prompts.files import is_prompt_file, load_prompts, prompt_paths
from promptab.pipeline.baselines import add_champion, add_parents, drop_unfillable
from promptab.pipeline.examples import with_no_evidence
from promptab.records.case import Dataset
from promptab.records.prompt import Prompt
from promptab.records.variant import Variant
from promptab.store.lock import check_lock

Cases = tuple[Contract, Dataset]


def load_experiment(
    project: Project,
    prompts: Mapping[str, Prompt] | None = None,
    cases: Cases | None = None,
    *,
    rows: list[Any] | None = None,
    schema: dict[str, Any] | None = None,
) -> Experiment:
    """Read whatever is not given. Raises every problem at once."""
    problems = Problems()
    with problems.collect():
        lineup = load_lineup(project, prompts)
    with problems.collect():
        cases = cases or load_cases(project, rows, schema)
    problems.raise_any()
    assert cases
    return assemble(project, lineup, cases)


def load_lineup(project: Project, prompts: Mapping[str, Prompt] | None = None) -> Lineup:
    """Each prompt on each model, and the baselines."""
    paths, skipped = prompt_paths(project) if prompts is None else ([], [])
    changed = project.change.earlier_paths if project.change else {}
    paths += [path for path in skipped if path in changed and is_prompt_file(project, path)]
    prompts = prompts or load_prompts(project, paths, skipped)
    models: list[str | None] = [*project.settings.models] or [None]
    variants = [Variant.of(prompt, name, m) for name, prompt in prompts.items() for m in models]
    lineup = Lineup(variants, [path.name for path in skipped if path not in paths])
    add_champion(lineup, project)
    if project.change:
        add_parents(lineup, project, project.change, paths)
    Problems(dict.fromkeys(_conflicts(project, lineup))).raise_any()
    return lineup


def load_cases(
    project: Project, rows: list[Any] | None = None, schema: dict[str, Any] | None = None
) -> Cases:
    """Read the contract and the cases. The lock is of the dataset file, and not of `rows`."""
    contract = load_contract(project, schema)
    dataset = working_cases(project, contract, rows)
    if rows is None:
        check_lock(project, dataset)
    return contract, dataset


def working_cases(project: Project, contract: Contract, rows: list[Any] | None = None) -> Dataset:
    """Read the cases, and split off any holdout."""
    dataset = load_dataset(project, contract, rows)
    if project.settings.experiment.holdout is None:
        return dataset
    from promptab.inputs.cases.holdout import split_off
    from promptab.store.tries import retired_keys

    return split_off(project, contract, dataset, retired_keys(project))


def assemble(
    project: Project, lineup: Lineup, cases: Cases, earlier: Experiment | None = None
) -> Experiment:
    """The prompts that `earlier`, of the same cases, has filled are not filled again."""
    experiment = Experiment(project, lineup, *cases, project.settings.experiment.repeats)
    if earlier:
        experiment.reuse_messages(earlier)
    drop_unfillable(experiment)
    experiment.validate()
    Problems(with_no_evidence(experiment)).raise_any()
    return experiment


def _conflicts(project: Project, lineup: Lineup) -> Iterator[str]:
    for name, count in Counter(variant.id for variant in lineup.variants).items():
        if count > 1:
            yield f"Two variants would have the id {name}. Rename a prompt or a model."
    for variant in lineup.variants:
        if variant.role == "variant" and variant.model and "model_id" in variant.overrides:
            yield (
                f"{shown(project.prompt_directory / variant.file)}: names a model, but under "
                "Models every prompt runs on every model. Remove `model` from it."
            )
    used = [project.models[variant.model] for variant in lineup.variants]
    named = [(model.section, model.llm) for model in used] + [("Judge", project.settings.judge)]
    for section, llm in named:
        if llm and not (llm.address or llm.function):
            place = f"{shown(project.config)}, {section}"
            yield f"{place}: this provider has no address of its own. Set BaseUrl."
