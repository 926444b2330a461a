"""One row of a run: a variant, a case and a repeat, with what came of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.records.request import Request
from promptab.records.score import Score
from promptab.records.variant import Variant


@dataclass(slots=True)
class Call:
    variant: Variant
    case: Case
    repeat: int
    request: Request
    answer: Answer | None = None
    is_cached: bool = False
    # None where there is no judge, or its price or its token counts are unknown.
    judge_cost: float | None = None
    score: Score | None = None


def grouped(calls: Iterable[Call], key: Callable[[Call], str]) -> dict[str, list[Call]]:
    groups = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return groups
