"""Reports other than a run's own: one case, failing cases, and the history."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from promptab.decision.summary import Summary
from promptab.errors import InputError
from promptab.reports import case_text, grid, wording
from promptab.reports.blocks import Block, Bullets, Facts, Heading, Paragraph, Table, Verbatim
from promptab.store.runs import Run
from promptab.text import counted, excerpt, listing, percent, suggestion

MOST_FAILING_CASES = 100
_BARS = "▁▂▃▄▅▆▇█"


def one_case(run: Run, case_id: str) -> Iterator[Block]:
    case = next((row for row in run.rows("cases") if row["case_id"] == case_id), None)
    if case is None:
        raise InputError(
            f"{run.id} has no case {case_id}. {suggestion(case_id, run.case_hashes())}"
        )
    yield Heading(
        f"Case {case_id} in run {run.id} ({run.summary.mode}{', trial' * run.summary.trial})"
    )
    yield from map(Verbatim, filter(None, [*case_text.earlier_turns(case), case["message"]]))
    if facts := case_text.case_facts(case, run.summary):
        yield Facts(facts)
    ranks = {standing.id: rank for rank, standing in enumerate(run.ranking)}
    columns = ("variant_id", "case_id", "repeat", "passed", "response", "tool_calls", "notes")
    fields = run.summary.fields
    more = [f"credit_{name}" for name in fields] + [f"reason_{n}" for n in run.summary.rubrics]
    stored = [run.rows("results", *columns, *more)]
    if run.summary.previous:
        stored.append(run.rows("previous", *columns, *more))
        ranks |= {was.prompt.id: ranks.get(name, 0) for name, was in run.summary.previous.items()}
    rows = [row for row in itertools.chain(*stored) if row["case_id"] == case_id]
    if run.summary.partial and not rows:
        yield Paragraph("The race stopped before this case was asked.")
    for row in sorted(rows, key=lambda row: ranks.get(row["variant_id"], 0)):
        repeat = f", repeat {row['repeat'] + 1}" if run.summary.repeats > 1 else ""
        if row["response"] is None:
            yield Heading(f"{row['variant_id']}{repeat}: no answer")
            continue
        outcome = {True: "passed", False: "failed", None: "not scored"}[row["passed"]]
        yield Heading(f"{row['variant_id']}{repeat}: {outcome}")
        calls = [f"Tool call: {call}" for call in case_text.tool_calls(row)]
        yield from map(
            Verbatim, [row["response"], *calls] if row["response"] or not calls else calls
        )
        notes = row["notes"].split("\n") if row["notes"] else []
        notes += [f"{n}: {credit}" for n in fields if (credit := case_text.partial_credit(row, n))]
        if notes := notes + case_text.reasons_given(row, run.summary):
            yield Bullets(notes)
    for standing in run.ranking:
        if example := standing.examples.get(case_id):
            outcome = f"failed ({listing(sorted(set(example.reasons)))})" * bool(example.reasons)
            yield Heading(f"{standing.id}: {outcome or 'passed'}, as one of its example cases")


def failing_cases(run: Run) -> Iterator[Block]:
    """The winner's first, and then those of the others in rank order."""
    notes: dict[str, dict[str, str]] = defaultdict(dict)
    for row in run.rows("results", "variant_id", "case_id", "passed", "notes"):
        if row["passed"] is False:
            notes[row["variant_id"]].setdefault(row["case_id"], row["notes"].replace("\n", "; "))
    if not notes:
        yield Paragraph("No case failed.")
    for name in sorted((s.id for s in run.ranking if s.id in notes), key=lambda n: n != run.winner):
        rows = [[case, excerpt(note, 200)] for case, note in notes[name].items()]
        cut = f", the first {MOST_FAILING_CASES} shown" if len(rows) > MOST_FAILING_CASES else ""
        yield Heading(f"{name}: {counted(len(rows), 'failing case')}{cut}")
        yield Table(["Case", "Why"], rows[:MOST_FAILING_CASES], figures_from=2)


def history(runs: Iterator[Run], most: int) -> Iterator[Block]:
    """`runs` are newest first."""
    recent = [run.summary for run in itertools.islice(runs, most)]
    if not recent:
        yield Paragraph("No run is stored yet that can be read. Start with `promptab run`.")
        return
    rows = [
        [s.run_id, s.trigger, s.mode, wording.status_of(s), s.winner or "-", _winning_rate(s)]
        for s in recent
    ]
    yield Table(["Run", "Trigger", "Mode", "Status", "Winner", "Pass rate"], rows, figures_from=5)
    yield from _trends([s for s in reversed(recent) if not (s.trial or s.partial)])
    summaries = itertools.chain(recent, (run.summary for run in runs))
    nightly = next((summary for summary in summaries if summary.trigger == "nightly"), None)
    if nightly is None:
        yield Paragraph("No nightly has run yet. `promptab serve` schedules one.")
    else:
        yield Paragraph(f"Last nightly: {_age(nightly.started_at)} ago, {nightly.status}.")


def _trends(summaries: Sequence[Summary]) -> Iterator[Block]:
    trends = defaultdict(list)
    for summary in summaries:
        for standing in (standing for standing in summary.variants if not standing.partial):
            mock = " (mock)" if summary.mode == "mock" else ""
            trends[standing.id + mock].append(standing)
    if not trends:
        return
    # An entry of `Models` keeps its name when it is pointed at another model.
    has_models = any(map(grid.has_grid, summaries))
    rows = []
    for name, standings in sorted(trends.items()):
        models = " → ".join(model for model, _ in itertools.groupby(s.model for s in standings))
        rates = [standing.pass_rate for standing in standings]
        ends = [percent(rates[0]), percent(rates[-1])]
        rows.append([name, *[models] * has_models, _sparkline(rates), *ends])
    yield Heading("Pass rate, oldest first")
    header = ["Variant", *["Model"] * has_models, "Trend", "First", "Last"]
    yield Table(header, rows, figures_from=2 + has_models)


def _winning_rate(summary: Summary) -> str:
    return percent(summary.standing(summary.winner).pass_rate) if summary.winner else "-"


def _sparkline(rates: Sequence[float]) -> str:
    return "".join(_BARS[round(rate * (len(_BARS) - 1))] for rate in rates)


def _age(moment: datetime) -> str:
    minutes = int((datetime.now(UTC) - moment).total_seconds() // 60)
    if minutes < 120:
        return counted(minutes, "minute")
    return counted(minutes // 60, "hour") if minutes < 48 * 60 else counted(minutes // 1440, "day")
