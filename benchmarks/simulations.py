"""Seeded simulations of promptab's own decision code, printed as Markdown tables.

python -m benchmarks.simulations [OUTCOMES.csv]

The CSV holds real results to race on: a row per case, and a column of 0 and 1 per variant.
"""

import argparse
import csv
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from promptab.decision.comparisons import compare, compare_ranking
from promptab.decision.drift import NIGHTS_IN_A_MONTH, Night, find_drift
from promptab.decision.groups import Groups, group_totals, members
from promptab.decision.outcomes import Outcome, Outcomes, groups_of, pass_rate, shares_of
from promptab.decision.racing import GROUPS_PER_LOOK, Race
from promptab.decision.statistics import difference_interval, rate_interval
from promptab.decision.summary import Standing

# Each case's chance of passing.
Chances = list[float]
# Each variant's result on each case.
Results = Mapping[str, Sequence[float]]
World = Callable[[Random, int, int], list[Chances]]

NIGHTLY_PROMPTS = 3
# All that a comparison reads of a standing, besides its id.
WHOLE_VARIANT: dict[str, Any] = {"role": "variant", "partial": False}


def alike(dice: Random, variants: int, cases: int) -> list[Chances]:
    """Cases differ in difficulty, and every variant finds them equally hard."""
    return [[dice.betavariate(2, 0.5) for _ in range(cases)]] * variants


def one_flaky(dice: Random, variants: int, cases: int) -> list[Chances]:
    """All pass 80%: the first misses a fifth of its calls, the others a fifth of the cases."""
    steady = [[float(dice.random() < 0.8) for _ in range(cases)] for _ in range(variants - 1)]
    return [[0.8] * cases, *steady]


def passes(dice: Random, chance: float, repeats: int) -> int:
    return sum([dice.random() < chance for _ in range(repeats)])


def ask(dice: Random, chances: Chances, repeats: int) -> Outcomes:
    return {str(n): Outcome(passes(dice, c, repeats), repeats) for n, c in enumerate(chances)}


def false_better(
    world: World, variants: int, repeats: int, has_champion: bool, experiments: int
) -> float:
    """The share of experiments on 100 cases that call one of several equal variants better."""
    dice, wrong = Random(0), 0
    for _ in range(experiments):
        all_chances = enumerate(world(dice, variants, 100))
        outcomes = {f"v{n}": ask(dice, chances, repeats) for n, chances in all_chances}
        order = sorted(outcomes, key=lambda name: -pass_rate(outcomes[name].values()))
        ranking = [Standing.model_construct(id=name, **WHOLE_VARIANT) for name in order]
        comparisons = compare_ranking(ranking, outcomes, "v0" if has_champion else None)
        wrong += any(comparison.verdict == "better" for comparison in comparisons)
    return wrong / experiments


def coverage(cases: int, repeats: int, rate: float, experiments: int) -> tuple[float, float]:
    """How often the intervals hold the true rate, and its true lead over a tenth less skill."""
    dice, rates, leads = Random(0), 0, 0
    for _ in range(experiments):
        chances = [dice.betavariate(rate, 1 - rate) for _ in range(cases)]
        ours = [passes(dice, chance, repeats) for chance in chances]
        theirs = [passes(dice, 0.9 * chance, repeats) for chance in chances]
        low, high = rate_interval(sum(ours) / repeats, cases)
        rates += low <= rate <= high
        changes = [(a - b) / repeats for a, b in zip(ours, theirs, strict=True)]
        low, high = difference_interval(changes)
        leads += low <= 0.1 * rate <= high
    return rates / experiments, leads / experiments


def nightly_chances(dice: Random, flaky: float) -> Chances:
    """Of 300 cases, some are coin flips, and 80% of the others always pass."""
    return [0.5 if dice.random() < flaky else float(dice.random() < 0.8) for _ in range(300)]


def night(dice: Random, chances: Chances) -> Night:
    shares = {f"hash {n}": float(dice.random() < chance) for n, chance in enumerate(chances)}
    return Night(run_id="", model="", shares=shares)


def alarms(dice: Random, before: Chances, since: Chances, nights: int) -> bool:
    baseline = night(dice, before)
    drifts = (find_drift("", night(dice, since), baseline, NIGHTLY_PROMPTS) for _ in range(nights))
    return any(drift.dropped for drift in drifts)


def false_alarms(flaky: float, months: int) -> float:
    """The share of months with an alarm, although nothing changes."""
    dice, loud = Random(0), 0
    for _ in range(months):
        prompts = [nightly_chances(dice, flaky) for _ in range(NIGHTLY_PROMPTS)]
        loud += any(alarms(dice, chances, chances, NIGHTS_IN_A_MONTH) for chances in prompts)
    return loud / months


