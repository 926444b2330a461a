"""Whether controls and marks show a judge to be better than chance, and what follows."""

import math
from collections.abc import Sequence
from typing import Literal

from scipy.special import bdtr

from promptab.decision.judge_check import Agreement, JudgeCheck, Marks
from promptab.decision.statistics import ALPHA

# How often a usable judge is right. Controls are far easier than real answers.
RIGHT_ON_CONTROLS, RIGHT_ON_MARKS = 0.9, 0.8
# A result that such a judge would get less often than this counts against it.
UNLIKELY = 0.02
# The question that tests the judge where none of the project's own can.
PLAIN_QUESTION = "whether an answer agrees with its Reference"
_REMEDY = "Choose another Judge.ModelId or reword the question, and run again."
_IF_ALIKE = (
    " If your References say the same in other words, the controls are at fault: people's marks "
    "overrule them (`promptab calibrate`)."
)

Finding = Literal["better", "no better", "unknown"]


def finding(counts: Agreement, usable: float) -> Finding:
    """Compare a judge with chance. Too few verdicts show neither."""
    if _fisher(counts) <= ALPHA / 2:
        return "better"
    parts = (counts.both_yes, counts.good), (counts.both_no, counts.bad)
    chances = [bdtr(right, of, usable) for right, of in [*parts, (counts.agreed, counts.total)]]
    return "no better" if min(chances) <= UNLIKELY else "unknown"


def control_finding(counts: Agreement) -> Finding:
    """`finding`, where erring on a third of such easy answers fails a judge, however few."""
    found = finding(counts, RIGHT_ON_CONTROLS)
    return "no better" if found == "unknown" and 3 * counts.agreed <= 2 * counts.total else found


def _fisher(counts: Agreement) -> float:
    """The one-sided chance of passing this many good answers, by passing as many at random."""
    good, bad, passes = counts.good, counts.bad, counts.passes
    tail = range(counts.both_yes, min(good, passes) + 1)
    ways = sum(math.comb(good, hits) * math.comb(bad, passes - hits) for hits in tail)
    return ways / math.comb(counts.total, passes)


def assess(
    questions: Sequence[str],
    controls: Sequence[Agreement],
    on_correctness: set[str],
    marks: Sequence[Marks],
    why_no_controls: str,
) -> JudgeCheck:
    """Conclude from each question's marks, and from its controls where the marks do not decide.

    Only the questions `on_correctness` can fail by controls: a wrong answer may well be polite.
    """
    by_marks = {m.question: finding(m, RIGHT_ON_MARKS) for m in marks}
    by_controls = {c.question: control_finding(c) for c in controls}
    checked = [q for q in questions if "better" in (by_marks.get(q), by_controls.get(q))]
    excused = {*checked, *([PLAIN_QUESTION] if checked else [])}
    faults = [_on_marks(m) for m in marks if by_marks[m.question] == "no better"]
    failed = [
        c
        for c in controls
        if by_controls[c.question] == "no better" and c.question in on_correctness - excused
    ]
    faults += map(_on_controls, failed)
    known = JudgeCheck(
        controls=list(controls),
        marks_by_question=list(marks),
        unchecked_questions=[question for question in questions if question not in checked],
    )
    if faults:
        grounds = "; ".join(faults)
        objection = f"The judge is no evidence, so nothing can be promoted: {grounds}. {_REMEDY}"
        objection += _IF_ALIKE if any(c.false_passes and not c.false_fails for c in failed) else ""
        found = {"status": "failed", "objection": objection, "grounds": grounds}
    elif checked:
        proofs = [_on_marks(m) for m in marks if by_marks[m.question] == "better"]
        proofs += [_on_controls(c) for c in controls if by_controls[c.question] == "better"]
        found = {"status": "checked", "grounds": "; ".join(proofs)}
    else:
        if by_controls.get(PLAIN_QUESTION) == "better":
            why_no_controls = (
                "it can tell a case's Reference from another's, but your questions do not set "
                "the two apart, so a wrong answer can pass them. If one asks whether the answer is "
                "right, give its criterion `correctness: true`"
            )
        few = ", and the marks are too few or too alike to tell" if marks else ""
        found = {"grounds": why_no_controls + few}
    return known.model_copy(update=found)


def _on_controls(counts: Agreement) -> str:
    return (
        f"on {counts.question} it passed {counts.both_yes} of {counts.good} right control "
        f"answers and {counts.false_passes} of {counts.bad} wrong ones"
    )


def _on_marks(counts: Agreement) -> str:
    return (
        f"on {counts.question} it passed {counts.both_yes:,} of {counts.good:,} answers that "
        f"people marked yes and {counts.false_passes:,} of {counts.bad:,} marked no"
    )
