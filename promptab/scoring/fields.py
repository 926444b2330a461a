"""The check of an answer's fields against their expected values."""

from collections.abc import Sequence

from promptab.inputs.contract.contract import Contract
from promptab.records.case import Case
from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Reading, Replies
from promptab.scoring.matchers import matcher_for


class FieldsCheck(Check):
    """Gives a result for each field that the case expects."""

    def __init__(self, contract: Contract) -> None:
        self._matchers = {name: matcher_for(shape) for name, shape in contract.fields.items()}

    def needs_text(self, case: Case) -> bool:
        return bool(case.expected)

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        case, fields = reading.case, reading.fields
        if fields is None:
            return [CheckResult("field", name) for name in case.expected]
        results = []
        for name, expected in case.expected.items():
            matcher = self._matchers[name]
            credit, answered, why = matcher.compare(fields.get(name), expected, case.labels[name])
            if credit == 1:
                results.append(full_credit("field", name, answered))
            else:
                reason, note = f"wrong {name}", f"{name}: {why}"
                results.append(CheckResult("field", name, credit, False, reason, note, answered))
        return results
