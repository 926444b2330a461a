"""What `--race` saves on a lost cause, and how often it stops a run that would have passed.

Run as `python -m benchmarks.lost_cause`. Savings are counted at a stand-in server, through the CLI.
Errors need many more runs, so there the real race is given known outcomes in place of a server.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import fmean, median
from types import SimpleNamespace
from typing import Any, NamedTuple

from benchmarks.timing import print_table
from promptab.decision.basis import is_loss
from promptab.decision.comparisons import compare
from promptab.decision.floors import is_under
from promptab.decision.groups import find_groups
from promptab.decision.outcomes import outcomes_of, pass_rate
from promptab.inputs.experiment import Lineup
from promptab.inputs.settings.schema import Gate
from promptab.pipeline.plan import Plan
from promptab.pipeline.race import race
from promptab.records.case import Case
from promptab.records.variant import Variant
from tests.support import known
from tests.support.project import Project
from tests.support.server import Server

CASES = 2000
CHAMPION, EDIT = "v1@champion", "v1"
# By variant, for each case, whether each repeat passes.
Passes = dict[str, list[list[bool]]]


class World(NamedTuple):
    passes: Passes
    gate: Gate
    # Each case's group, if they have groups.
    groups: Sequence[int] = ()

    @property
    def cases(self) -> list[Case]:
        groups = self.groups or range(len(self.passes[EDIT]))
        return [Case(str(n), str(n), other={"Group": str(g)}) for n, g in enumerate(groups)]

    def would_pass(self) -> bool:
        """The whole run's verdict, by the gate's own tests. Any tied winner may be the one."""
        groups = find_groups(self.cases, [])
        outcomes = {
            name: outcomes_of(
                ((str(n), [] if ok else ["x"], []) for n, oks in enumerate(cases) for ok in oks),
                groups,
            )
            for name, cases in self.passes.items()
        }
        rates = {name: pass_rate(outcomes[name].values()) for name in outcomes if name != CHAMPION}
        best = max(rates.values())

        def loses(name: str) -> bool:
            pairs = [(name, CHAMPION)] if CHAMPION in outcomes else []
            return any(map(is_loss, compare(pairs, outcomes, margin=self.gate.margin)))

        winners = [name for name in rates if rates[name] == best]
        return not (
            is_under(best, self.gate.min_pass_rate) or loses(EDIT) or all(map(loses, winners))
        )

    def raced(self, seed: int) -> Plan:
        variants = [
            Variant(id=name, file=name, text="", role="baseline" if name == CHAMPION else "variant")
            for name in self.passes
        ]
        has_champion, cases = CHAMPION in self.passes, self.cases
        settings = SimpleNamespace(gate=self.gate, experiment=SimpleNamespace(race_seed=seed))
        experiment: Any = SimpleNamespace(
            project=SimpleNamespace(settings=settings),
            lineup=Lineup(variants, champion=CHAMPION, champion_file=EDIT)
            if has_champion
            else Lineup(variants),
            dataset=SimpleNamespace(cases=cases),
            repeats=len(self.passes[EDIT][0]),
        )
        scores = {passed: SimpleNamespace(passed=passed) for passed in (True, False)}
        # Each call carries its score, and so is its own result.
        calls: list[Any] = [
            SimpleNamespace(variant=variant, case=case, score=scores[passed])
            for variant in variants
            for case, repeats in zip(cases, self.passes[variant.id], strict=True)
            for passed in repeats
        ]
        runner: Any = SimpleNamespace(
            failure=None, run=lambda calls, _: calls, expect=len, has_stored=lambda calls: not calls
        )
        return race(Plan(experiment, {}, calls), runner, None)


def edit(
    cases: int, broken: float, fixed: float, repeats: int = 1, largest: int = 1, **gate: float
) -> Callable[[Random], World]:
    """An edit breaks or fixes whole groups, of up to `largest` cases. Repeats add flaky answers."""

    def draw(dice: Random) -> World:
        groups: list[int] = []
        passes: Passes = {CHAMPION: [], EDIT: []}
        while len(groups) < cases:
            size, fate = dice.randint(1, largest), dice.random()
            groups += [len(groups)] * size
            was, now = (fate < broken, fate >= broken) if fate < broken + fixed else (True, True)
            for name, passed in [(CHAMPION, was), (EDIT, now)] * size:
                flips = [repeats > 1 and dice.random() < 0.1 for _ in range(repeats)]
                passes[name].append([passed != flip for flip in flips])
        return World(passes, Gate(**{"min_pass_rate": 0, **gate}), groups)

    return draw


def rates(cases: int, *passing: float) -> Callable[[Random], World]:
    """No champion, a floor of 80%, and variants that pass exactly these shares."""

    def draw(dice: Random) -> World:
        ranks = {f"v{n}": dice.sample(range(cases), cases) for n in range(1, len(passing) + 1)}
        passes = {
            name: [[rank < round(rate * cases)] for rank in ranks[name]]
            for name, rate in zip(ranks, passing, strict=True)
        }
        return World(passes, Gate(min_pass_rate=0.8))

    return draw


def false_stops(draw: Callable[[Random], World], seeds: int) -> tuple[int, int]:
    """How many of the runs that would have passed were stopped, and how many there were."""
    worlds = ((seed, draw(Random(f"world {seed}"))) for seed in range(seeds))
    stops = [bool(world.raced(seed).lost_cause) for seed, world in worlds if world.would_pass()]
    return sum(stops), len(stops)


def saving(draw: Callable[[Random], World], seeds: int) -> float:
    """How many times fewer calls are made. The champion's are stored, and count in neither."""
    whole = made = 0
    for seed in range(seeds):
        world = draw(Random(f"world {seed}"))
        whole += sum(
            len(r) for name, cases in world.passes.items() if name != CHAMPION for r in cases
        )
        made += sum(call.variant.id != CHAMPION for call in world.raced(seed).calls)
    return whole / made


