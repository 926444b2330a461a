"""Each variant's metrics, and the ranking."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from statistics import fmean

from promptab.decision.groups import group_totals
from promptab.decision.outcomes import Outcomes, groups_of, pass_rate, shares_of, with_examples
from promptab.decision.statistics import rate_interval
from promptab.decision.summary import Reason, Slice, Standing
from promptab.inputs.experiment import Experiment
from promptab.model.meter import cost_of, token_totals
from promptab.records.call import Result
from promptab.records.case import Case
from promptab.records.check_result import Kind
from promptab.records.score import Score
from promptab.text import fold_label

FEW_LABELS, MOST_LABELS_SLICED = 8, 200
MOST_VALUES_SLICED = 30

Credits = Mapping[tuple[Kind, str], float]
Slices = dict[tuple[str, str], list[str]]


def slice_cases(cases: Sequence[Case]) -> Slices:
    """The ids in each slice. A column of mostly unique values, such as a title, makes none."""
    tags: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    others: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    spellings: dict[tuple[str | None, str], str] = {}

    @cache
    def first_spelling(field: str | None, value: str) -> str:
        return spellings.setdefault((field, fold_label(value)), value)

    for case in cases:
        for tag in {first_spelling(None, tag) for tag in case.tags}:
            tags[tag].append(case.id)
        for name, label in case.labels.items():
            labels[name][first_spelling(name, label)].append(case.id)
        for name, value in case.other.items():
            others[name][value.strip()].append(case.id)
    most_values = min(MOST_VALUES_SLICED, len(cases) - 1)
    most_labels = min(MOST_LABELS_SLICED, max(FEW_LABELS, len(cases) // 2))
    columns = [("tag", tags)]
    columns += [(f"expected {n}", by) for n, by in labels.items() if len(by) <= most_labels]
    columns += [(f"column {n}", by) for n, by in others.items() if 1 < len(by) <= most_values]
    return {(name, value): by[value] for name, by in columns for value in sorted(by) if value}


def measure(
    calls: Sequence[Result], outcomes: Outcomes, slices: Slices, experiment: Experiment
) -> Standing:
    variant, model = calls[0].variant, calls[0].request.target.model.name
    scores = [call.score for call in calls if call.score]
    credit = _mean_credits(scores)
    answers = [call.answer for call in calls if call.answer]
    latencies = sorted([answer.latency_ms for answer in answers])
    unqueued = [answer.latency_ms for answer in answers if not answer.queued]
    prompt_tokens, completion_tokens = token_totals(answers)
    cost = cost_of(answers, experiment.project.models[variant.model].llm.price_of(model))
    judging = [call.judge_cost for call in calls]
    judge_cost = None if None in judging else math.fsum(filter(None, judging))
    passes, repeats = sum(outcome.passes for outcome in outcomes.values()), experiment.repeats
    is_partial = len(with_examples(outcomes)) < len(experiment.dataset.cases)
    unsafe = {call.case.id for call in calls if call.score and not call.score.is_safe}
    critical = [case.id for case in experiment.dataset.cases if case.critical]
    groups = groups_of(outcomes)
    totals = group_totals(shares_of(outcomes), groups) if groups else []
    return Standing(
        id=variant.id,
        name=variant.name,
        role=variant.role,
        model=model,
        partial=is_partial,
        cases=len(outcomes),
        passed=passes / repeats if passes % repeats else passes // repeats,
        pass_rate=pass_rate(outcomes.values()),
        interval=None if is_partial else rate_interval(passes / repeats, len(outcomes), totals),
        structured_output_rate=credit["format", ""],
        field_accuracy=_named(credit, "field", experiment.contract.fields),
        keyword_coverage=credit["keywords", ""],
        safety_pass_rate=(len(outcomes) - len(unsafe)) / len(outcomes),
        rubric_scores=_named(credit, "rubric", experiment.score_names),
        average_latency_ms=fmean(latencies),
        unqueued_latency_ms=fmean(unqueued or latencies),
        p50_latency_ms=_percentile(latencies, 0.5),
        p95_latency_ms=_percentile(latencies, 0.95),
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        cost=None if cost is None else cost + (judge_cost or 0),
        judge_cost=judge_cost,
        flaky_cases=[name for name, outcome in outcomes.items() if 0 < outcome.passes < repeats],
        failed_critical_cases=[c for c in critical if c in outcomes and outcomes[c].reasons],
        reasons=_commonest_reasons(calls),
        slices=[
            Slice(by=by, value=value, cases=len(ran), pass_rate=pass_rate(ran))
            for (by, value), ids in slices.items()
            if (ran := [outcomes[case_id] for case_id in ids if case_id in outcomes])
        ],
    )


def quality(standing: Standing) -> tuple[float, ...]:
    accuracies = standing.field_accuracy.values()
    return (not standing.partial, standing.pass_rate, *accuracies, standing.structured_output_rate)


def rank(standings: Iterable[Standing]) -> list[Standing]:
    return sorted(standings, key=lambda s: ([-q for q in quality(s)], s.unqueued_latency_ms, s.id))


def _mean_credits(scores: Iterable[Score]) -> Credits:
    """Each check's mean credit by kind and name, over the answers that it applies to."""
    given = defaultdict(list)
    for score in scores:
        for result in score.results:
            given[result.kind, result.name].append(result.credit)
    return {check: fmean(each) for check, each in given.items()}


def _named(means: Credits, kind: Kind, names: Iterable[str]) -> dict[str, float]:
    return {name: means[kind, name] for name in names if (kind, name) in means}


def _percentile(ordered: Sequence[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low + (high - low) * (place % 1)


def _commonest_reasons(calls: Sequence[Result]) -> list[Reason]:
    """Counted in cases, so that repeats do not multiply them."""
    notes: dict[str, dict[str, str]] = defaultdict(dict)
    for call in calls:
        for failure in call.score.failures if call.score else ():
            if failure.reason:
                notes[failure.reason].setdefault(call.case.id, failure.note)
    reasons = []
    for reason, by_case in notes.items():
        case_id, note = next(iter(by_case.items()))
        reasons.append(Reason(reason=reason, count=len(by_case), case_id=case_id, note=note))
    return sorted(reasons, key=lambda found: (-found.count, found.reason))
