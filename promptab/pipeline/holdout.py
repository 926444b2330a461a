"""The holdout, as a run and `check` speak of it."""

from promptab.decision.holdout import Exposure
from promptab.inputs.experiment import Experiment
from promptab.pipeline.evaluation import Evaluation


def exposure_of(evaluation: Evaluation) -> Exposure | None:
    return None


def holdout_facts(experiment: Experiment) -> list[str]:
    return []
