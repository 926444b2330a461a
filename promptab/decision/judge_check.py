"""What is known of a judge's verdicts."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import computed_field

from promptab.decision.record import Record
from promptab.text import counted


class Agreement(Record):
    """A judge's verdicts against the right ones, which are the controls' or people's."""

    # Empty where several questions are counted together.
    question: str = ""
    both_yes: int = 0
    both_no: int = 0
    # The judge said yes and should not have, and the other way round.
    false_passes: int = 0
    false_fails: int = 0

    @classmethod
    def of(cls, verdicts: Iterable[tuple[bool, bool]], question: str = "") -> Self:
        """Count pairs of the right verdict and the judge's."""
        pairs = list(verdicts)
        return cls(
            question=question,
            both_yes=pairs.count((True, True)),
            both_no=pairs.count((False, False)),
            false_passes=pairs.count((False, True)),
            false_fails=pairs.count((True, False)),
        )

    @property
    def good(self) -> int:
        return self.both_yes + self.false_fails

    @property
    def bad(self) -> int:
        return self.both_no + self.false_passes

    @property
    def passes(self) -> int:
        return self.both_yes + self.false_passes

    @property
    def agreed(self) -> int:
        return self.both_yes + self.both_no

    @property
    def total(self) -> int:
        return self.good + self.bad


class Marks(Agreement):
    """Agreement with people. A figure is None where the marks cannot give it."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def agreement(self) -> float | None:
        return self.agreed / self.total if self.total else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kappa(self) -> float | None:
        by_chance = self.good * self.passes + self.bad * (self.total - self.passes)
        room = self.total**2 - by_chance
        return (self.agreed * self.total - by_chance) / room if room else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_pass_rate(self) -> float | None:
        return self.false_passes / self.bad if self.bad else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_fail_rate(self) -> float | None:
        return self.false_fails / self.good if self.good else None


class Corrected(Record):
    """A variant's pass rate as people would have marked it."""

    variant: str
    judged_pass_rate: float
    pass_rate: float
    interval: tuple[float, float]
    # Of the sampled answers: those with every mark, and those that people skipped.
    marked: int
    skipped: int = 0


class JudgeCheck(Record):
    status: Literal["checked", "unchecked", "failed"] = "unchecked"
    # Why the judge's verdicts are no evidence, if they are none.
    objection: str | None = None
    # What the status rests on, as a clause.
    grounds: str = ""
    # The questions on which nothing shows the judge to be better than chance.
    unchecked_questions: list[str] = []
    controls: list[Agreement] = []
    marks: Marks | None = None
    marks_by_question: list[Marks] = []
    # Stored marks whose judge, question or answer is not in this run.
    lapsed_marks: int = 0
    # Of the stored marks, which shows whether any have come since.
    marks_hash: str | None = None
    corrected: list[Corrected] = []


class Disagreement(Record):
    case_id: str
    question: str
    answer: str
    # People's mark. The judge said the opposite, for this reason.
    mark: bool
    judge_reason: str


class Calibration(JudgeCheck):
    disagreements: list[Disagreement] = []


def judge_line(check: JudgeCheck | None) -> str:
    """Say how far a judge can be trusted. None stands for one from before there were checks."""
    if check is None:
        return "The judge is unchecked."
    if check.objection:
        return check.objection
    line = f"The judge is {check.status}: {check.grounds}."
    if check.status == "checked" and (others := check.unchecked_questions):
        line += f" It is unchecked on {counted(len(others), 'question')}: {', '.join(others)}."
    return line
