"""What one check made of one answer."""

from functools import lru_cache
from typing import Literal, NamedTuple

# A kind decides where a result is reported. A user's own check is reported as a rubric.
Kind = Literal["format", "field", "keywords", "forbidden", "rubric"]
# The names of two more results of the kind "rubric".
TOOL_CALLS, CRITERIA = "tool_calls", "criteria"


class CheckResult(NamedTuple):
    kind: Kind
    # The field or the rubric. Empty for a kind that an answer has only one of.
    name: str = ""
    # From 0 to 1.
    credit: float = 0.0
    passed: bool = False
    # A reason is a countable kind of failure, and its note has the particulars. A check that
    # fails because the answer is unreadable has neither: the format check gives them once.
    reason: str = ""
    note: str = ""
    # A field's value, as it was compared.
    answered: str | None = None
    # The required keywords that are missing, or the forbidden ones that were found.
    keywords: tuple[str, ...] = ()
    # The reasons that a judge or a user's own check gave, one a line, for a pass too.
    explanation: str | None = None


@lru_cache(maxsize=4096)
def full_credit(kind: Kind, name: str = "", answered: str | None = None) -> CheckResult:
    """A passing result. Equal ones are shared, since a run holds several for each call."""
    return CheckResult(kind, name, 1.0, True, answered=answered)
