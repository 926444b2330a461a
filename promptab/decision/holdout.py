"""How far the cases have been tuned to, and what is held out."""

from typing import Literal

from promptab.decision.record import Record

Question = Literal["better", "no_worse"]
Answer = Literal[Question, "no"]


class HoldoutState(Record):
    hash: str
    cases: int
    # Of those, how many cannot count as evidence.
    set_aside: int = 0
    tries: int
    tries_used: int
    tries_left: int
    # By a yes.
    is_spent: bool
    # Whether the champion was promoted beside these very held-out cases.
    is_as_promoted: bool = True
    # Whether the settings name another model, and `confirm` can still ask the champion's own.
    reruns_champion: bool = False
    # By variant, what `confirm` has said of it against the champion: what it showed, or no.
    answers: dict[str, Answer] = {}

    @property
    def is_open(self) -> bool:
        return self.tries_left > 0 and self.cases > self.set_aside


class Exposure(Record):
    # Distinct prompts and model settings that have run on the working cases, this run's included.
    versions_tried: int
    holdout: HoldoutState | None = None

    @property
    def holdout_hash(self) -> str | None:
        return self.holdout.hash if self.holdout else None


class Figures(Record):
    """The comparison behind a yes."""

    cases: int
    pass_rate: float
    rival_pass_rate: float
    fixed: int
    broken: int
    p_value: float
    # Left out, or counted as failed if the rival has its answers.
    unanswered: int = 0
    # Cases in which the challenger does what the rival does not, and `promote` will object to.
    broken_critical_cases: list[str] = []
    new_forbidden_cases: list[str] = []
