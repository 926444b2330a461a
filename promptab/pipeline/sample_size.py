"""How many cases this project needs, from how its own variants have disagreed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from promptab.decision.groups import Groups, count_groups, find_groups, group_totals
from promptab.decision.margin import ONE_SIDED, Changes, size_at_risk
from promptab.decision.outcomes import Outcomes
from promptab.decision.power import (
    ASSUMED,
    MOST_CASES,
    POWER,
    Disagreement,
    cases_for_gain,
    cases_for_margin,
    gain_for_cases,
)
from promptab.errors import StorageError
from promptab.inputs.experiment import Experiment
from promptab.reports.margin import about, in_points
from promptab.store.runs import stored_runs
from promptab.text import counted, percent

USUAL_GAINS = (0.1, 0.05)
MOST_RUNS_READ = 10


class Estimate(NamedTuple):
    between: Disagreement
    # A sentence that says where it is from.
    source: str


def family_size(experiment: Experiment) -> int:
    """Count the comparisons that a run is corrected for."""
    lineup = experiment.lineup
    rivals = sum(v.role == "variant" and v.id != lineup.champion for v in lineup.variants)
    return max(1, rivals if lineup.champion else math.comb(rivals, 2))


def planning_facts(
    experiment: Experiment, groups: Groups, gains: Sequence[float], margin: float | None
) -> Iterator[str]:
    cases, family = len(experiment.dataset.cases), family_size(experiment)
    (between, source), level = measured_disagreement(experiment), ONE_SIDED / family

    def worded(needed: int | None) -> str:
        if needed is None:
            return f"over {MOST_CASES:,} cases"
        size = about(needed, cases, count_groups(cases, groups) if groups else None)
        return f"{size}, which this set has" if needed <= cases else size

    among = f", in a run of {family:,} comparisons" if family > 1 else ""
    yield f"For an {percent(POWER, 0)} chance of a clear result{among}:"
    for gain in gains or USUAL_GAINS:
        needed = cases_for_gain(gain, between, level)
        yield f"- A gain of {in_points(gain)} takes {worded(needed)}."
    if margin:
        needed = cases_for_margin(margin, between, level)
        yield f"- Showing an equal variant to be within {in_points(margin)} takes {worded(needed)}."
    least = gain_for_cases(cases, between, level)
    shown = f"a gain of {least * 100:.1f} points or more" if least else "no gain"
    yield f"- With {counted(cases, 'case')}, a run can show {shown}."
    yield source


def measured_disagreement(experiment: Experiment) -> Estimate:
    """Measure the latest champion, or winner, against the nearest variant that differs from it."""
    cases = experiment.dataset.cases
    groups = find_groups(cases, experiment.lineup.variants)
    candidates = _stored_outcomes(experiment, groups)
    first, run, ours = next(candidates, ("", "", {}))
    for second, other_run, theirs in candidates:
        shared = ours.keys() & theirs.keys()
        differing = sum(ours[case].share != theirs[case].share for case in shared)
        if differing and 2 * len(shared) >= len(ours):
            where = "" if run == other_run else f" in run {run}"
            return Estimate(
                Disagreement.of(Changes.between(ours, theirs)),
                f"That is if variants disagree as {first}{where} and {second} in run {other_run} "
                f"do: on {differing:,} of {counted(len(shared), 'case')} "
                f"({percent(differing / len(shared))}).",
            )
    totals = group_totals({case.id: 0.0 for case in cases}, groups)
    # With a lead of every case, this is the size of the average case's group.
    size = size_at_risk(Counter(totals), len(cases)) if totals else 1
    unit = "groups, each as a whole" if totals else "cases"
    return Estimate(
        ASSUMED._replace(group_size=size),
        f"That assumes that variants disagree on {percent(ASSUMED.rate, 0)} of the {unit}. "
        "A run on a model, of two variants that differ, will measure it.",
    )


def _stored_outcomes(experiment: Experiment, groups: Groups) -> Iterator[tuple[str, str, Outcomes]]:
    """Yield each variant, its run and its outcomes on today's cases: newest first, then by rank."""
    runs = islice(stored_runs(experiment.project, warn=lambda _: None), MOST_RUNS_READ)
    scoring = None
    for run in runs:
        summary = run.summary
        if not summary.winner or summary.mode == "mock" or summary.trial:
            continue
        # Under other scoring, even the same answers would seem to disagree.
        scored_by = summary.contract_hash, summary.judge and summary.judge.settings
        if scored_by != (scoring := scoring or scored_by):
            continue
        try:
            outcomes, hashes = run.outcomes(), run.case_hashes()
        except StorageError:
            continue
        same = [
            case for case, hash_ in experiment.dataset.hashes.items() if hashes.get(case) == hash_
        ]
        whole = [s.id for s in run.ranking if not s.partial] if same else []
        for name in sorted(whole, key=lambda name: name != summary.champion):
            own = outcomes[name]
            yield name, run.id, {c: replace(own[c], group=groups.get(c)) for c in same if c in own}
