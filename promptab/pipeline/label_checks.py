"""What `check` says of the expected values: those out of reach, and the commonest."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from promptab.inputs.cases.columns import expected_column
from promptab.inputs.contract.dates import possible_days
from promptab.inputs.contract.expected_values import ANY_OF, label_of
from promptab.inputs.contract.shapes import Shape
from promptab.inputs.contract.text_values import read_number
from promptab.inputs.experiment import Experiment
from promptab.records.case import Case
from promptab.text import counted, excerpt, fold, listing, percent

# A longer expected text is an answer in words, and no label.
MOST_WORDS_IN_LABEL = 5


def label_warnings(experiment: Experiment) -> Iterator[str]:
    prompts = fold("\n".join(variant.text for variant in experiment.lineup.variants))
    for name in experiment.scored_fields:
        shape, cases = experiment.contract.fields[name], _cases_with(experiment, name)
        answers = [_right_answers(case, name, shape) for case in cases]
        barred = {a for a in set().union(*answers) if not experiment.contract.allows(name, a)}
        if barred:
            named = listing(sorted(map(excerpt, barred)))
            yield f"The schema does not allow these expected values of {name}: {named}."
        allowed = [c for c, own in zip(cases, answers, strict=True) if barred.isdisjoint(own)]
        if missing := _unmentioned(prompts, allowed, name, shape):
            yield f"No prompt mentions these expected values of {name}: {listing(missing)}."


def label_facts(experiment: Experiment) -> Iterator[str]:
    for name in experiment.scored_fields:
        shape, cases = experiment.contract.fields[name], _cases_with(experiment, name)
        counts = Counter(a for case in cases for a in _right_answers(case, name, shape))
        label, count = counts.most_common(1)[0]
        # An answer that is right only once is no baseline.
        if count > 1:
            share = "at least " * _gives_more_credit(shape) + percent(count / len(cases))
            shown = _shown(label, cases, name, shape)
            yield f"Always answering {name} {shown} would score {share} on that field."
        if blank := len(experiment.dataset.cases) - len(cases):
            column = expected_column(name)
            yield f"{column} is blank in {counted(blank, 'case')}, and not scored there."


def _cases_with(experiment: Experiment, field: str) -> list[Case]:
    return [case for case in experiment.dataset.cases if field in case.labels]


def _choices(value: Any) -> list[Any]:
    return list(value[ANY_OF]) if isinstance(value, dict) and value.keys() == {ANY_OF} else [value]


def _right_answers(case: Case, field: str, shape: Shape) -> list[str]:
    choices = _choices(case.expected[field])
    if len(choices) == 1:
        return [case.labels[field]]
    return list(dict.fromkeys(label_of(c, shape) for c in choices if c is not None)) or ["null"]


def _shown(label: str, cases: list[Case], field: str, shape: Shape) -> str:
    """Show a list or an object as a case gives it, since its label quotes a null within it."""
    values = (value for case in cases for value in _choices(case.expected[field]))
    nested = (v for v in values if isinstance(v, list | dict) and label_of(v, shape) == label)
    if (value := next(nested, None)) is not None:
        return excerpt(json.dumps(value, ensure_ascii=False, default=str))
    return excerpt(label) if label.startswith(("[", "{")) else f'"{excerpt(label)}"'


def _gives_more_credit(shape: Shape) -> bool:
    """Whether an answer that differs from the expected value can still get credit."""
    is_graded = shape.kind in ("words", "meaning") or shape.takes_list or shape.properties
    return bool(is_graded or shape.rule.tolerance or shape.rule.relative_tolerance)


def _unmentioned(prompts: str, cases: list[Case], field: str, shape: Shape) -> list[str]:
    """Return the labels that the model is never told of. One of several right ones is enough."""
    item = shape.items or shape
    if item.kind not in ("label", "label_or_number", "exact"):
        return []
    cases_by_label: dict[tuple[str, ...], list[Case]] = {}
    for case in cases:
        value = case.expected[field]
        for part in value if isinstance(value, list) else [value]:
            choices = [c for c in _choices(part) if item.labels or isinstance(c, str)]
            texts = tuple(label_of(choice, item) for choice in choices if choice is not None)
            # An option's letter comes with each case's options.
            if texts and not re.fullmatch("[A-J]", texts[0]):
                cases_by_label.setdefault(texts, []).append(case)
    if not item.labels:
        # Free values, such as a name or an amount, are not a prompt's to list.
        uses = sum(map(len, cases_by_label.values()))
        if len(cases_by_label) > min(uses / 2, max(20, 2 * math.sqrt(uses))):
            return []
        cases_by_label = {t: c for t, c in cases_by_label.items() if not _is_free(t[0], c)}
    missing = (texts for texts in cases_by_label if not any(_mentions(prompts, t) for t in texts))
    return list({fold(texts[0]): excerpt(texts[0]) for texts in missing}.values())


def _is_free(label: str, cases: list[Case]) -> bool:
    """Whether a text is a number, a date or a sentence, or is to be found in its cases."""
    if len(label.split()) > MOST_WORDS_IN_LABEL or read_number(label):
        return True
    if re.search(r"\d{4}", label) and possible_days(label):
        return True
    return all(_mentions(fold(" ".join(map(str, case.values.values()))), label) for case in cases)


def _mentions(text: str, label: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(fold(label))}(?!\w)", text))
