"""The check that an answer's text holds the keywords that its case requires."""

from collections.abc import Sequence

from promptab.records.case import Case
from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Reading, Replies
from promptab.text import fold, fold_keyword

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
        folded = fold(reading.text) if wanted else ""
        missed = [word for word in wanted if fold_keyword(word) not in folded]
        if not missed:
            return _NONE_MISSING
        credit = (len(wanted) - len(missed)) / len(wanted)
        note = f"{MISSING_KEYWORD}: {'; '.join(missed)}"
        return [CheckResult("keywords", "", credit, False, MISSING_KEYWORD, note, None, (*missed,))]
