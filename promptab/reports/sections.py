"""A run's report, section by section."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from promptab.decision.summary import Comparison, Slice, Standing, Summary
from promptab.inputs.files import shown
from promptab.records.call import grouped
from promptab.records.variant import Variant
from promptab.reports import edits, grid, holdout, judge, margin, tradeoffs, wording
from promptab.reports.blocks import Block, Bullets, Facts, Heading, Paragraph, Table
from promptab.reports.facts import run_facts
from promptab.reports.next_step import next_step
from promptab.text import excerpt, listing, percent

MOST_REASONS = 3
MOST_SLICES = 20
MOST_VARIANTS_SLICED = 4


def overview(summary: Summary) -> Iterator[Block]:
    yield facts(summary)
    yield from notices(summary)


def notices(summary: Summary) -> Iterator[Block]:
    return (Paragraph(notice, "caution") for notice in wording.notices(summary))


def facts(summary: Summary) -> Facts:
    return Facts(list(run_facts(summary)))


def answers(summary: Summary) -> Iterator[Block]:
    ids, count = [prompt.id for prompt in summary.prompts], len(summary.answers)
    cut = f" (the first {count} of {summary.cases:,} cases)" if count < summary.cases else ""
    yield Heading(f"Answers{cut}")
    rows = [
        [case.case_id, case.message, *[case.answers.get(name, "-") for name in ids]]
        for case in summary.answers
    ]
    yield Table(["Case", "Message", *ids], rows, figures_from=len(ids) + 2)
    yield Paragraph("`promptab report --case ID` shows a case's answers in full.")


def findings(summary: Summary, notes: edits.Notes = edits.NO_NOTES) -> Iterator[Block]:
    if summary.answers:
        yield from answers(summary)
    yield from edits.details(summary, notes)
    if summary.variants:
        yield from leaderboard(summary)
        yield from comparisons(summary)
        yield from failures(summary)
        yield from slices(summary)
        yield from metadata(summary)


def evidence(summary: Summary) -> Iterator[Paragraph]:
    """What qualifies the verdict: the margin, the holdout and the judge."""
    for subject in (margin, holdout, judge):
        yield from subject.findings(summary)


def conclusion(summary: Summary) -> Iterator[Block]:
    yield from verdict(summary)
    yield from edits.headlines(summary)
    yield from winner(summary)
    yield from evidence(summary)
    yield way_on(summary)


def verdict(summary: Summary) -> Iterator[Paragraph]:
    yield Paragraph(summary.verdict, wording.tone_of(summary))


def winner(summary: Summary) -> Iterator[Paragraph]:
    if summary.winner:
        name = summary.standing(summary.winner).name
        yield Paragraph(f"Winner: {name} ({summary.winner}). {wording.certainty(summary)}".strip())


def way_on(summary: Summary) -> Facts:
    return Facts([("Next", next_step(summary)), ("Results", shown(Path(summary.results_path)))])


def compares_models(summary: Summary) -> bool:
    """Whether the report has the grid, and sets quality against cost and latency."""
    return grid.has_grid(summary) and len(summary.variants) > 1


def leaderboard(summary: Summary) -> Iterator[Block]:
    if compares_models(summary):
        yield Heading(grid.TITLE)
        yield grid.grid_table(summary)
        yield Heading("Ranking")
        yield tradeoffs.table(summary)
        yield from tradeoffs.explanation(summary)
    else:
        yield Heading("Ranking")
        yield ranking_table(summary)
    yield checks_table(summary)
    yield cost_table(summary)


def ranking_table(summary: Summary) -> Table:
    has_models = wording.has_several_models(summary)
    rows = [
        [
            wording.label_of(s, summary),
            *[s.model] * has_models,
            wording.passed_of(s),
            percent(s.pass_rate),
            wording.interval_of(s),
        ]
        for s in summary.variants
    ]
    header = ["Variant", *["Model"] * has_models, "Passed", "Pass rate", "95% interval"]
    return Table(header, rows, 1 + has_models)


def checks_table(summary: Summary) -> Table:
    columns = [
        {
            "Structured output": s.structured_output_rate,
            **{f"{name} accuracy": s.field_accuracy.get(name) for name in summary.fields},
            **({"Keyword coverage": s.keyword_coverage} if summary.has_keywords else {}),
            **({"Safety pass rate": s.safety_pass_rate} if summary.has_forbidden_keywords else {}),
            **{f"{name} score": s.rubric_scores.get(name) for name in summary.rubrics},
        }
        for s in summary.variants
    ]
    rows = [
        [standing.id, *["-" if rate is None else percent(rate) for rate in rates.values()]]
        for standing, rates in zip(summary.variants, columns, strict=True)
    ]
    return Table(["Variant", *[wording.titled(name) for name in columns[0]]], rows)


def cost_table(summary: Summary) -> Table:
    costs = {
        "Cost": [standing.cost for standing in summary.variants],
        "Of which judge": [standing.judge_cost for standing in summary.variants],
    }
    known = {title: column for title, column in costs.items() if set(column) != {None}}
    # The ranking of a grid has a mean latency already.
    has_average = not compares_models(summary)
    rows = [
        [
            s.id,
            *[f"{s.average_latency_ms:,.0f} ms"] * has_average,
            *[f"{ms:,.0f} ms" for ms in (s.p50_latency_ms, s.p95_latency_ms)],
            *["-" if n is None else f"{n:,}" for n in (s.prompt_tokens, s.completion_tokens)],
            *["-" if cost is None else f"{cost:,.4f}" for cost in its_costs],
        ]
        for s, *its_costs in zip(summary.variants, *known.values(), strict=True)
    ]
    latencies = ["Average latency", "p50", "p95"] if has_average else ["Latency p50", "p95"]
    return Table(["Variant", *latencies, "Tokens in", "Tokens out", *known], rows)


def comparisons(summary: Summary) -> Iterator[Block]:
    yield from paired("How sure", summary.comparisons, summary)
    yield from against_record(summary)
    yield from drift(summary)


def against_record(summary: Summary) -> Iterator[Block]:
    if since := summary.since_promotion:
        yield from paired("Against the champion's recorded outcomes", since.comparisons, None)


def drift(summary: Summary) -> Iterator[Block]:
    if summary.drift:
        yield Heading("Since the baseline night")
        yield Bullets([wording.drift_sentence(found) for found in summary.drift])


def paired(title: str, found: list[Comparison], summary: Summary | None) -> Iterator[Block]:
    if found:
        yield Heading(title)
    for comparison in found:
        tone = wording.VERDICT_TONES[comparison.verdict]
        yield Paragraph(wording.comparison_sentence(comparison), tone)
        if details := list(wording.comparison_details(comparison, summary)):
            yield Bullets(details)


def failures(summary: Summary) -> Iterator[Block]:
    lines = [
        wording.reason_sentence(standing, found)
        for standing in summary.variants
        for found in standing.reasons[:MOST_REASONS]
    ]
    lines += [
        f"{s.id}: flaky, passing only some repeats, on {listing(s.flaky_cases)}"
        for s in summary.variants
        if s.flaky_cases
    ]
    if lines:
        yield Heading("Why cases fail")
        yield Bullets(lines)


def slice_rows(ranking: Sequence[Standing]) -> list[tuple[Slice, ...]]:
    """Each slice under each variant that ran on every case, unless one has it all as examples."""
    whole = [standing for standing in ranking if not standing.partial]
    rows = grouped((part for s in whole for part in s.slices), lambda part: (part.by, part.value))
    return [tuple(row) for row in rows.values() if len(row) == len(whole)]


def slices(summary: Summary) -> Iterator[Block]:
    whole = [standing for standing in summary.variants if not standing.partial]
    whole = whole[:MOST_VARIANTS_SLICED]
    parts = slice_rows(whole)
    if not parts:
        return
    weakest = sorted(parts, key=lambda part: part[0].pass_rate)[:MOST_SLICES]
    cut = f" (the {MOST_SLICES} weakest of {len(parts):,})" if len(parts) > MOST_SLICES else ""
    yield Heading(f"Pass rate by slice{cut}")
    rows = [
        [
            f"{part[0].by} {excerpt(wording.readable_label(part[0].value), 40)}",
            wording.slice_size(part),
            *[percent(each.pass_rate) for each in part],
        ]
        for part in parts
        if part in weakest
    ]
    yield Table(["Slice", "Cases", *[standing.id for standing in whole]], rows)


def distinct_prompts(summary: Summary) -> list[Variant]:
    """Each prompt once, however many models it ran on."""
    return list({variant.prompt_id: variant for variant in summary.prompts}.values())


def _about(prompt: Variant) -> Iterator[str]:
    yield ", ".join(filter(None, (prompt.owner, prompt.date, prompt.notes)))
    yield ", ".join(
        f"{key}: {value}"
        for key, value in [("parent", prompt.parent), ("method", prompt.method)]
        if value
    )
    for key, value in prompt.metadata.items():
        items = value if isinstance(value, list) else [value]
        if texts := [wording.value_text(item) for item in items if item not in (None, "")]:
            yield f"{key}: {', '.join(texts)}"


def metadata(summary: Summary) -> Iterator[Block]:
    lines = [
        f"{prompt.prompt_id}: {'; '.join(known)}"
        for prompt in distinct_prompts(summary)
        if (known := [excerpt(part, 300) for part in _about(prompt) if part])
    ]
    if lines:
        yield Heading("Owners and notes")
        yield Bullets(lines)
