"""The check that an answer is readable and fits the contract."""

from collections.abc import Sequence

from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Reading, Replies

_READABLE = (full_credit("format"),)


class FormatCheck(Check):
    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        if fault := reading.fault:
            return [CheckResult("format", reason=fault.reason, note=fault.note)]
        return _READABLE
