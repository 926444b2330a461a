"""Matchers of text that give all or nothing: as a label, exactly, and as a date."""

import json
from typing import Any

from promptab.inputs.contract.dates import possible_days
from promptab.inputs.contract.shapes import Shape, canonical_text
from promptab.inputs.contract.text_values import label_key
from promptab.scoring.check import Replies
from promptab.scoring.matchers.base import Matcher
from promptab.scoring.matchers.notes import shared_length
from promptab.scoring.matchers.number import Number
from promptab.text import fold_label


class Label(Matcher):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self._number = Number(shape)

    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        # Where the schema names no type, a JSON number is still compared by value.
        if type(given) in (int, float) and self._number.credit_if_plain(given, expected):
            return 1.0
        given, expected = canonical_text(given), canonical_text(expected)
        choices = self.shape.labels
        # Two choices of the schema are two answers, however alike they look.
        if choices and fold_label(given) in choices and fold_label(expected) in choices:
            return float(fold_label(given) == fold_label(expected))
        return float(label_key(given) == label_key(expected))


class LabelOrNumber(Label):
    """For a place that may hold either: `1,000` is `1000`, but `007` is not `7`."""

    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        as_label = super().credit(given, expected, replies)
        return as_label or self._number.credit_if_plain(given, expected)


class Exact(Matcher):
    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        return float(_verbatim(given) == _verbatim(expected))

    def describe(self, given: Any, expected: Any) -> str:
        texts = _verbatim(given), _verbatim(expected)
        start = max(shared_length(*texts) - 30, 0)
        # In quotes, so that spaces and line breaks show.
        got, wanted = (
            "…" * bool(start) + json.dumps(text[start : start + 80], ensure_ascii=False)
            for text in texts
        )
        return f"expected {wanted}, got {got}"


def _verbatim(value: Any) -> str:
    return value if isinstance(value, str) else canonical_text(value)


class Date(Matcher):
    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        days = possible_days(str(given))
        if not days:
            return float(given == expected)
        return float(len(days) == 1 and days == possible_days(str(expected)))

    def describe(self, given: Any, expected: Any) -> str:
        count = len(possible_days(str(given)))
        why = "" if count == 1 else ", which is ambiguous" if count else ", which is not a date"
        return super().describe(given, expected) + why
