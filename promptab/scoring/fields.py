"""The check of an answer's fields against their expected values."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.expected_values import label_of
from promptab.inputs.contract.shapes import Shape
from promptab.inputs.contract.text_values import unwrapped
from promptab.records.case import Case
from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Question, Reading, Replies
from promptab.scoring.embedding import EMBEDDING
from promptab.scoring.extraction import NO_MATCH, Unmatched, extracted
from promptab.scoring.matchers.comparison import Comparison, Match, unmatched
from promptab.text import fold_label

SHORT_TEXT = 200


class FieldsCheck(Check):
    """Gives a result for each field that the case expects."""

    def __init__(self, contract: Contract) -> None:
        self._comparisons = {name: Comparison(shape) for name, shape in contract.fields.items()}
        self._extracted_fields = contract.extracted_fields
        # Many answers give the same label for the same expected one.
        self._known_result = lru_cache(maxsize=8192)(partial(self._result, replies={}))
        if any(rule.kind == "meaning" for rule in contract.match.values()):
            self.asks = EMBEDDING

    def needs_text(self, case: Case) -> bool:
        return bool(case.expected)

    def questions(self, reading: Reading) -> Sequence[Question]:
        return [
            question
            for name, expected in reading.case.expected.items()
            for question in self._comparisons[name].questions(self._given(reading, name), expected)
        ]

    def most_questions(self, case: Case) -> int:
        return sum(self._comparisons[n].most_questions(v) for n, v in case.expected.items())

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        case = reading.case
        if reading.fields is None:
            return [CheckResult("field", name) for name in case.expected]
        results = []
        for name, expected in case.expected.items():
            given, label = self._given(reading, name), case.labels[name]
            if type(given) is type(expected) is str and not replies and len(given) < SHORT_TEXT:
                results.append(self._known_result(name, given, expected, label))
            else:
                results.append(self._result(name, given, expected, label, replies))
        return results

    def _result(
        self, name: str, given: Any, expected: Any, label: str, replies: Replies
    ) -> CheckResult:
        comparison = self._comparisons[name]
        match = comparison.match(given, expected, replies)
        answered = _answered(given, expected, label, comparison.shape, match)
        if match.differences:
            return _failure(name, match, answered)
        if match.credit == 1:
            return full_credit("field", name, answered)
        return CheckResult("field", name, match.credit, True, answered=answered)

    def _given(self, reading: Reading, name: str) -> Any:
        override = reading.extract if name in self._extracted_fields else None
        value, shape = (reading.fields or {}).get(name), self._comparisons[name].shape
        return extracted(value, shape, name, override)


def _answered(given: Any, expected: Any, label: str, shape: Shape, match: Match) -> str | None:
    """Return the value as reports count it, so that `**B**` and `B` are one answer."""
    if not isinstance(given, str):
        return label_of(given, shape, len(label))
    if isinstance(given, Unmatched):
        return None
    if given == label or shape.kind in ("exact", "words", "meaning"):
        return given
    text = unwrapped(given)
    is_respelled = match.credit == 1 and isinstance(expected, str)
    is_respelled = is_respelled and not (shape.rule.tolerance or shape.rule.relative_tolerance)
    return label if is_respelled and fold_label(text) != fold_label(label) else text


def _failure(name: str, match: Match, answered: str | None) -> CheckResult:
    is_unmatched = any(word is unmatched for _, word, _, _ in match.differences)
    reason, note = NO_MATCH if is_unmatched else f"wrong {name}", match.note(name)
    if match.credit:
        note += f" (credit {min(match.credit, 0.99):.2f})"
    return CheckResult("field", name, match.credit, False, reason, note, answered)