def drift_power(flaky: float, forgotten: float, nights: int) -> float:
    """The share of first nights with an alarm for one prompt, once the model fails more cases."""
    dice, caught = Random(0), 0
    for _ in range(nights):
        before = nightly_chances(dice, flaky)
        since = [0.0 if dice.random() < forgotten else chance for chance in before]
        caught += alarms(dice, before, since, nights=1)
    return caught / nights


def spread_variants(dice: Random) -> Results:
    """8 variants from 0.55 to 0.90 on 2,000 cases. 85% of a case's difficulty is common to all."""
    common = [dice.random() for _ in range(2000)]
    return {
        f"{skill}%": [(dice.random() if dice.random() < 0.15 else d) < skill / 100 for d in common]
        for skill in range(55, 91, 5)
    }


def close_variants(dice: Random) -> Results:
    """8 unrelated variants of 0.70 on 500 cases, where the winner leads by luck alone."""
    return {str(n): [dice.random() < 0.7 for _ in range(500)] for n in range(8)}


def sampled_from(path: Path, cases: int) -> Callable[[Random], Results]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    names = [name for name in (rows or [{}])[0] if all(row[name] in ("0", "1") for row in rows)]
    if len(names) < 2:
        raise SystemExit(f"{path}: needs two or more columns of 0 and 1, one for each variant.")

    def draw(dice: Random) -> Results:
        chosen = dice.sample(rows, min(cases, len(rows)))
        return {name: [int(row[name]) for row in chosen] for name in names}

    return draw


def race(results: Results, groups: Groups) -> tuple[int, list[str]]:
    """The calls that a race makes on cases in random order, and the variants that finish it."""
    cases = len(next(iter(results.values())))
    contest, calls = Race(list(results), cases, protected=()), 0
    order = members(map(str, range(cases)), groups)
    for start in range(0, len(order), GROUPS_PER_LOOK):
        seen = order[start : start + GROUPS_PER_LOOK]
        calls += sum(map(len, seen)) * len(contest.running)
        shares = {
            name: [fmean([results[name][int(case)] for case in group]) for group in seen]
            for name in contest.running
        }
        contest.look(shares, [*map(len, seen)])
    return calls, contest.running


def racing(draw: Callable[[Random], Results], seeds: int) -> tuple[float, float]:
    """How many times fewer calls are made, and how often the full run's winner finishes."""
    full, made, kept = 0, 0, []
    for seed in range(seeds):
        results = draw(Random(seed))
        calls, finishers = race(results, {})
        full, made = full + sum(map(len, results.values())), made + calls
        kept.append(max(results, key=lambda name: sum(results[name])) in finishers)
    return full / made, fmean(kept)


# Draws a group's size, and its cases' chance of passing under each of two variants.
GroupWorld = Callable[[Random], tuple[int, float, float]]


def whole_groups(dice: Random) -> tuple[int, float, float]:
    """Each variant passes or fails a group as a whole."""
    return dice.randint(1, 20), dice.random() < 0.8, dice.random() < 0.8


def loose_groups(dice: Random) -> tuple[int, float, float]:
    """Each variant finds some groups harder than others."""
    return dice.randint(1, 20), dice.betavariate(2, 0.5), dice.betavariate(2, 0.5)


def few_large_groups(dice: Random) -> tuple[int, float, float]:
    """Nine groups in ten are one case, and the others are 20 that pass or fail as a whole."""
    return 20 if dice.random() < 0.1 else 1, dice.random() < 0.8, dice.random() < 0.8


def rare_losses(dice: Random) -> tuple[int, float, float]:
    """The first gains a little in most groups, and loses a few as a whole."""
    return dice.randint(1, 20), dice.random() < 0.8, 0.8


# In each, both variants pass 80% of all cases.
GROUP_WORLDS: dict[str, GroupWorld] = {
    "whole groups": whole_groups,
    "loose groups": loose_groups,
    "a few large groups": few_large_groups,
    "rare losses": rare_losses,
}


def ask_groups(dice: Random, world: GroupWorld, groups: int, repeats: int) -> dict[str, Outcomes]:
    outcomes: dict[str, Outcomes] = {"new": {}, "old": {}}
    for group in range(groups):
        size, *chances = world(dice)
        for by_case, chance in zip(outcomes.values(), chances, strict=True):
            for n in range(size):
                passed = passes(dice, chance, repeats)
                by_case[f"{group}.{n}"] = Outcome(passed, repeats, group=f"{group}.0")
    return outcomes


class GroupFigures(NamedTuple):
    false_better: float
    false_better_by_case: float
    rate_coverage: float
    difference_coverage: float


