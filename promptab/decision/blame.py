"""The stored result of `promptab blame`: which change of an edit broke or fixed which case."""

from typing import Literal

from promptab.decision.record import Record
from promptab.decision.summary import Calls
from promptab.records.variant import Variant


class Partner(Record):
    """Another change that shares the cause of some cases."""

    # Its `number`.
    change: int
    # "both": the cases flip only with both changes. "either": each flips them alone.
    needs: Literal["both", "either"]
    cases: list[str]


class BlamedChange(Record):
    # From 1, in the order of the prompt.
    number: int
    # Such as "line 4", "message 2 (user), line 1", "tool book" or "temperature".
    place: str
    # A line or a sentence as the prompt has it, a setting, a message or a tool. A change that
    # cannot be taken apart has several, on a line each.
    removed: str
    added: str
    # With the cases that it shares with its partners.
    broke: list[str] = []
    fixed: list[str] = []
    partners: list[Partner] = []


class Repair(Record):
    """The edit without its harmful changes, and how it did on the cases that it was asked."""

    # The numbers of the changes that are left out.
    without: list[int]
    # The whole prompt file.
    source: str
    # The entry of `Models` that it ran on.
    model: str | None = None
    cases: list[str]
    # How many of `cases` it passes, and how many the two prompts that were compared do.
    passed: int
    passed_before: int
    passed_after: int
    # Where it was saved, if it was.
    file: str | None = None

    @property
    def is_better(self) -> bool:
        return self.passed > self.passed_after


class Blame(Record):
    version: Literal[1] = 1
    # The run whose report shows it. None if the edit has not been in a run yet.
    run_id: str | None = None
    mode: Literal["live", "mock"]
    # The two prompts. The id of `before` is `<id>@previous`, or one that a run gives it.
    before: Variant
    after: Variant
    # How many cases were compared, and those of them that flipped.
    cases: int
    broken_cases: list[str] = []
    fixed_cases: list[str] = []
    changes: list[BlamedChange]
    # Flipped, but no change or pair of changes was shown to be the cause.
    unexplained: list[str] = []
    # Both passed and failed under one prompt, or under it and a control that means the same.
    noise: list[str] = []
    repair: Repair | None = None
    calls: Calls = Calls()
    judge_calls: Calls | None = None
    call_limit: int
    remarks: list[str] = []

    def is_of(self, before: Variant, after: Variant) -> bool:
        """Whether it explains the difference between these prompts, whatever their ids."""
        ours = (self.before.fingerprint, self.after.fingerprint)
        return ours == (before.fingerprint, after.fingerprint)
