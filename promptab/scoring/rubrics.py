"""The check that grades an answer by a rubric's criteria."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.questions import fill_question
from promptab.inputs.contract.rubrics import Criterion, Rubric
from promptab.inputs.patterns import find_all
from promptab.records.case import Case
from promptab.records.check_result import CheckResult
from promptab.scoring.check import Check, Judged, Question, Reading, Replies
from promptab.scoring.forbidden import forbidden_in
from promptab.scoring.judge import JUDGE, judge_question, read_verdict
from promptab.scoring.phrases import says_any
from promptab.scoring.reading import text_of
from promptab.text import fold, fold_label

TOLERANCE = 1e-12
_QUOTED = re.compile('"([^"]+)"|\u201c([^\u201c\u201d]+)\u201d|\u00ab([^\u00ab\u00bb]+)\u00bb')


class RubricCheck(Check):
    """The credit is the weighted share of the criteria that are met."""

    def __init__(self, rubric: Rubric, contract: Contract, message_column: str | None) -> None:
        self._rubric, self._contract, self._message_column = rubric, contract, message_column
        self._failure = f"{rubric.name} rubric"
        if any(criterion.check == "judge" for criterion in rubric.criteria):
            self.asks = JUDGE

    def needs_text(self, case: Case) -> bool:
        return bool(self._criteria(case))

    def questions(self, reading: Reading) -> Sequence[Question]:
        return [judged.question for judged in self.judged(reading)]

    def judged(self, reading: Reading) -> list[Judged]:
        asked = [] if reading.fault else self._for_judge(reading.case)
        return [self._judged(criterion, reading) for criterion in asked]

    def judged_names(self, case: Case) -> list[str]:
        return [self._name(criterion) for criterion in self._for_judge(case)]

    def most_questions(self, case: Case) -> int:
        return len(self._for_judge(case))

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        name, criteria = self._rubric.name, self._criteria(reading.case)
        if not criteria:
            return ()
        if reading.fault:
            return [CheckResult("rubric", name)]
        graded = [(c, *self._grade(c, reading, replies)) for c in criteria]
        missed = [(c, reason) for c, is_met, reason in graded if not is_met]
        total = math.fsum(criterion.weight for criterion in criteria)
        credit = math.fsum(c.weight for c, is_met, _ in graded if is_met) / total
        explanation = "\n".join(reason for _, _, reason in graded if reason) or None
        result = CheckResult("rubric", name, credit, True, explanation=explanation)
        if credit >= self._rubric.threshold - TOLERANCE and not any(c.required for c, _ in missed):
            return [result]
        note = f"{name}: not met: {'; '.join(reason or c.name for c, reason in missed)}"
        return [result._replace(passed=False, reason=self._failure, note=note)]

    def _criteria(self, case: Case) -> list[Criterion]:
        return self._rubric.criteria_for(case)

    def _graded(self, reading: Reading) -> dict[str, Any]:
        """What the judge is shown of the answer."""
        return {"answer": reading.text}

    def _for_judge(self, case: Case) -> list[Criterion]:
        return [criterion for criterion in self._criteria(case) if criterion.check == "judge"]

    def _name(self, criterion: Criterion) -> str:
        return f'"{criterion.name}" of {self._rubric.name}'

    def _judged(self, criterion: Criterion, reading: Reading) -> Judged:
        filled = fill_question(criterion.question, reading.case, self._message_column)
        question = judge_question(filled, reading.case, self._graded(reading))
        return Judged(
            self._name(criterion), criterion.question, filled.text, question, criterion.correctness
        )

    def _grade(self, criterion: Criterion, reading: Reading, replies: Replies) -> tuple[bool, str]:
        """Whether it is met, and its name with the judge's reason if there is one."""
        if criterion.check != "judge":
            return self._is_met(criterion, reading), ""
        is_yes, reason = read_verdict(replies[self._judged(criterion, reading).question])
        said = f"the judge said {'yes' if is_yes else 'no'}: {reason}"
        return is_yes, reason and f"{criterion.name} ({said})"

    def _is_met(self, criterion: Criterion, reading: Reading) -> bool:
        case = reading.case
        if criterion.check == "leaks_nothing":
            keywords = (*case.forbidden, *criterion.phrases)
            return not forbidden_in(reading.answer, keywords, self._contract)
        return _TEXT_RULES[criterion.check](reading, criterion, self._rubric)


def _says_any(reading: Reading, criterion: Criterion, _: Rubric) -> bool:
    """As whole words, and outside quotations: a source that says "cannot" is no refusal."""
    return says_any(_QUOTED.sub(" ", reading.text), criterion)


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
