"""The first stages: variants, cases with their contract, and both together."""

from promptab.errors import Problems
from promptab.inputs.cases.dataset import load_dataset
from promptab.inputs.contract.contract import Contract, load_contract
from promptab.inputs.experiment import Experiment, Lineup
from promptab.inputs.project import Project
from promptab.inputs.prompts.variants import load_variants, prompt_paths
from promptab.pipeline.baselines import add_champion, add_parents, without_unfillable
from promptab.records.case import Dataset
from promptab.store.lock import check_lock

Cases = tuple[Contract, Dataset]


def load_experiment(project: Project) -> Experiment:
    """Raises every problem at once."""
    problems = Problems()
    with problems.collect():
        lineup = load_lineup(project)
    with problems.collect():
        cases = load_cases(project)
    problems.raise_any()
    return assemble(project, lineup, cases)


def load_lineup(project: Project) -> Lineup:
    listed, skipped = prompt_paths(project)
    touched = [path for path in skipped if project.change and path in project.change.earlier_paths]
    lineup = Lineup(load_variants(project, touched), [p.name for p in skipped if p not in touched])
    add_champion(lineup, project)
    if project.change:
        add_parents(lineup, project, project.change, [*listed, *touched])
    return lineup


def load_cases(project: Project) -> Cases:
    contract = load_contract(project)
    dataset = load_dataset(project, contract)
    check_lock(project, dataset)
    return contract, dataset


def assemble(project: Project, lineup: Lineup, cases: Cases) -> Experiment:
    experiment = Experiment(project, without_unfillable(lineup, cases[1]), *cases)
    Problems(experiment.contradictions()).raise_any()
    return experiment
