"""The reasons for which a run fails its gate."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from promptab.decision.basis import is_loss
from promptab.decision.floors import is_under, under_floor
from promptab.decision.summary import Comparison, Drift, SincePromotion, Standing, Summary
from promptab.inputs.settings.schema import Gate
from promptab.text import counted, fold_label, listing, percent


def shortfalls(standing: Standing, gate: Gate) -> Iterator[str]:
    tags = {part.value: part.pass_rate for part in standing.slices if part.by == "tag"}
    for metric, rate, floor in [
        ("pass rate", standing.pass_rate, gate.min_pass_rate),
        (
            "structured-output rate",
            standing.structured_output_rate,
            gate.min_structured_output_rate,
        ),
        ("keyword coverage", standing.keyword_coverage, gate.min_keyword_coverage),
        ("safety pass rate", standing.safety_pass_rate, gate.min_safety_pass_rate),
        *_named("{} accuracy", standing.field_accuracy, gate.min_field_accuracy),
        *_named("{} score", standing.rubric_scores, gate.min_rubric_score),
        *_named("pass rate on the tag {}", tags, gate.min_tag_pass_rate),
    ]:
        if is_under(rate, floor):
            yield f"{standing.id}: {metric} {under_floor(rate, floor)}"
    latency, ceiling = standing.unqueued_latency_ms, gate.max_latency_ms
    if ceiling is not None and latency > ceiling:
        yield f"{standing.id}: latency {latency:,.1f} ms is over the ceiling of {ceiling:,g} ms"
    if critical := standing.failed_critical_cases:
        cases = counted(len(critical), "critical case")
        yield f"{standing.id}: fails {cases} ({listing(critical)})"


def losses(summary: Summary) -> Iterator[str]:
    """Name each variant that could ship and is shown worse than the champion or its record."""
    for found in _shown_worse(summary.comparisons if summary.champion else [], summary):
        yield f"{found.variant}: shown worse than the champion {found.baseline} {_counts(found)}"
    since = summary.since_promotion
    # A night with no visible change is judged by its drift, at a level made for many nights.
    if since and (
        since.model_changes or not (since.scoring_changes or summary.trigger == "nightly")
    ):
        reasons = [
            f"{found.variant}: shown worse than the champion's recorded outcomes {_counts(found)}"
            for found in _shown_worse(since.comparisons, summary)
        ]
        if reasons and since.compares_with_record:
            reasons[-1] += f". {since.explanation.removesuffix('.')}"
        yield from reasons
    if since:
        yield from hidden_losses(summary, since)


def harmful_edits(
    edits: Sequence[Comparison],
    ranking: Sequence[Standing],
    critical: Collection[str],
    floor: float,
) -> Iterator[str]:
    rates = {standing.id: standing.pass_rate for standing in ranking}
    for edit in edits:
        now, before = rates[edit.variant], rates[edit.baseline]
        if is_loss(edit):
            yield f"{edit.variant}: the edit is significantly worse {_counts(edit)}"
        if is_under(now, floor) and not is_under(before, floor):
            yield f"{edit.variant}: it was at {percent(before)}, and now {under_floor(now, floor)}"
        if broken := [case for case in edit.all_broken if case in critical]:
            yield f"{edit.variant}: the edit breaks critical {listing(broken)}"


def real_drops(drifts: Sequence[Drift]) -> Iterator[str]:
    for drift in drifts:
        if drift.dropped:
            yield (
                f"{drift.variant}: dropped by more than chance since its baseline night "
                f"({len(drift.broken_cases):,} broken, {len(drift.fixed_cases):,} fixed)"
            )


def hidden_losses(summary: Summary, since: SincePromotion) -> Iterator[str]:
    """Name a change to the champion that came with the loss of cases to judge it on."""
    if since.model_changes and not since.comparisons:
        yield f"{since.explanation} No recorded case is left to compare. Make one change at a time"
        return
    if since.model_changes:
        # An edited case is not compared with the record, but still runs on both texts.
        changed, hiding = "model or settings", {"removed", "excluded", "edited"}
    elif _is_champion_file_changed(summary):
        changed, hiding = "file", {"removed", "excluded"}
    else:
        return
    if hidden := [case for case, fate in since.dropped_cases.items() if fate in hiding]:
        yield (
            f"The champion's {changed} changed, and so did the cases that it was judged on "
            f"({listing(hidden)}), which can hide a loss. Make one change at a time, or promote "
            "with --reason TEXT"
        )


def _is_champion_file_changed(summary: Summary) -> bool:
    if summary.champion_file:
        return summary.champion_file != summary.champion
    # The file is gone, which is only a new name if another file holds its text.
    return not any(s.id == summary.champion and s.role == "variant" for s in summary.variants)


def _shown_worse(comparisons: Sequence[Comparison], summary: Summary) -> list[Comparison]:
    return [c for c in comparisons if c.variant in summary.gated and is_loss(c)]


def _counts(comparison: Comparison) -> str:
    return f"({len(comparison.all_broken):,} broken, {comparison.fixed:,} fixed)"


def _named(
    metric: str, rates: Mapping[str, float], floors: Mapping[str, float]
) -> Iterator[tuple[str, float, float]]:
    for name, rate in rates.items():
        for floor_name, floor in floors.items():
            if fold_label(floor_name) == fold_label(name):
                yield metric.format(name), rate, floor
