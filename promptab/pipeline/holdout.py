"""The holdout and the versions tried, as a run and `check` speak of them."""

from promptab.decision.holdout import Exposure
from promptab.inputs.experiment import Experiment
from promptab.pipeline.evaluation import Evaluation
from promptab.records.case import Case
from promptab.reports.holdout import holdout_sentences
from promptab.store.tried import read_index, versions_in, versions_tried
from promptab.text import percent


def exposure_of(evaluation: Evaluation) -> Exposure:
    experiment = evaluation.experiment
    project, dataset = experiment.project, experiment.dataset
    index = read_index(project, dataset, saves=True)
    tried = versions_tried(project, dataset, index, is_part=experiment.selection is not None)
    if not project.is_mock:
        tried |= versions_in(experiment.lineup.variants, evaluation.setups)
    if not dataset.held:
        return Exposure(versions_tried=len(tried))
    from promptab.pipeline.held_cases import HeldCases

    state = HeldCases(experiment, index).state(evaluation.setups)
    return Exposure(versions_tried=len(tried), holdout=state)


def holdout_facts(experiment: Experiment) -> list[str]:
    if not experiment.dataset.held:
        return []
    from promptab.pipeline.held_cases import HeldCases

    held = HeldCases(experiment)
    state = held.state({})
    facts = list(holdout_sentences(state))
    if state.is_open:
        facts.append(power_sentence(experiment, held.unseen, held.account.level))
    return facts


def power_sentence(
    experiment: Experiment, cases: list[Case], level: float, margin: float | None = None
) -> str:
    """Say what these held-out cases can show, from how the working cases have disagreed."""
    from promptab.decision.power import POWER, cases_for_gain, cases_for_margin, gain_for_cases
    from promptab.pipeline.sample_size import measured_disagreement

    between, often = measured_disagreement(experiment).between, f"{percent(POWER, 0)} of the time"
    if margin is not None:
        needed = cases_for_margin(margin, between, level)
        return (
            f'To show "no worse" {often} for an equal challenger, the holdout needs '
            f"{_about(needed)} cases. It has {len(cases):,}."
        )
    gain = gain_for_cases(len(cases), between, level)
    shows = "is too small to show any gain"
    if gain is not None:
        shows = f"shows a real gain of {gain * 100:.0f} points {often}"
    if gain is not None and gain <= 0.05:
        return f"This holdout {shows}."
    needed = cases_for_gain(0.05, between, level)
    return f"This holdout {shows}. A gain of 5 points would take {_about(needed)} held-out cases."


def _about(cases: int | None) -> str:
    return f"about {cases:,}" if cases else "millions of"
