"""One-sided tests of a paired difference: "no worse" than a margin, and "better".

The test is Tango's score test, extended to repeats and groups. It takes its variance from the
likeliest distribution that loses exactly the margin, which may hold losses that no case showed.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from scipy.special import ndtr

from promptab.decision.groups import Total, group_totals
from promptab.decision.outcomes import Outcomes, differences, groups_of, shares_of
from promptab.decision.statistics import ALPHA, chance_of_at_most

ONE_SIDED = ALPHA / 2

# How many cases, or groups, changed by each total. A plan's counts are fractions.
Tally = Mapping[Total, float]


class Changes(NamedTuple):
    """A variant's differences from its baseline, by case and then by any groups."""

    tallies: list[Tally]

    @classmethod
    def between(cls, ours: Outcomes, theirs: Outcomes) -> "Changes":
        """Pair the cases that both have. The groups are those of `ours`."""
        changed = differences(shares_of(ours), shares_of(theirs))
        by_case = {Total(value, 1): count for value, count in Counter(changed.values()).items()}
        by_group = Counter(group_totals(changed, groups_of(ours)))
        return cls([by_case, by_group] if by_group else [by_case])

    def no_worse_p_value(self, margin: float) -> float:
        return max(float(ndtr(-score(tally, margin))) for tally in self.tallies)

    def better_p_value(self) -> float:
        return max(self.no_worse_p_value(0), *map(sign_p_value, self.tallies))

    def largest_loss(self, level: float = ONE_SIDED) -> float:
        """Return the least margin at which "no worse" is shown. Below 0, it is a gain."""
        return least(lambda margin: self.no_worse_p_value(margin) <= level, -1, 1)


def no_worse_p_value(ours: Outcomes, theirs: Outcomes, margin: float) -> float:
    """Return the one-sided p-value of `ours` losing less than the margin to `theirs`."""
    return Changes.between(ours, theirs).no_worse_p_value(margin)


def better_p_value(ours: Outcomes, theirs: Outcomes) -> float:
    """Return the one-sided p-value of a gain: by the exact sign test, and by the mean."""
    return Changes.between(ours, theirs).better_p_value()


def least(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Find by bisection where a condition starts to hold. `high` if it never does."""
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def score(tally: Tally, margin: float) -> float:
    """Return the standard errors by which the mean exceeds a loss of the margin, or -inf."""
    excesses = [(value + margin * cases, count) for (value, cases), count in tally.items() if count]
    lead = math.fsum(excess * count for excess, count in excesses)
    if lead <= 1e-9:
        return -math.inf
    worst = max((1 - margin) * size_at_risk(tally, lead), *(-excess for excess, _ in excesses))

    def weighted(tilt: float, power: int) -> float:
        return sum(count * excess**power / (1 + tilt * excess) for excess, count in excesses)

    # Empirical likelihood: tilt the weights towards the losses until the lead is gone. What lead
    # is left at the steepest tilt is made up by unseen losses of the worst size.
    tilt = least(lambda tilt: weighted(tilt, 1) <= 0, 0, (1 - 1e-9) / worst)
    variance = weighted(tilt, 2) + max(weighted(tilt, 1), 0) * worst
    return (lead - _continuity(tally) * worst) / math.sqrt(variance)


def cases_in(tally: Tally) -> float:
    return sum(cases * count for (_, cases), count in tally.items())


def size_at_risk(tally: Tally, lead: float) -> float:
    """Return the size of the groups whose loss could most easily go unseen and cancel the lead.

    Those are the largest, as far down as it takes for them to hold that many cases to spare.
    It is never less than the size of the average case's group.
    """
    typical = sum(cases**2 * count for (_, cases), count in tally.items()) / cases_in(tally)
    largest = max(cases for _, cases in tally)

    def is_too_few(size: float) -> bool:
        return sum(max(cases - size, 0) * count for (_, cases), count in tally.items()) < lead

    return least(is_too_few, typical, largest) if largest > typical else typical


def _continuity(tally: Tally) -> float:
    """Return the continuity correction: 0 until 80% are fixed or broken whole, and 1 at 100%.

    With no ties the lead moves in steps of two, and the plain test is wrong up to 3.4% of the time.
    """
    whole = sum(count for (value, cases), count in tally.items() if abs(value) == cases)
    return max(0, 5 * whole / sum(tally.values()) - 4)


def sign_p_value(tally: Tally) -> float:
    losses = sum(count for (value, _), count in tally.items() if value < 0)
    return chance_of_at_most(losses, sum(count for (value, _), count in tally.items() if value))
