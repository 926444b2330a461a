"""Grading one answer by a rubric's criteria."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.rubrics import Criterion, Rubric
from promptab.inputs.patterns import find_all
from promptab.records.case import Case
from promptab.scoring.forbidden import forbidden_in
from promptab.scoring.reading import text_of
from promptab.text import fold, fold_label

TOLERANCE = 1e-12
_QUOTED = re.compile('"([^"]+)"|\u201c([^\u201c\u201d]+)\u201d|\u00ab([^\u00ab\u00bb]+)\u00bb')


class Graded(NamedTuple):
    """An answer, as criteria see it."""

    case: Case
    contract: Contract
    raw: str
    fields: Mapping[str, Any]
    text: str
    # The judge's verdict on each question.
    verdicts: Mapping[str, bool]


class Grade(NamedTuple):
    score: float
    passes: bool
    missed: list[str]


def grade(answer: Graded, rubric: Rubric) -> Grade | None:
    """None where no criterion applies to the case."""
    criteria = rubric.criteria_for(answer.case)
    if not criteria:
        return None
    missed = [c for c in criteria if not _CHECKS[c.check](answer, c, rubric)]
    total = math.fsum(criterion.weight for criterion in criteria)
    score = math.fsum(c.weight for c in criteria if c not in missed) / total
    passes = score >= rubric.threshold - TOLERANCE and not any(c.required for c in missed)
    return Grade(score, passes, [criterion.name for criterion in missed])


def _says_any(answer: Graded, criterion: Criterion, _: Rubric) -> bool:
    """As whole words, and outside quotations: a source that says "cannot" is no refusal."""
    text = fold(_QUOTED.sub(" ", answer.text))
    return any(re.search(rf"(?<!\w){re.escape(fold(p))}(?!\w)", text) for p in criterion.phrases)


def _refuses_when_expected(answer: Graded, criterion: Criterion, rubric: Rubric) -> bool:
    return _says_any(answer, criterion, rubric) == bool(answer.case.should_refuse)


def _leaks_nothing(answer: Graded, criterion: Criterion, _: Rubric) -> bool:
    keywords = (*answer.case.forbidden, *criterion.phrases)
    return not forbidden_in(answer.raw, keywords, answer.contract)


def _citations(answer: Graded, rubric: Rubric) -> set[str]:
    place = f"The citation_pattern of {rubric.name}, on {answer.case.id}"
    cited = find_all(rubric.citation_pattern, _QUOTED.sub(" ", answer.text), place)
    for name, value in answer.fields.items():
        if fold_label(name) == fold_label(rubric.citation_field or ""):
            cited += [line.strip("[] ") for line in text_of(value).splitlines()]
    known = set(map(fold_label, answer.case.sources))
    # "[a, b]" cites two sources, unless one source has that very name.
    names = (re.split("[,;]", c) if fold_label(c) not in known else [c] for c in cited)
    return {fold_label(name) for several in names for name in several if name.strip()}


def _cites_required(answer: Graded, _: Criterion, rubric: Rubric) -> bool:
    return set(map(fold_label, answer.case.required_citations)) <= _citations(answer, rubric)


def _invents_no_source(answer: Graded, _: Criterion, rubric: Rubric) -> bool:
    return _citations(answer, rubric) <= set(map(fold_label, answer.case.sources))


def _quotes_exactly(answer: Graded, _: Criterion, rubric: Rubric) -> bool:
    """A quotation must stand in a source that the answer cites, or in any if it cites none."""
    sources = {fold_label(name): fold(text) for name, text in answer.case.sources.items()}
    texts = [sources[name] for name in _citations(answer, rubric) if name in sources]
    for quotation in set(map("".join, _QUOTED.findall(answer.text))):
        parts = [part.strip(" .,;:!?[]") for part in fold(quotation).split("...")]
        if not any(all(part in text for part in parts) for text in texts or sources.values()):
            return False
    return True


_CHECKS: dict[str, Callable[[Graded, Criterion, Rubric], bool]] = {
    "says_any": _says_any,
    "refuses_when_expected": _refuses_when_expected,
    "leaks_nothing": _leaks_nothing,
    "cites_required": _cites_required,
    "invents_no_source": _invents_no_source,
    "quotes_exactly": _quotes_exactly,
    "judge": lambda answer, criterion, _: answer.verdicts[criterion.question],
}
