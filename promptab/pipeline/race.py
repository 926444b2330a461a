"""Sending a plan's groups of cases a few at a time, and dropping the variants that cannot win."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from promptab.decision.groups import find_groups, members
from promptab.decision.racing import GROUPS_PER_LOOK, Race
from promptab.pipeline.plan import Plan
from promptab.pipeline.runner import Invoke, Runner
from promptab.records.call import Result, grouped


def race(plan: Plan, runner: Runner, invoke: Invoke | None) -> Plan:
    """Return the plan without the calls that the dropped variants were spared."""
    lineup, settings = plan.experiment.lineup, plan.experiment.project.settings
    by_case = grouped(plan.calls, lambda call: call.case.id)
    order = sorted(by_case)
    random.Random(settings.experiment.race_seed).shuffle(order)
    # A group comes where its first case does, so a large one tends to come early, as bets need.
    groups = members(order, find_groups(plan.experiment.dataset.cases, lineup.variants))
    racers = [variant.id for variant in lineup.variants if variant.role == "variant"]
    field = Race(racers, len(order), protected=lineup.protected)
    for start in range(0, len(groups), GROUPS_PER_LOOK):
        if runner.failure or not field.is_open:
            break
        running, seen = set(field.running), groups[start : start + GROUPS_PER_LOOK]
        calls = [
            call for case in chain(*seen) for call in by_case[case] if call.variant.id in running
        ]
        results = list(runner.run(calls, invoke))
        unscored = {result.case.id for result in results if not result.score}
        by_variant = grouped(results, lambda result: result.variant.id)
        whole = [group for group in seen if unscored.isdisjoint(group)]
        field.look({name: _shares(by_variant[name], whole) for name in running}, [*map(len, whole)])
        if dropped := running.difference(field.running):
            rest = set(chain(*groups[start + GROUPS_PER_LOOK :]))
            kept = [c for c in plan.calls if c.variant.id not in dropped or c.case.id not in rest]
            plan = replace(plan, calls=kept)
            runner.expect(kept)
    return plan


def _shares(results: Sequence[Result], groups: Sequence[Sequence[str]]) -> list[float]:
    """Return each group's share of passing answers."""
    by_case = grouped(results, lambda result: result.case.id)
    return [
        fmean([bool(r.score and r.score.passed) for case in group for r in by_case[case]])
        for group in groups
    ]
