"""The interface that every matcher implements."""

from abc import ABC, abstractmethod
from typing import Any

from promptab.inputs.contract.shapes import Shape

# The credit from 0 to 1, the given value as reports show it, and how it differs if it does.
Match = tuple[float, str, str]


class Matcher(ABC):
    """Compares one field's values. It is built once per run."""

    @staticmethod
    @abstractmethod
    def suits(shape: Shape) -> bool:
        """Whether to compare a field of this shape."""

    @abstractmethod
    def compare(self, given: Any, expected: Any, label: str) -> Match:
        """Compare two JSON values. `label` is the canonical text of `expected`.

        A field that the answer lacks is given as None. An expected number may be a Decimal.
        """
