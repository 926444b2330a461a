"""The stages in order, without Prefect. The flow runs the same ones as tasks."""

from promptab.decision.summary import Summary
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.nights import pin_first_nights
from promptab.pipeline.ranking import summarize
from promptab.store.runs import Run, save_run


def run_direct(evaluation: Evaluation) -> Run:
    evaluation.collect(evaluation.ask_until_outage)
    evaluation.score()
    return store(evaluation, summarize(evaluation))


def store(evaluation: Evaluation, summary: Summary) -> Run:
    experiment = evaluation.experiment
    run = save_run(experiment.project, summary, evaluation.calls, experiment.dataset)
    pin_first_nights(experiment.project, run)
    return run
