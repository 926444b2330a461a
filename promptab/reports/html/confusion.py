"""For each field and variant, which label was answered where which was expected."""

from collections import Counter, defaultdict
from functools import cache
from typing import Any

from promptab.reports.html.cases import case_places
from promptab.store.runs import Run
from promptab.text import displayable, excerpt, fold_label

MOST_UNEXPECTED_LABELS = 8
OTHER, NO_ANSWER = "(another label)", "(no valid answer)"


def confusions(run: Run) -> list[dict[str, Any]]:
    """An incomplete run has none, as it has no other figure."""
    if not run.ranking:
        return []
    places = case_places(run)
    found = [_confusion(run, name, places) for name in run.summary.fields]
    return [field for field in found if field["expected"]]


def _confusion(run: Run, name: str, places: dict[str, int]) -> dict[str, Any]:
    """A cell is (row, column, the place of each answer's case). Rows lead the columns."""
    spellings: dict[str, str] = {}
    spelled = cache(lambda label: spellings.setdefault(fold_label(label), label))
    rows = run.rows("results", "variant_id", "case_id", f"expected_{name}", f"answer_{name}")
    answers: dict[tuple[str, str, str | None], list[int]] = defaultdict(list)
    for variant, case, wanted, given in map(dict.values, rows):
        if wanted is not None:
            answers[variant, spelled(wanted), given and spelled(given)].append(places[case])

    expected = sorted({wanted for _, wanted, _ in answers}, key=fold_label)
    columns: dict[str | None, int] = {label: place for place, label in enumerate(expected)}
    unexpected: Counter[str] = Counter()
    for (_, _, given), cases in answers.items():
        if given is not None and given not in columns:
            unexpected[given] += len(cases)
    labels = expected + [label for label, _ in unexpected.most_common(MOST_UNEXPECTED_LABELS)]
    columns = {label: place for place, label in enumerate(labels)}
    if any(given is None for _, _, given in answers):
        columns[None] = len(labels)
        labels.append(NO_ANSWER)
    if len(unexpected) > MOST_UNEXPECTED_LABELS:
        labels.append(OTHER)

    cells: dict[str, dict[tuple[int, int], list[int]]] = defaultdict(lambda: defaultdict(list))
    for (variant, wanted, given), cases in answers.items():
        cells[variant][columns[wanted], columns.get(given, len(labels) - 1)] += cases
    return {
        "name": displayable(name),
        "expected": len(expected),
        "labels": [displayable(excerpt(label, 60)) or "(empty)" for label in labels],
        "cells": [[(*at, cases) for at, cases in cells[s.id].items()] for s in run.ranking],
    }
