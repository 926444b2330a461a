"""A seeded tuner against promptab's own split, count of tries and tests, as Markdown tables.

python -m benchmarks.holdout [--experiments N]
"""

import argparse
from functools import cache
from random import Random
from statistics import fmean
from typing import NamedTuple

from promptab.decision.comparisons import compare
from promptab.decision.outcomes import Outcome, Outcomes
from promptab.inputs.cases.holdout import split_share
from promptab.promotion.held_run import figures_if_shown
from promptab.records.case import Case, Dataset
from promptab.store.tries import Account, Try

TRIES, PASS_RATE = 20, 0.8
_OUTCOMES = Outcome(0, 1), Outcome(1, 1)


class Ending(NamedTuple):
    # Whether a run without a holdout, on all the cases, called some version better.
    better_on_open: bool
    confirmed: bool


@cache
def _split(cases: int) -> tuple[list[Case], list[Case]]:
    whole = Dataset([Case(str(n), f"Ticket {n}") for n in range(cases)], [])
    split = split_share(whole, 0.5)
    assert split.held
    return split.cases, split.held.cases


def _outcomes(passes: list[bool], cases: list[Case]) -> Outcomes:
    return {case.id: _OUTCOMES[passes[int(case.id)]] for case in cases}


def tune(seed: int, cases: int, versions: int, gain: float, edited: float = 1) -> Ending:
    """Try versions that are all truly `gain` above the champion, with and without a holdout.

    Each version draws the share `edited` of its outcomes anew, and keeps the others of the best
    version so far. The tuner sees every outcome that runs show, and spreads all its tries over
    the best versions that it has not yet asked about.
    """
    dice, (working, held) = Random(seed), _split(cases)
    chances = [dice.betavariate(2, 0.5) for _ in range(cases)]
    champion = [dice.random() < chance for chance in chances]
    chances = [chance + (1 - chance) * gain / (1 - PASS_RATE) for chance in chances]

    def edit(passes: list[bool]) -> list[bool]:
        both = zip(chances, passes, strict=True)
        return [dice.random() < chance if dice.random() < edited else was for chance, was in both]

    best, everything, better_on_open = champion, working + held, False
    for _ in range(versions):
        if sum(version := edit(best)) > sum(best) and not better_on_open:
            best = version
            outcomes = {"new": _outcomes(best, everything), "old": _outcomes(champion, everything)}
            better_on_open = compare([("new", "old")], outcomes)[0].verdict == "better"

    shown = [int(case.id) for case in working]
    best, unasked, account = champion, [], Account([], TRIES)
    most = sum([champion[n] for n in shown])
    for number in range(1, versions + 1):
        version = edit(best)
        unasked.append((score := sum([version[n] for n in shown]), version))
        if score > most:
            best, most = version, score
        if account.left and number % max(versions // TRIES, 1) == 0:
            unasked.sort(key=lambda scored: scored[0])
            pair = _outcomes(unasked.pop()[1], held), _outcomes(champion, held)
            is_yes = figures_if_shown(held, *pair, account.level) is not None
            account.used.append(Try.model_construct(level=account.level, confirmed=is_yes))
    return Ending(better_on_open, account.is_spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=1000)
    seeds = range(parser.parse_args().experiments)

    print("| 100 equal versions | Cases | False better, no holdout | False yes, half held out |")
    print("|---|---|---|---|")
    for name, edited in ("Rewrites", 1.0), ("Small edits", 0.2):
        for cases in 200, 1000:
            rates = map(fmean, zip(*(tune(s, cases, 100, 0, edited) for s in seeds), strict=True))
            print(f"| {name} | {cases:,} | {' | '.join(f'{rate:.1%}' for rate in rates)} |")

    print("\n| Held-out cases | Yes at one try, +5 points | +10 points |\n|---|---|---|")
    for cases in 200, 600, 1000, 2000:
        rates = (fmean(tune(s, cases, 1, gain).confirmed for s in seeds) for gain in (0.05, 0.1))
        print(f"| {len(_split(cases)[1]):,} | {' | '.join(f'{rate:.1%}' for rate in rates)} |")


if __name__ == "__main__":
    main()
