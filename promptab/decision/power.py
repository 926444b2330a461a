"""How many cases it takes to show a gain or a margin, four times in five."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy.special import ndtri

from promptab.decision.groups import Total
from promptab.decision.margin import (
    ONE_SIDED,
    Changes,
    cases_in,
    least,
    sign_p_value,
    size_at_risk,
)

POWER = 0.8
MOST_CASES = 10_000_000
# The lead at which unequal groups are sized. A plan hardly depends on it.
USUAL_LEAD = 0.03


class Disagreement(NamedTuple):
    """How two variants differ. For single answers to lone cases, `rate` says it all."""

    # The share of cases, or of groups, that are fixed or broken.
    rate: float
    # By how much such a one's pass rate changes.
    step: float = 1.0
    group_size: float = 1.0
    # What share of the evidence a count of gains and losses keeps, where they differ in size.
    efficiency: float = 1.0

    @classmethod
    def of(cls, changes: Changes) -> "Disagreement":
        """Describe measured changes as equal steps in equal groups, with the same variance."""
        tally = changes.tallies[-1]
        size = size_at_risk(tally, USUAL_LEAD * cases_in(tally))
        moved = [(abs(value), cases, count) for (value, cases), count in tally.items() if value]
        if not moved:
            return cls(0, group_size=size)
        squares = sum(count * value**2 for value, _, count in moved)
        step = squares / sum(count * value for value, _, count in moved)
        size = max(size, step)
        variance = squares / size / cases_in(tally)
        step = max(step / size, math.sqrt(variance))
        flips, total, squared = (
            sum(count * (value / cases) ** power for value, cases, count in moved)
            for power in (0, 1, 2)
        )
        return cls(variance / step**2, step, size, total**2 / (flips * squared))


# For a project that has no run to measure it on.
ASSUMED = Disagreement(0.15)


def cases_for_gain(gain: float, between: Disagreement, level: float = ONE_SIDED) -> int | None:
    """Return the cases that show a true gain at a one-sided level. None past `MOST_CASES`."""
    return _fewest(lambda cases: _shows_gain(cases, gain, between, level))


def gain_for_cases(cases: int, between: Disagreement, level: float = ONE_SIDED) -> float | None:
    """Return the least true gain that so many cases show. None if they can show none."""
    gain = least(lambda gain: _shows_gain(cases, gain, between, level), 0, 1)
    return gain if gain < 1 else None


def cases_for_margin(
    margin: float, between: Disagreement, level: float = ONE_SIDED, difference: float = 0
) -> int | None:
    """Return the cases that show "no worse" at this true difference. None past `MOST_CASES`."""
    return _fewest(
        lambda cases: _unlucky(cases, difference, between).no_worse_p_value(margin) <= level
    )


def _shows_gain(cases: float, gain: float, between: Disagreement, level: float) -> bool:
    (counted,) = _unlucky(cases * between.efficiency, gain, between).tallies
    return max(sign_p_value(counted), _unlucky(cases, gain, between).no_worse_p_value(0)) <= level


def _unlucky(cases: float, difference: float, between: Disagreement) -> Changes:
    """Return the changes of a run that is only as lucky as four runs in five are."""
    units, step = cases / between.group_size, max(between.step, abs(difference))
    mean = difference / step
    # Variants cannot differ by more than they disagree.
    rate = min(max(between.rate, abs(mean)), 1)
    lead = units * mean - float(ndtri(POWER)) * math.sqrt(units * (rate - mean**2))
    # Where nearly all changes go one way, bad luck also changes how many there are.
    flips = units * rate + (lead - units * mean) * mean * (1 - rate) / (rate - mean**2 or 1)
    flips = max(flips, abs(lead))
    tally = {
        Total(0, 1): max(units - flips, 0),
        Total(step, 1): (flips + lead) / 2,
        Total(-step, 1): (flips - lead) / 2,
    }
    return Changes([tally])


def _fewest(is_enough: Callable[[float], bool]) -> int | None:
    return math.ceil(least(is_enough, 1, MOST_CASES)) if is_enough(MOST_CASES) else None
