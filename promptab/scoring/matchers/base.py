"""The interface that every matcher of single values implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from promptab.inputs.contract.shapes import Shape, canonical_text
from promptab.scoring.check import Question, Replies
from promptab.scoring.matchers.notes import contrast


class Matcher(ABC):
    """Compares single values at one place of a schema. It is built once per run.

    It is given texts, numbers and truth values, and never null, a list, an object or `AnyOf`.
    An expected number may be a Decimal.
    """

    # The most questions that one pair of values can need.
    most_questions = 0

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    @abstractmethod
    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        """Return how right `given` is, from 0 to 1. `replies` answers each of `questions`."""

    def questions(self, given: Any, expected: Any) -> Sequence[Question]:
        """Return the model calls that `credit` needs."""
        return ()

    def describe(self, given: Any, expected: Any) -> str:
        """Say how two values differ."""
        return contrast(canonical_text(given), canonical_text(expected))
