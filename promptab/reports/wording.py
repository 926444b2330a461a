"""The sentences and figures that every format shares."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from promptab.decision.summary import (
    Comparison,
    Drift,
    Reason,
    Slice,
    Standing,
    Summary,
    Verdict,
)
from promptab.inputs.experiment import left_out
from promptab.reports.blocks import Tone
from promptab.text import counted, excerpt, listing, percent

MOCK_NOTICE = "This run asked the mock, not a model. It tries the pipeline, and is no evidence."
WHY_UNTESTED = "it ran on chosen cases or a race cut it short"
VERDICT_TONES: dict[Verdict, Tone] = {"better": "good", "worse": "bad", "inconclusive": "plain"}


def points(difference: float) -> str:
    return f"{difference * 100:+.1f}"


def interval_of(standing: Standing) -> str:
    return " to ".join(map(percent, standing.interval)) if standing.interval else "partial"


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.3g}"


def tone_of(summary: Summary) -> Tone:
    if summary.status == "unscored":
        return "caution"
    return "good" if summary.status == "passed" else "bad"


def passed_of(standing: Standing) -> str:
    return f"{round(standing.passed, 2):,} of {standing.cases:,}"


def has_several_models(summary: Summary) -> bool:
    return len({standing.model for standing in summary.variants}) > 1


def marks_of(standing: Standing, summary: Summary) -> list[str]:
    return [mark for mark in ("winner", "champion") if getattr(summary, mark) == standing.id]


def label_of(standing: Standing, summary: Summary) -> str:
    marks = marks_of(standing, summary)
    return f"{standing.id} ({', '.join(marks)})" if marks else standing.id


def judge_failed(summary: Summary) -> bool:
    return bool(summary.judge_check and summary.judge_check.objection)


def status_of(summary: Summary) -> str:
    cut = " (trial)" * summary.trial + " (stopped early)" * summary.partial
    return summary.status + cut + " (judge failed)" * judge_failed(summary)


def notices(summary: Summary) -> Iterator[str]:
    # Any other verdict says so itself.
    if summary.trial and summary.status in ("incomplete", "unscored"):
        yield f"This is a trial, on {counted(summary.cases, 'case')}."
    if summary.mode == "mock":
        yield MOCK_NOTICE
    yield from left_out(summary.excluded_cases, summary.skipped_files)
    yield from summary.remarks
    if summary.groups and summary.groups < summary.cases:
        yield groups_sentence(summary.cases, summary.groups)
    since, absence = summary.since_promotion, summary.champion_absence
    if absence:
        is_said = any(absence in remark for remark in summary.remarks)
        instead = " Its recorded outcomes stand in for it." if since and since.comparisons else ""
        yield f"The champion could not run{'' if is_said else f': {absence}'}.{instead}"
    if since and since.compares_with_record:
        if since.model_changes != [absence] or since.scoring_changes:
            yield since.explanation
        if not since.comparisons:
            yield "No case of the record is unchanged, so nothing could be compared with it."


def two_runs_cautions(later: Summary, earlier: Summary) -> Iterator[str]:
    if "mock" in (later.mode, earlier.mode):
        yield "A run on the mock is no evidence about a model."
    if later.contract_hash != earlier.contract_hash:
        yield "The contracts differ, so a change may be the scoring's."
    elif later.scoring_version != earlier.scoring_version:
        yield "Two releases scored these runs, so a change may be the scoring's."
    if later.repeats != earlier.repeats:
        yield f"Repeats was {earlier.repeats} and is now {later.repeats}."
    for run in (later, earlier):
        if run.trial:
            yield f"{run.run_id} is a trial, so the comparison has only its cases."
        if run.judge and not (run.judge_check and run.judge_check.status == "checked"):
            how = "failed its check" if judge_failed(run) else "is unchecked"
            yield f"The judge of {run.run_id} {how}, so a change may be the judge's error."


def groups_sentence(cases: int, groups: int) -> str:
    return (
        f"The {cases:,} cases count as {counted(groups, 'independent group')}, since cases that "
        "share a Group or send the same request are one piece of evidence."
    )


def certainty(summary: Summary) -> str:
    """What the ranking proves."""
    since = summary.since_promotion
    recorded = since.comparisons if since and since.compares_with_record else []
    ours = [
        c for c in [*summary.comparisons, *recorded] if c.variant == summary.winner and c.interval
    ]
    if beaten_by := [c.baseline for c in ours if c.verdict == "worse"]:
        return f"It is shown worse than {listing(beaten_by)}."
    if tied := summary.tied_on_quality:
        return f"It ties on quality with {listing(tied)}; latency, then the id, decided."
    if unproven := [c.baseline for c in ours if c.verdict != "better"]:
        return f"It is not shown better than {listing(unproven)}."
    return f"It is shown better than {listing([c.baseline for c in ours])}." if ours else ""


def comparison_sentence(comparison: Comparison) -> str:
    c = comparison
    pair, counts = f"{c.variant} against {c.baseline}", f"{c.fixed:,} fixed, {c.broken:,} broken"
    if c.interval is None or c.p_value is None or c.p_adjusted is None:
        return f"{pair}: not tested, since {WHY_UNTESTED}; {counts} of {c.cases:,}."
    plain, adjusted = p_value(c.p_value), p_value(c.p_adjusted)
    corrected = f", corrected {adjusted}" if adjusted != plain else ""
    return (
        f"{pair}: {c.verdict}. {counts}; {points(c.difference)} points "
        f"(95% interval {' to '.join(map(points, c.interval))}); {plain}{corrected}."
    )


def untested_sentence(variant: str, baseline: str, summary: Summary) -> str:
    why = (
        "so any difference may be chance"
        if summary.variants
        else f"since the run is {summary.status}"
    )
    return f"{variant} against {baseline}: not tested, {why}."


def comparison_details(comparison: Comparison, summary: Summary | None) -> Iterator[str]:
    # A run's own comparisons come under its notice.
    if comparison.groups and not summary:
        yield groups_sentence(comparison.cases, comparison.groups)
    if comparison.interval and comparison.verdict == "inconclusive":
        unit = "group" if comparison.groups else "case"
        units = counted(comparison.groups or comparison.cases, unit)
        least = comparison.smallest_detectable
        yield (
            f"With {units}, the smallest difference that can be shown is {least * 100:.1f} points."
            if least
            else f"With {units}, no difference could be shown at all. Add {unit}s."
        )
    for check, broken in comparison.broken_by_check.items():
        yield f"Broken by {check}: {listing(broken, 8)}."
    if broken := comparison.broken_examples:
        cases = counted(len(broken), "example case")
        yield f"It also breaks {cases}, which the counts leave out: {listing(broken, 8)}."
    if summary and comparison.interval and (losses := lost_slices(comparison, summary)):
        described = [
            f"{now.by} {readable_label(now.value)} "
            f"({percent(before.pass_rate)} to {percent(now.pass_rate)})"
            for before, now in losses
        ]
        yield f"Lower on {listing(described, 5)}."


def lost_slices(comparison: Comparison, summary: Summary) -> list[tuple[Slice, Slice]]:
    """The slices in which a variant does worse than its baseline, most cases lost first."""
    if comparison.baseline not in summary.setups:
        return []
    baseline, variant = summary.standing(comparison.baseline), summary.standing(comparison.variant)
    # Each leaves out its own examples, and rates on different cases show no loss.
    if baseline.examples.keys() != variant.examples.keys():
        return []
    before = {(s.by, s.value): s for s in baseline.slices}
    pairs = [(before[s.by, s.value], s) for s in variant.slices if (s.by, s.value) in before]
    losses = [(was, now) for was, now in pairs if now.pass_rate < was.pass_rate]
    return sorted(losses, key=lambda pair: (pair[1].pass_rate - pair[0].pass_rate) * pair[1].cases)


def slice_size(row: Sequence[Slice]) -> str:
    """The cases of a slice. A variant has fewer if some are its examples."""
    sizes = [f"{part.cases:,}" for part in row]
    return " / ".join(sizes) if len(set(sizes)) > 1 else sizes[0]


def reason_sentence(standing: Standing, found: Reason) -> str:
    # A note opens with its reason, or with the field or rubric that the reason names.
    subject, colon, particulars = found.note.partition(": ")
    if colon and subject in found.reason:
        example = f" ({excerpt(particulars, 70)})"
    else:
        is_leaf = found.reason == "wrong " + re.split(r"[.\[]", subject)[0]
        example = f" ({excerpt(found.note, 90)})" if is_leaf else ""
    cases = counted(found.count, "case")
    return f"{standing.id}: {found.reason} in {cases}, such as {found.case_id}{example}"


def value_text(value: Any) -> str:
    """A text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def readable_label(label: str | None) -> str:
    """A stored label quotes each list or object within it. Show those as plain JSON."""
    return value_text(_unquoted(label)) if label and re.search(r'"[\[{]', label) else label or ""


def _unquoted(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return _unquoted(json.loads(value))
    if isinstance(value, dict):
        return {key: _unquoted(item) for key, item in value.items()}
    return list(map(_unquoted, value)) if isinstance(value, list) else value


def titled(name: str) -> str:
    first, space, rest = name.partition(" ")
    return first.replace("_", " ").capitalize() + space + rest


def drift_sentence(drift: Drift) -> str:
    if drift.p_value is None:
        return f"{drift.variant}: no baseline yet. This night becomes it."
    found = "dropped by more than chance" if drift.dropped else "no drop beyond chance"
    parts = [
        f"{drift.variant}: {found} since {drift.baseline_run}, on {drift.cases:,} unchanged cases "
        f"({points(drift.difference)} points, {p_value(drift.p_value)}, level {drift.level:.2g}).",
        drift.broken_cases and f"Broken: {listing(drift.broken_cases)}.",
        drift.fixed_cases and f"Fixed: {listing(drift.fixed_cases)}.",
        drift.model_was and f"The model has changed; it was {drift.model_was}.",
    ]
    return " ".join(part for part in parts if isinstance(part, str))
