"""How often "no worse" is wrong, how often it is found, and whether `check` plans well.

python -m benchmarks.margins [exact] [simulated] [better] [plans]
"""

import argparse
import bisect
import itertools
from collections import Counter
from collections.abc import Callable
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from scipy.stats import binom

from benchmarks.simulations import print_table
from promptab.decision.comparisons import compare
from promptab.decision.groups import Total
from promptab.decision.margin import ONE_SIDED, Changes, Tally
from promptab.decision.outcomes import Outcome, Outcomes
from promptab.decision.power import Disagreement, cases_for_gain, cases_for_margin

Array = NDArray[Any]
# From the true loss and the groups' sizes, each group's chance of passing as new and as old.
World = Callable[[Generator, float, Array], tuple[Array, Array]]
MARGINS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2)
SIZES = (*range(50, 100), 100, 150, 200, 300, 500, 1000, 2000)


@cache
def most_broken(cases: int, fixed: int, margin: float) -> int:
    """The most broken cases with which so many fixed ones still show "no worse". -1 if none."""

    def fails(broken: int) -> bool:
        tally = {Total(1, 1): fixed, Total(-1, 1): broken, Total(0, 1): cases - fixed - broken}
        return Changes([tally]).no_worse_p_value(margin) > ONE_SIDED

    return bisect.bisect_left(range(cases - fixed + 1), True, key=fails) - 1


def exact_chance(cases: int, margin: float, fixes: float, breaks: float) -> float:
    """The chance of "no worse" on single answers, summed over every count that can occur."""
    chances = binom.pmf(range(cases + 1), cases, fixes)
    counts = [fixed for fixed, chance in enumerate(chances) if chance > 1e-9]
    allowed = [most_broken(cases, fixed, margin) for fixed in counts]
    given = binom.cdf(allowed, [cases - fixed for fixed in counts], min(breaks / (1 - fixes), 1))
    return float(sum(chances[counts] * given))


def worst_chance(cases: int, margin: float) -> float:
    """The highest chance of a false "no worse", from no disagreement but the loss up to 100%."""
    others = (0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 1)
    fixes = [share * (1 - margin) / 2 for share in others]
    return max(exact_chance(cases, margin, each, each + margin) for each in fixes)


def steady(dice: Generator, loss: float, sizes: Array) -> tuple[Array, Array]:
    """A tenth of the cases change besides the loss, and all repeats of a case are alike."""
    draws = dice.random(len(sizes))
    return (draws < 0.05) | (draws >= 0.1 + loss), draws >= 0.05


def only_losses(dice: Generator, loss: float, sizes: Array) -> tuple[Array, Array]:
    """The variants agree, but for the rare case that is lost whole."""
    return dice.random(len(sizes)) >= loss, np.ones(len(sizes))


def flaky(dice: Generator, loss: float, sizes: Array) -> tuple[Array, Array]:
    """Each case has its own chance, of 80% on average."""
    chances = dice.beta(2, 0.5, len(sizes))
    return chances * (1 - loss / 0.8), chances


def small_gains(dice: Generator, loss: float, sizes: Array) -> tuple[Array, Array]:
    """The old variant misses one call in twenty, and the new one loses rare cases whole."""
    return dice.random(len(sizes)) >= 0.05 + loss, np.full(len(sizes), 0.95)


def large_groups_lost(dice: Generator, loss: float, sizes: Array) -> tuple[Array, Array]:
    """All of the loss is in the large groups, which hold 20 cases of every 29."""
    new, old = only_losses(dice, loss * 29 / 20, sizes)
    return new | (sizes == 1), old


LONE, UNEQUAL, FEW_LARGE = [1], list(range(1, 21)), [1] * 9 + [20]
# Each with its groups' sizes and its repeats.
WORLDS: dict[str, tuple[World, list[int], int]] = {
    "single answers": (steady, LONE, 1),
    "repeats, all alike": (steady, LONE, 3),
    "repeats, flaky": (flaky, LONE, 3),
    "repeats, small gains": (small_gains, LONE, 5),
    "whole groups": (steady, UNEQUAL, 1),
    "whole groups, only losses": (only_losses, UNEQUAL, 1),
    "loose groups": (flaky, UNEQUAL, 1),
    "groups and repeats, small gains": (small_gains, UNEQUAL, 3),
    "large groups lost": (large_groups_lost, FEW_LARGE, 1),
}


def draw(dice: Generator, world: str, cases: int, loss: float) -> tuple[Array, Array, Array]:
    """Draw groups until there are so many cases. Return each case's group, and its passes."""
    chances, choices, repeats = WORLDS[world]
    sizes = dice.choice(choices, cases)
    sizes = sizes[: np.searchsorted(sizes.cumsum(), cases) + 1]
    new, old = (dice.binomial(repeats, each.repeat(sizes)) for each in chances(dice, loss, sizes))
    return np.arange(len(sizes)).repeat(sizes), new, old


def changes(dice: Generator, world: str, cases: int, loss: float) -> Changes:
    """The same as `Changes.between` gives for `ask`, counted without an object for each case."""
    (groups, new, old), repeats = draw(dice, world, cases, loss), WORLDS[world][2]
    tallies: list[Tally] = []
    for units in [np.arange(len(groups)), groups][: 1 + (groups[-1] + 1 < len(groups))]:
        totals, sizes = np.bincount(units, new - old) / repeats, np.bincount(units)
        counts = Counter(zip(totals.tolist(), sizes.tolist(), strict=True))
        tallies.append({Total(*total): count for total, count in counts.items()})
    return Changes(tallies)


