"""The check that an answer's text holds the keywords that its case requires."""

from collections.abc import Sequence

from promptab.records.case import Case
from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Reading, Replies
from promptab.scoring.keyword_search import found_in

MISSING_KEYWORD = "missing keyword"
_NONE_MISSING = (full_credit("keywords"),)


class KeywordsCheck(Check):
    """The credit is the share of the keywords that were found."""

    def needs_text(self, case: Case) -> bool:
        return bool(case.must_contain)

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        if reading.fault:
            return [CheckResult("keywords")]
        wanted = reading.case.must_contain
        found = found_in(reading.text, wanted, reading.case.id) if wanted else ()
        if len(found) == len(wanted):
            return _NONE_MISSING
        missed = [word for word in wanted if word not in found]
        credit = len(found) / len(wanted)
        note = f"{MISSING_KEYWORD}: {'; '.join(missed)}"
        return [CheckResult("keywords", "", credit, False, MISSING_KEYWORD, note, None, (*missed,))]
