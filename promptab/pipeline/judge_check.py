"""Checking the judge against controls and people's marks."""

from collections.abc import Sequence

from promptab.decision.judge_check import Agreement, JudgeCheck
from promptab.errors import Unanswered
from promptab.inputs.experiment import Experiment
from promptab.pipeline.runner import Runner
from promptab.records.call import Result
from promptab.scoring.judge import JUDGE

_NOT_STORED = (
    "The judge is unchecked, so nothing can be promoted: its verdicts on the controls are not "
    "stored. Run without --offline."
)


def check_judge(
    experiment: Experiment, runner: Runner, results: Sequence[Result]
) -> JudgeCheck | None:
    """None if no judge was asked or the run is incomplete, as a fault in the controls makes it."""
    judge = runner.judge
    if not (judge and judge.target) or runner.failure or not all(r.score for r in results):
        return None
    if experiment.is_narrowed:
        return JudgeCheck(grounds="a trial asks no controls and reads no marks")
    from promptab.decision.judge_tests import assess
    from promptab.pipeline.controls import ask_controls, find_controls
    from promptab.pipeline.marks import Marking, marks_hash
    from promptab.store.marks import read_sheets

    controls, is_mock = find_controls(experiment), experiment.project.is_mock
    counts: list[Agreement] = []
    objection = None
    try:
        counts = [] if is_mock else ask_controls(controls, judge)
    except Unanswered as failure:
        if not runner.options.offline:
            runner.failure = Unanswered(f"The judge's controls went unanswered. {failure}")
            return None
        objection = _NOT_STORED
    marking = Marking(experiment, runner, results, sheets := read_sheets(experiment.project))
    questions = runner.scorer.judged_names(experiment.dataset.cases)
    marks = [found for name in questions if (found := marking.agreement(name)).total]
    why = "it is the mock" if is_mock else _why_no_controls(experiment, runner, counts)
    check = assess(questions, counts, controls.on_correctness, marks, why)
    found_too = {
        "objection": check.objection or (objection if check.status == "unchecked" else None),
        "marks": marking.agreement() if marks else None,
        "lapsed_marks": marking.lapsed,
        "marks_hash": marks_hash(sheets),
        "corrected": list(marking.corrected()),
    }
    return check.model_copy(update=found_too)


def _why_no_controls(experiment: Experiment, runner: Runner, counts: list[Agreement]) -> str:
    if counts:
        return "too few cases have a Reference for its controls to tell"
    judged = (c for c in experiment.dataset.cases if runner.scorer.most_questions(c, JUDGE))
    if any(case.column("Reference") is not None for case in judged):
        return "controls need cases whose References differ"
    return "no judged case has a Reference to test it with"
