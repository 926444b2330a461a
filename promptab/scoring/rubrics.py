"""The check that grades an answer by a rubric's criteria."""

import math
import re
from collections.abc import Callable, Sequence

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.rubrics import Criterion, Rubric
from promptab.inputs.patterns import find_all
from promptab.records.case import Case
from promptab.records.check_result import CheckResult
from promptab.scoring.check import Check, Question, Reading, Replies
from promptab.scoring.forbidden import forbidden_in
from promptab.scoring.judge import judge_question, read_verdict
from promptab.scoring.reading import text_of
from promptab.text import fold, fold_label

TOLERANCE = 1e-12
_QUOTED = re.compile('"([^"]+)"|\u201c([^\u201c\u201d]+)\u201d|\u00ab([^\u00ab\u00bb]+)\u00bb')


class RubricCheck(Check):
    """The credit is the weighted share of the criteria that are met."""

    def __init__(self, rubric: Rubric, contract: Contract) -> None:
        self._rubric, self._contract = rubric, contract
        self.asks_model = any(criterion.check == "judge" for criterion in rubric.criteria)

    def needs_text(self, case: Case) -> bool:
        return bool(self._rubric.criteria_for(case))

    def questions(self, reading: Reading) -> Sequence[Question]:
        asked = [] if reading.fault else self._for_judge(reading.case)
        return [judge_question(question, reading.case, reading.text) for question in asked]

    def most_questions(self, case: Case) -> int:
        return len(self._for_judge(case))

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        name, criteria = self._rubric.name, self._rubric.criteria_for(reading.case)
        if not criteria:
            return ()
        if reading.fault:
            return [CheckResult("rubric", name)]
        missed = [c for c in criteria if not self._is_met(c, reading, replies)]
        total = math.fsum(criterion.weight for criterion in criteria)
        credit = math.fsum(c.weight for c in criteria if c not in missed) / total
        if credit >= self._rubric.threshold - TOLERANCE and not any(c.required for c in missed):
            return [CheckResult("rubric", name, credit, True)]
        note = f"{name}: not met: {'; '.join(criterion.name for criterion in missed)}"
        return [CheckResult("rubric", name, credit, False, f"{name} rubric", note)]

    def _for_judge(self, case: Case) -> list[str]:
        return [c.question for c in self._rubric.criteria_for(case) if c.check == "judge"]

    def _is_met(self, criterion: Criterion, reading: Reading, replies: Replies) -> bool:
        case = reading.case
        if criterion.check == "judge":
            return read_verdict(replies[judge_question(criterion.question, case, reading.text)])
        if criterion.check == "leaks_nothing":
            keywords = (*case.forbidden, *criterion.phrases)
            return not forbidden_in(reading.answer, keywords, self._contract)
        return _TEXT_RULES[criterion.check](reading, criterion, self._rubric)


def _says_any(reading: Reading, criterion: Criterion, _: Rubric) -> bool:
    """As whole words, and outside quotations: a source that says "cannot" is no refusal."""
    text = fold(_QUOTED.sub(" ", reading.text))
    return any(re.search(rf"(?<!\w){re.escape(fold(p))}(?!\w)", text) for p in criterion.phrases)


def _refuses_when_expected(reading: Reading, criterion: Criterion, rubric: Rubric) -> bool:
    return _says_any(reading, criterion, rubric) == bool(reading.case.should_refuse)


def _citations(reading: Reading, rubric: Rubric) -> set[str]:
    place = f"The citation_pattern of {rubric.name}, on {reading.case.id}"
    cited = find_all(rubric.citation_pattern, _QUOTED.sub(" ", reading.text), place)
    for name, value in (reading.fields or {}).items():
        if fold_label(name) == fold_label(rubric.citation_field or ""):
            cited += [line.strip("[] ") for line in text_of(value).splitlines()]
    known = set(map(fold_label, reading.case.sources))
    # "[a, b]" cites two sources, unless one source has that very name.
    names = (re.split("[,;]", c) if fold_label(c) not in known else [c] for c in cited)
    return {fold_label(name) for several in names for name in several if name.strip()}


def _cites_required(reading: Reading, _: Criterion, rubric: Rubric) -> bool:
    return set(map(fold_label, reading.case.required_citations)) <= _citations(reading, rubric)


def _invents_no_source(reading: Reading, _: Criterion, rubric: Rubric) -> bool:
    return _citations(reading, rubric) <= set(map(fold_label, reading.case.sources))


def _quotes_exactly(reading: Reading, _: Criterion, rubric: Rubric) -> bool:
    """A quotation must stand in a source that the answer cites, or in any if it cites none."""
    sources = {fold_label(name): fold(text) for name, text in reading.case.sources.items()}
    texts = [sources[name] for name in _citations(reading, rubric) if name in sources]
    for quotation in set(map("".join, _QUOTED.findall(reading.text))):
        parts = [part.strip(" .,;:!?[]") for part in fold(quotation).split("...")]
        if not any(all(part in text for part in parts) for text in texts or sources.values()):
            return False
    return True


_TEXT_RULES: dict[str, Callable[[Reading, Criterion, Rubric], bool]] = {
    "says_any": _says_any,
    "refuses_when_expected": _refuses_when_expected,
    "cites_required": _cites_required,
    "invents_no_source": _invents_no_source,
    "quotes_exactly": _quotes_exactly,
}