def with_groups(world: GroupWorld, groups: int, repeats: int, experiments: int) -> GroupFigures:
    """How often either of two equal variants is called better, and the intervals hold the truth."""
    dice, rows = Random(0), []
    for _ in range(experiments):
        outcomes = ask_groups(dice, world, groups, repeats)
        (found,) = compare([("new", "old")], outcomes)
        shares = shares_of(outcomes["new"])
        totals = group_totals(shares, groups_of(outcomes["new"]))
        low, high = rate_interval(sum(shares.values()), len(shares), totals)
        for outcome in outcomes["new"].values():
            outcome.group = None
        (by_case,) = compare([("new", "old")], outcomes)
        assert found.interval
        wrong = [each.verdict != "inconclusive" for each in (found, by_case)]
        rows.append([*wrong, low <= 0.8 <= high, found.interval[0] <= 0 <= found.interval[1]])
    return GroupFigures(*map(fmean, zip(*rows, strict=True)))


def racing_groups(skills: Sequence[float], seeds: int) -> tuple[float, float]:
    """As `racing`, on 200 groups of 1 to 20 cases that each variant passes or fails as a whole."""
    full, made, kept = 0, 0, []
    for dice in map(Random, range(seeds)):
        cases = [group for group in range(200) for _ in range(dice.randint(1, 20))]
        dice.shuffle(cases)
        passed = {str(n): [dice.random() < s for _ in range(200)] for n, s in enumerate(skills)}
        results = {name: [by_group[g] for g in cases] for name, by_group in passed.items()}
        calls, finishers = race(results, {str(n): f"g{g}" for n, g in enumerate(cases)})
        full, made = full + len(cases) * len(skills), made + calls
        kept.append(max(results, key=lambda name: sum(results[name])) in finishers)
    return full / made, fmean(kept)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = [f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)


def print_verdicts(experiments: int = 2000) -> None:
    worlds = [("alike", alike, 1), ("alike", alike, 3), ("one flaky", one_flaky, 3)]
    print_table(
        f'False "better" among equal variants ({experiments:,} experiments a cell)',
        ["Variants are", "Repeats", "Champion", "2 variants", "5", "10"],
        (
            [name, repeats, "yes" if has_champion else "no"]
            + [false_better(world, n, repeats, has_champion, experiments) for n in (2, 5, 10)]
            for name, world, repeats in worlds
            for has_champion in (False, True)
        ),
    )


def print_coverage(experiments: int = 4000) -> None:
    rows = []
    for cases, repeats in itertools.product((5, 30, 100, 500), (1, 3)):
        found = [coverage(cases, repeats, rate, experiments) for rate in (0.5, 0.8, 0.95)]
        rows.append([cases, repeats, *map(min, zip(*found, strict=True))])
    print_table(
        f"Coverage of the 95% intervals (the lowest of 3 pass rates, {experiments:,} runs each)",
        ["Cases", "Repeats", "Pass rate", "Difference"],
        rows,
    )


def print_groups(experiments: int = 1000) -> None:
    print_table(
        f"Two equal variants on grouped cases ({experiments:,} experiments a row)",
        ["World", "Groups", "Repeats", 'False "better"', "If ungrouped", "Pass rate", "Difference"],
        (
            [name, groups, repeats, *with_groups(world, groups, repeats, experiments)]
            for name, world in GROUP_WORLDS.items()
            for groups, repeats in [(10, 1), (30, 1), (30, 3), (100, 1)]
        ),
    )


def print_drift(months: int = 1000) -> None:
    print_table(
        f"Nightly drift on 300 cases and 3 prompts ({months:,} months or nights a cell)",
        ["Flaky cases", "Quiet months that alarm", "5% forgotten: caught", "10%", "15%"],
        (
            [flaky, false_alarms(flaky, months)]
            + [drift_power(flaky, forgotten, months) for forgotten in (0.05, 0.1, 0.15)]
            for flaky in (0.1, 0.3)
        ),
    )


def print_racing(real: Path | None, seeds: int = 200) -> None:
    workloads: dict[str, Callable[[Random], Results]] = {
        "8 variants from 0.55 to 0.90, 2,000 cases": spread_variants,
        "8 variants of 0.70, 500 cases": close_variants,
    }
    if real:
        workloads[f"Up to 3,000 cases of {real.name}"] = sampled_from(real, 3000)
    found = {name: racing(draw, seeds) for name, draw in workloads.items()}
    for name, skills in [("from 0.45 to 0.90", [0.45, 0.6, 0.75, 0.9]), ("of 0.70", [0.7] * 4)]:
        found[f"4 variants {name}, 200 whole groups"] = racing_groups(skills, seeds)
    print_table(
        f"Racing ({seeds} seeds)",
        ["Workload", "Fewer calls", "Winner kept"],
        ([name, f"{saving:.2f}x", kept] for name, (saving, kept) in found.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outcomes", nargs="?", type=Path)
    real = parser.parse_args().outcomes
    if real and not real.is_file():
        parser.error(f"{real}: no such file")
    print_racing(real)
    print_verdicts()
    print_coverage()
    print_groups()
    print_drift()


if __name__ == "__main__":
    main()
