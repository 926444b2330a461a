"""For each field and side, which label was answered where which was expected."""

from collections import Counter, defaultdict
from functools import lru_cache

from promptab.decision.standings import FEW_LABELS, MOST_LABELS_SLICED
from promptab.reports.html.sides import Row, Sides
from promptab.reports.wording import readable_label
from promptab.text import displayable, excerpt, fold_label

MOST_UNEXPECTED_LABELS, LONGEST_LABEL = 8, 200
OTHER, NO_ANSWER = "(another answer)", "(no valid answer)"


def confusions(sides: Sides) -> list[Row]:
    """An incomplete run has none, as it has no other figure."""
    run = sides.run
    fields = run.summary.fields if run.ranking else []
    return [_confusion(sides, name) for name in fields if _has_labels(sides, name)]


def _has_labels(sides: Sides, name: str) -> bool:
    """Whether a field's values repeat, or are names such as `card_arrival`.

    Amounts and free text are mostly unique, and their matrix would be noise.
    """
    values = (row[f"expected_{name}"] for row in sides.run.rows("cases", f"expected_{name}"))
    labels = Counter(fold_label(_shown(value)) for value in values if value is not None)
    if len(labels) <= MOST_LABELS_SLICED and all(map(str.isidentifier, labels)):
        return bool(labels)
    return len(labels) < labels.total() and len(labels) <= max(FEW_LABELS, labels.total() // 2)


def _confusion(sides: Sides, name: str) -> Row:
    """A cell is (row, column, answers, the places of their cases). Rows lead the columns."""
    answers = _answers(sides, name)
    expected = sorted({wanted for _, wanted, _ in answers}, key=fold_label)
    known = {*expected, NO_ANSWER, OTHER}
    unexpected: Counter[str] = Counter()
    for (_, _, given), cases in answers.items():
        unexpected[given] += len(cases)
    frequent = [label for label, _ in unexpected.most_common() if label not in known]
    labels = expected + frequent[:MOST_UNEXPECTED_LABELS] + [NO_ANSWER] * (NO_ANSWER in unexpected)
    labels += [OTHER] * (not unexpected.keys() <= set(labels))
    places = {label: place for place, label in enumerate(labels)}

    cells: list[dict[tuple[int, int], list[int]]] = [defaultdict(list) for _ in sides.all]
    for (side, wanted, given), cases in answers.items():
        cells[side][places[wanted], places.get(given, len(labels) - 1)] += cases
    return {
        "name": displayable(name),
        "expected": len(expected),
        "labels": labels,
        "cells": [
            [(*at, len(cases), sorted(set(cases))) for at, cases in its_cells.items()]
            for its_cells in cells
        ],
    }


def _answers(sides: Sides, name: str) -> dict[tuple[int, str, str], list[int]]:
    """The case of each answer, by side, expected label and answered label."""
    spellings: dict[str, str] = {}

    @lru_cache(maxsize=1024)
    def spelled(value: str) -> str:
        label = _shown(value)
        return spellings.setdefault(fold_label(label), label)

    answers = defaultdict(list)
    columns = [f"{kind}_{name}" for kind in ("expected", "answer", "correct")]
    for case, side, row in sides.rows(*columns):
        wanted, given, is_correct = map(row.get, columns)
        if wanted is None:
            continue
        wanted = spelled(wanted)
        # The stored score decides what is on the diagonal, and not how the two are spelled.
        if is_correct:
            given = wanted
        elif given is None:
            given = NO_ANSWER
        elif (given := spelled(given)) == wanted:
            given = OTHER
        answers[side, wanted, given].append(case)
    return answers


def _shown(value: str) -> str:
    return displayable(excerpt(readable_label(value), LONGEST_LABEL)) or "(empty)"
