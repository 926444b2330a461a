"""Sending a plan's groups of cases a few at a time, to spare the calls that can change nothing."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from promptab.decision.groups import find_groups, members
from promptab.decision.lost_cause import LostCause
from promptab.decision.racing import GROUPS_PER_LOOK, Race
from promptab.pipeline.examples import examples_in
from promptab.pipeline.plan import Plan
from promptab.pipeline.runner import Invoke, Runner
from promptab.records.call import Call, grouped, passed
from promptab.text import counted, listing, percent

# With no variant left to drop, a look takes this share of the groups so far. Each look waits for
# its slowest call, so a run that will pass should have few.
GROWTH = 0.2


def race(plan: Plan, runner: Runner, invoke: Invoke | None) -> Plan:
    """Return the plan less the calls that dropped variants, or a lost cause, were spared."""
    experiment = plan.experiment
    lineup, settings = experiment.lineup, experiment.project.settings
    by_case = grouped(plan.calls, lambda call: call.case.id)
    order = sorted(by_case)
    if not order:
        return plan
    random.Random(settings.experiment.race_seed).shuffle(order)
    # A group comes where its first case does, so a large one tends to come early, as bets need.
    groups = members(order, find_groups(experiment.dataset.cases, lineup.variants))
    critical = [case for case in order if by_case[case][0].case.critical]
    racers = [variant.id for variant in lineup.variants if variant.role == "variant"]
    examples = defaultdict(set, examples_in(experiment))
    # The variants race on the cases that count for all of them, as the ranking does.
    shown = set[str]().union(*examples.values())
    field = Race(racers, len(order) - len(shown), protected=lineup.protected)
    cause = LostCause(field, [*map(len, groups)], experiment.repeats, settings.gate, lineup)
    # By variant and case, the share of passes so far.
    shares: dict[str, dict[str, float]] = defaultdict(dict)
    start, is_all_scored = 0, True
    while start < len(groups) and not runner.failure:
        step = max(GROUPS_PER_LOOK, 0 if field.is_open else int(start * GROWTH))
        seen, running = groups[start : start + step], list(field.running)
        # One critical case can decide the run, so these go early. Bets take them in their turn.
        early = critical[start : start + step]
        asked = {*running, *lineup.protected}
        cases = dict.fromkeys(chain(early, *seen))
        calls = [call for case in cases for call in by_case[case] if call.variant.id in asked]
        results = list(runner.run(calls, invoke))
        unscored = {result.case.id for result in results if not result.score}
        is_all_scored &= not unscored
        for (name, case), repeats in grouped(results, _place).items():
            shares[name][case] = share = fmean(map(passed, repeats))
            if share < 1 and repeats[0].case.critical:
                cause.note_critical_failure(name, case)
        whole = [group for group in seen if unscored.isdisjoint(group)]
        # A stop must be right whether or not an example case counts, so each is taken as passed.
        excused = {name: examples[name] | examples[lineup.champion or name] for name in asked}
        cause.look(
            {n: [[c in excused[n] or shares[n][c] for c in g] for g in whole] for n in asked}
        )
        common = [kept for group in whole if (kept := [c for c in group if c not in shown])]
        means = {name: [fmean([shares[name][c] for c in g]) for g in common] for name in running}
        field.look(means, [*map(len, common)], kept=cause.undecided())
        start += step
        if dropped := set(running).difference(field.running):
            plan = _without_unasked(plan, dropped, shares)
            runner.expect(plan.calls)
        if is_all_scored and (faults := cause.faults()):
            # The whole run's figures are better, where they cost nothing.
            if runner.has_stored([c for c in plan.calls if c.case.id not in shares[c.variant.id]]):
                break
            plan = _without_unasked(plan, [variant.id for variant in lineup.variants], shares)
            runner.expect(plan.calls)
            reasons = _reasons(faults, cause, shares, settings.gate.min_pass_rate, lineup.champion)
            return replace(plan, lost_cause=". ".join(reasons))
    return plan


def _place(call: Call) -> tuple[str, str]:
    return call.variant.id, call.case.id


def _without_unasked(
    plan: Plan, variants: Collection[str], asked: Mapping[str, Collection[str]]
) -> Plan:
    kept = [
        c for c in plan.calls if c.variant.id not in variants or c.case.id in asked[c.variant.id]
    ]
    return replace(plan, calls=kept)


def _reasons(
    faults: Mapping[str, Sequence[str]],
    cause: LostCause,
    shares: Mapping[str, Mapping[str, float]],
    floor: float,
    champion: str | None,
) -> Iterator[str]:
    for name, found in faults.items():
        ours = shares[name]
        so_far = f"of {counted(len(ours), 'case')} so far"
        if champion and "worse" in found:
            broken = sum(share < shares[champion][case] for case, share in ours.items())
            fixed = sum(share > shares[champion][case] for case, share in ours.items())
            yield (
                f"{name}: would be shown worse than the champion {champion} "
                f"({broken:,} broken and {fixed:,} fixed {so_far})"
            )
        if "floor" in found:
            failed = f"{sum(share < 1 for share in ours.values()):,} failed {so_far}"
            yield f"{name}: would end under the floor of {percent(floor)} ({failed})"
        if "critical" in found:
            critical = [*cause.critical_cases(name)]
            yield f"{name}: fails {counted(len(critical), 'critical case')} ({listing(critical)})"