def ask(dice: Generator, world: str, cases: int, loss: float) -> list[Outcomes]:
    (groups, *sides), repeats = draw(dice, world, cases, loss), WORLDS[world][2]
    names = list(map(str, groups.tolist()))
    return [
        {str(n): Outcome(passes, repeats, group=names[n]) for n, passes in enumerate(side.tolist())}
        for side in sides
    ]


def no_worse_rate(
    world: str, cases: int, margin: float, loss: float, experiments: int, seed: int = 0
) -> float:
    dice = default_rng(seed)
    runs = (changes(dice, world, cases, loss) for _ in range(experiments))
    return fmean(run.no_worse_p_value(margin) <= ONE_SIDED for run in runs)


def false_no_worse(world: str, cases: int, margin: float, experiments: int) -> float:
    """The rate at the margin. One near 3% is measured anew, on four times the experiments."""
    rate = no_worse_rate(world, cases, margin, margin, experiments)
    if rate > 0.0275:
        return no_worse_rate(world, cases, margin, margin, 4 * experiments, seed=1)
    return rate


def false_better(world: str, cases: int, experiments: int) -> list[float]:
    """How often the one-sided test calls an equal variant better, at 2.5% and at 0.25%."""
    dice = default_rng(0)
    found = [changes(dice, world, cases, 0).better_p_value() for _ in range(experiments)]
    return [fmean(p <= level for p in found) for level in (ONE_SIDED, ONE_SIDED / 10)]


def planned_gain(world: str, gain: float, family: int, experiments: int) -> tuple[int, float]:
    """The cases planned from a large run, and how often a run of so many says "better"."""
    dice, verdicts = default_rng(0), Counter[str]()
    between = Disagreement.of(changes(dice, world, 200_000, gain))
    cases = cases_for_gain(gain, between, ONE_SIDED / family) or 0
    for _ in range(experiments):
        worse, better = ask(dice, world, cases, gain)
        pairs = [("better", "worse"), *[("worse", "worse")] * (family - 1)]
        verdicts[compare(pairs, {"better": better, "worse": worse}, reported=1)[0].verdict] += 1
    return cases, verdicts["better"] / experiments


def planned_margin(world: str, margin: float, experiments: int) -> tuple[int, float]:
    """The same for "no worse" between equal variants."""
    between = Disagreement.of(changes(default_rng(1), world, 200_000, 0))
    cases = cases_for_margin(margin, between) or 0
    return cases, no_worse_rate(world, cases, margin, 0, experiments)


def print_exact() -> None:
    spans = {"50 to 99": SIZES[:50], "100 to 500": SIZES[50:-2], "1,000 and 2,000": SIZES[-2:]}
    print_table(
        'False "no worse" on single answers (exact; the highest of 11 disagreement rates)',
        ["Cases", *[f"{margin:.0%}" for margin in MARGINS]],
        (
            [name, *[max(worst_chance(n, margin) for n in sizes) for margin in MARGINS]]
            for name, sizes in spans.items()
        ),
    )
    sizes = (100, 300, 1000, 2000)
    print_table(
        "Equal variants shown no worse (exact)",
        ["Margin", "Disagreement", *[f"{n:,} cases" for n in sizes]],
        (
            [margin, rate, *[exact_chance(n, margin, rate / 2, rate / 2) for n in sizes]]
            for margin, rate in itertools.product((0.03, 0.05), (0.02, 0.1))
        ),
    )


def print_simulated(experiments: int = 4000) -> None:
    sizes, margins = (50, 300, 2000), (0.02, 0.05, 0.1)
    print_table(
        f'False "no worse" (the highest of 3 margins), and power ({experiments:,} runs each)',
        ["World", *[f"{n:,} cases" for n in sizes], "Power at 5 points: 300 cases", "2,000"],
        (
            [world]
            + [max(false_no_worse(world, n, m, experiments) for m in margins) for n in sizes]
            + [no_worse_rate(world, n, 0.05, 0, experiments) for n in sizes[1:]]
            for world in list(WORLDS)[1:]
        ),
    )


def print_better(experiments: int = 4000) -> None:
    print_table(
        f'False "better" by the one-sided test on 2,000 cases ({experiments:,} experiments a row)',
        ["World", "At 2.5%", "At 0.25%"],
        (
            [world, *[f"{rate:.2%}" for rate in false_better(world, 2000, experiments)]]
            for world in WORLDS
        ),
    )


def print_plans(experiments: int = 400) -> None:
    rows = (
        [
            world,
            *planned_gain(world, 0.05, 1, experiments),
            *planned_gain(world, 0.1, 3, experiments),
            *planned_margin(world, 0.05, experiments),
        ]
        for world in ("single answers", "repeats, flaky", "whole groups", "loose groups")
    )
    print_table(
        f"The cases that `check` plans, and their power ({experiments:,} experiments a cell)",
        ["World", "Gain of 5", "Power", "Gain of 10, family of 3", "Power", "Margin of 5", "Power"],
        rows,
    )


def main() -> None:
    tables = {
        "exact": print_exact,
        "simulated": print_simulated,
        "better": print_better,
        "plans": print_plans,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"Of {', '.join(tables)}. By default all.")
    for name in parser.parse_args().tables or tables:
        tables[name]()


if __name__ == "__main__":
    main()
