"""Checking the judge against controls and people's marks."""

from collections.abc import Sequence

from promptab.decision.judge_check import JudgeCheck
from promptab.inputs.experiment import Experiment
from promptab.pipeline.runner import Runner
from promptab.records.call import Result


def check_judge(
    experiment: Experiment, runner: Runner, results: Sequence[Result]
) -> JudgeCheck | None:
    return None
