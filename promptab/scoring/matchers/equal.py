"""All or nothing: equal values, whatever their letter case or the order of a list."""

from typing import Any

from promptab.inputs.contract.shapes import Shape, canonical_text
from promptab.scoring.matchers.base import Match, Matcher
from promptab.text import excerpt, fold_label


class Equal(Matcher):
    @staticmethod
    def suits(shape: Shape) -> bool:
        return True

    def compare(self, given: Any, expected: Any, label: str) -> Match:
        text = canonical_text(given, len(label))
        if text == label or fold_label(text) == fold_label(label):
            return 1.0, text, ""
        return 0.0, text, f"expected {excerpt(label)}, got {excerpt(text)}"