def calls_sent(broken: int, fixed: int, floor: float, seeds: int) -> Iterator[int]:
    """For each seed, the calls that the server gets before the edit fails."""
    with tempfile.TemporaryDirectory() as folder, closing(Server()) as server:
        project, missed = Project(Path(folder), server.url), max(160, fixed)
        known.Known(server)
        known.set_up(project, CASES)
        known.crown(project, v1=f"miss=0-{missed}")
        for seed in range(seeds):
            project.configure(Experiment={"RaceSeed": seed}, Gate={"MinPassRate": floor})
            server.take()
            done = known.run(project, "--race", v1=f"Edit {seed}. miss={fixed}-{missed + broken}")
            assert done.code == 1, done
            yield len(server.take())


NEAR_THE_LINE = {
    "Equal prompts that differ on 20%": edit(500, 0.1, 0.1),
    "A 1-point loss, nothing fixed": edit(500, 0.01, 0),
    "A 4-point loss, differing on 25%": edit(500, 0.145, 0.105),
    "The same with a floor at the edit's rate": edit(500, 0.145, 0.105, min_pass_rate=0.855),
    "A 4-point loss, 3 repeats": edit(300, 0.12, 0.08, repeats=3),
    "An 8-point loss, groups of 1 to 5": edit(500, 0.16, 0.08, largest=5),
    "A 7-point loss, a margin of 10": edit(500, 0.08, 0.01, margin=0.1),
    "One variant exactly at the floor": rates(500, 0.8),
    "One at the floor, and two just under": rates(500, 0.8, 0.798, 0.79),
    "One at the floor, and two far under": rates(500, 0.8, 0.6, 0.5),
}
LOST = {
    "15 points lost, 3 repeats": edit(CASES, 0.2375, 0.05, repeats=3),
    "15 points lost, groups of 1 to 5": edit(CASES, 0.2, 0.05, largest=5),
    "15 points lost, a margin of 3": edit(CASES, 0.2, 0.05, margin=0.03),
    "5 points lost": edit(CASES, 0.08, 0.03),
    "One variant at 70%, floor 80%": rates(CASES, 0.7),
    "Three at 72%, 65% and 50%, floor 80%": rates(CASES, 0.72, 0.65, 0.5),
}


def _saving_rows(seeds: int) -> Iterator[list[str]]:
    for broken, fixed, floor in [(300, 0, 0.5), (400, 100, 0.5), (400, 100, 0.8), (500, 200, 0.5)]:
        sent = sorted(calls_sent(broken, fixed, floor, seeds))
        enough = fmean(8 * calls <= CASES for calls in sent)
        figures = [f"{median(sent):.0f}", str(sent[-1]), f"{CASES / fmean(sent):.1f}x"]
        yield [f"{broken} broken, {fixed} fixed", f"{floor:.0%}", *figures, f"{enough:.0%}"]


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    header = ["Edit", "Floor", "Median calls", "Most", "Fewer on average", "Runs with 8x or more"]
    print_table(header, _saving_rows(seeds))
    print()
    print_table(["Run", "Fewer calls"], ([n, f"{saving(d, seeds):.1f}x"] for n, d in LOST.items()))
    print()
    found = ((name, *false_stops(draw, 10 * seeds)) for name, draw in NEAR_THE_LINE.items())
    rows = ([name, f"{runs:,}", f"{stops / runs:.1%}"] for name, stops, runs in found)
    print_table(["Run", "Would pass", "Stopped"], rows)
