"""Scoring one answer against one case."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from promptab.errors import InputError
from promptab.inputs.contract.checks import OwnCheck
from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.shapes import canonical_text
from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.records.score import Score
from promptab.scoring.forbidden import forbidden_in
from promptab.scoring.reading import Unreadable, read_answer, text_of
from promptab.scoring.rubrics import Graded, grade
from promptab.text import excerpt, fold, fold_keyword, fold_label

MISSING_KEYWORD = "missing keyword"
FORBIDDEN_KEYWORD = "forbidden keyword"


def score(answer: Answer, case: Case, contract: Contract, verdicts: Mapping[str, bool]) -> Score:
    try:
        fields = read_answer(answer, contract)
    except Unreadable as fault:
        return _all_false(fault, answer, case, contract)
    result = Score(
        is_structured=True, forbidden=forbidden_in(answer.text, case.forbidden, contract)
    )
    text = text_of(fields.get(contract.text_field or ""))
    _compare_fields(result, fields, case)
    _score_keywords(result, text, case)
    for rubric in contract.rubrics:
        if graded := grade(Graded(case, contract, answer.text, fields, text, verdicts), rubric):
            result.rubrics[rubric.name] = graded.score
            if not graded.passes:
                note = f"{rubric.name}: not met: {'; '.join(graded.missed)}"
                result.miss(f"{rubric.name} rubric", note)
    for check in contract.checks:
        result.rubrics[check.name] = float(_holds(check, fields, case))
        if not result.rubrics[check.name]:
            result.miss(f"{check.name} check", f"{check.name}: returned False")
    return result


def _all_false(fault: Unreadable, answer: Answer, case: Case, contract: Contract) -> Score:
    names = [rubric.name for rubric in contract.rubrics if rubric.criteria_for(case)]
    return Score(
        # Promotion must know of a leak even in an answer that has no fields.
        forbidden=forbidden_in(answer.text, case.forbidden, contract),
        matches=dict.fromkeys(case.expected, False),
        rubrics=dict.fromkeys(names + [check.name for check in contract.checks], 0.0),
        reasons=(fault.reason,),
        notes=(fault.note,),
    )


def _compare_fields(result: Score, fields: dict[str, Any], case: Case) -> None:
    for name, expected in case.labels.items():
        given = result.answered[name] = canonical_text(fields.get(name), room=len(expected))
        is_equal = given == expected or fold_label(given) == fold_label(expected)
        result.matches[name] = is_equal
        if not is_equal:
            note = f"{name}: expected {excerpt(expected)}, got {excerpt(given)}"
            result.miss(f"wrong {name}", note)


def _score_keywords(result: Score, text: str, case: Case) -> None:
    folded = fold(text)
    result.missed = tuple([word for word in case.must_contain if fold_keyword(word) not in folded])
    wanted = len(case.must_contain)
    result.keyword_coverage = (wanted - len(result.missed)) / wanted if wanted else 1.0
    for reason, words in (MISSING_KEYWORD, result.missed), (FORBIDDEN_KEYWORD, result.forbidden):
        if words:
            result.miss(reason, f"{reason}: {'; '.join(words)}")


def _holds(check: OwnCheck, fields: dict[str, Any], case: Case) -> bool:
    try:
        verdict = check.function(
            copy.deepcopy(fields), copy.deepcopy(replace(case, expected=case.labels))
        )
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The check {check.name} raised {error!r} on {case.id}. Fix it; the answers are kept."
        ) from error
    if not isinstance(verdict, bool):
        raise InputError(
            f"The check {check.name} returned {excerpt(repr(verdict))} on {case.id}. "
            "Make it return True or False; the answers are kept."
        )
    return verdict
