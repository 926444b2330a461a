"""A pass rate corrected by people's marks on a random sample of the answers."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from promptab.decision.statistics import Interval, rate_interval


class Sampled(NamedTuple):
    """Whether a sampled answer passes: by the judge, and with its blank marks as no and as yes."""

    judged: bool
    at_worst: bool
    at_best: bool


class Answers(NamedTuple):
    """All of a variant's answers, and those of them that were put to the judge."""

    total: int
    passes: int
    judged: int
    judged_passes: int
    # How many independent cases they are worth.
    independent: int


def corrected_rate(answers: Answers, sample: Sequence[Sampled]) -> tuple[float, Interval]:
    """PPI++, which for a yes or no is people's rate among the judge's passes and among its fails.

    The interval joins the exact intervals of those two rates and that of the choice of cases. So
    it keeps a width when all marks agree, and is the usual one when every answer is marked.
    """
    sizes = {True: answers.judged_passes, False: answers.judged - answers.judged_passes}
    by_verdict = {verdict: [s for s in sample if s.judged == verdict] for verdict in sizes}
    exact = answers.passes - answers.judged_passes

    def rate(shares: dict[bool, float]) -> float:
        return (exact + sum(sizes[v] * shares[v] for v in sizes)) / answers.total

    def bound(end: int) -> float:
        marks = {v: [(s.at_worst, s.at_best)[end] for s in by_verdict[v]] for v in sizes}
        shares = {v: fmean(marks[v] or [v]) for v in sizes}
        centre, cases = rate(shares), answers.independent
        errors = [rate_interval(centre * cases, cases)[end] - centre]
        for verdict, size in sizes.items():
            error = rate_interval(sum(marks[verdict]), len(marks[verdict]))[end] - shares[verdict]
            errors.append(error * math.sqrt(size * (size - len(marks[verdict]))) / answers.total)
        return centre + math.hypot(*errors) * (1 if end else -1)

    known = {v: [s.at_best for s in by_verdict[v] if s.at_best == s.at_worst] for v in sizes}
    estimate = rate({v: fmean(known[v] or [v]) for v in sizes})
    return estimate, (max(0.0, bound(0)), min(1.0, bound(1)))
