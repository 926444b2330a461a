"""One row of a run: a variant, a case and a repeat, and what came of it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.records.request import Request
from promptab.records.score import Score
from promptab.records.variant import Variant

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(slots=True)
class Call:
    variant: Variant
    case: Case
    repeat: int
    request: Request


@dataclass(slots=True)
class Result(Call):
    answer: Answer | None
    is_cached: bool
    # None without an answer, or without a verdict that a check needs.
    score: Score | None
    # None where there is no judge, or its price or its token counts are unknown.
    judge_cost: float | None


def passed(result: Result) -> bool:
    return bool(result.score and result.score.passed)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
