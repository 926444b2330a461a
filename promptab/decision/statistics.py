"""Intervals and tests. A case's value is its share of passes.

Where cases form groups, `groups` holds each group's total, and a figure is the more cautious of
that by group and that by case.
"""

import math
from collections.abc import Collection, Sequence

from scipy.special import betainc, betaincinv, ndtri

from promptab.decision.groups import Total

ALPHA = 0.05

Interval = tuple[float, float]


def rate_interval(passed: float, cases: int, groups: Sequence[Total] = ()) -> Interval:
    """Clopper-Pearson. Shares between 0 and 1 vary less than coin flips, so it covers them too.

    With groups, it is on as many independent cases as would make the rate vary as much.
    """
    failed = cases - passed
    if groups:
        rate, variance, padded_cases = _padded_mean(groups, lowest=0)
        worth = min(1, rate * (1 - rate) / padded_cases / variance)
        passed, failed = passed * worth, failed * worth
    low = betaincinv(passed, failed + 1, ALPHA / 2) if passed > 0 else 0
    high = betaincinv(passed + 1, failed, 1 - ALPHA / 2) if failed > 0 else 1
    return float(low), float(high)


def difference_interval(differences: Sequence[float], groups: Sequence[Total] = ()) -> Interval:
    """Bonett-Price: a normal interval, after adding one fixed and one broken case, or group."""
    mean, margin = math.fsum(differences) / (len(differences) + 2), _margin(differences, ALPHA)
    low, high = mean - margin, mean + margin
    if groups:
        mean, variance, _ = _padded_mean(groups, lowest=-1)
        margin = _normal_margin(variance, ALPHA)
        low, high = min(low, mean - margin), max(high, mean + margin)
    return max(-1.0, low), min(1.0, high)


def least_convincing_mean(
    differences: Sequence[float], alpha: float, groups: Sequence[Total] = ()
) -> float:
    """How far from 0 the mean must be, for a test that counts gains and losses to stand.

    With repeats or groups, many small gains can outnumber a few large losses between equal
    variants, so the interval at the test's own level must leave out 0 too. Whole cases that are
    each alone need no such check.
    """
    least = 0.0
    if groups or any(difference % 1 for difference in differences):
        least = _margin(differences, alpha) * (len(differences) + 2) / len(differences)
    if groups:
        _, variance, padded_cases = _padded_mean(groups, lowest=-1)
        least = max(least, _normal_margin(variance, alpha) * padded_cases / len(differences))
    return least


def gains_and_losses(
    differences: Collection[float], groups: Sequence[Total] = ()
) -> list[tuple[int, int]]:
    """Count the cases that rose and fell, and then any groups. A test must hold for each."""
    units = [differences, [group.value for group in groups]] if groups else [differences]
    return [(sum(d > 0 for d in each), sum(d < 0 for d in each)) for each in units]


def _padded_mean(groups: Sequence[Total], lowest: float) -> tuple[float, float, float]:
    """Return the mean per case, its cluster-robust variance, and the cases, with two groups added.

    One has every case at 1 and one at `lowest`, since a sample can miss the rare group that
    goes one way as a whole. Each is the size of the average case's group.
    """
    cases = sum(size for _, size in groups)
    added = sum(size * size for _, size in groups) / cases
    padded = [*groups, (added, added), (lowest * added, added)]
    padded_cases = cases + 2 * added
    mean = math.fsum(value for value, _ in padded) / padded_cases
    squares = math.fsum((value - mean * size) ** 2 for value, size in padded)
    return mean, squares / padded_cases**2, padded_cases


def _margin(differences: Sequence[float], alpha: float) -> float:
    cases = len(differences) + 2
    mean = math.fsum(differences) / cases
    variance = (math.fsum(d * d for d in differences) + 2) / cases - mean**2
    return _normal_margin(variance / cases, alpha)


def _normal_margin(variance: float, alpha: float) -> float:
    return float(ndtri(1 - alpha / 2)) * math.sqrt(variance)


def chance_of_at_most(successes: float, flips: float) -> float:
    return float(betainc(flips - successes, successes + 1, 0.5)) if successes < flips else 1.0


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value."""
    if abs(fixed - broken) <= 1:
        return 1.0
    return 2 * chance_of_at_most(min(fixed, broken), fixed + broken)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - place) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def smallest_detectable(disagreements: int, cases: int, family: int) -> float | None:
    """The least difference in pass rate that would be significant, at this much disagreement.

    None if not even fixing every case would be.
    """
    for flips in range(max(1, disagreements), cases + 1):
        for broken in range(flips // 2, -1, -1):
            if mcnemar(flips - broken, broken) * family <= ALPHA:
                return (flips - 2 * broken) / cases
    return None
