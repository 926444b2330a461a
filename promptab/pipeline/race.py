"""Sending a plan's cases a few at a time, and dropping the variants that cannot win."""

import random
from collections.abc import Sequence
from dataclasses import replace

from promptab.decision.racing import CASES_PER_LOOK, Race
from promptab.pipeline.plan import Plan
from promptab.pipeline.runner import Invoke, Runner
from promptab.records.call import Result, grouped


def race(plan: Plan, runner: Runner, invoke: Invoke | None) -> Plan:
    """Return the plan without the calls that the dropped variants were spared."""
    lineup, settings = plan.experiment.lineup, plan.experiment.project.settings
    by_case = grouped(plan.calls, lambda call: call.case.id)
    order = sorted(by_case)
    random.Random(settings.experiment.race_seed).shuffle(order)
    racers = [variant.id for variant in lineup.variants if variant.role == "variant"]
    field = Race(racers, len(order), protected=lineup.protected)
    for start in range(0, len(order), CASES_PER_LOOK):
        if runner.failure or not field.is_open:
            break
        running, seen = set(field.running), order[start : start + CASES_PER_LOOK]
        calls = [call for case in seen for call in by_case[case] if call.variant.id in running]
        results = list(runner.run(calls, invoke))
        unscored = {result.case.id for result in results if not result.score}
        scored = grouped((r for r in results if r.case.id not in unscored), lambda r: r.variant.id)
        field.look({variant: _shares(scored[variant]) for variant in running})
        if dropped := running.difference(field.running):
            rest = set(order[start + CASES_PER_LOOK :])
            kept = [c for c in plan.calls if c.variant.id not in dropped or c.case.id not in rest]
            plan = replace(plan, calls=kept)
            runner.expect(kept)
    return plan


def _shares(results: Sequence[Result]) -> list[float]:
    cases = grouped(results, lambda result: result.case.id).values()
    return [sum(bool(r.score and r.score.passed) for r in each) / len(each) for each in cases]
