"""A run against another, in every format."""

import json
from collections.abc import Iterator

from promptab.decision.summary import Comparison, Summary
from promptab.reports import edits, margin, markdown, sections, terminal, wording
from promptab.reports.blocks import Block, Facts, Paragraph
from promptab.reports.formats import Format
from promptab.reports.prompt_diff import baseline_of, diff_lines
from promptab.store.comparison import compare_runs
from promptab.store.runs import Run
from promptab.text import counted


def render(later: Run, earlier: Run, kind: Format) -> str:
    match kind:
        case "text":
            return terminal.as_text(blocks(later, earlier))
        case "markdown":
            return markdown.as_markdown(blocks(later, earlier))
        case "json":
            return _as_json(later, earlier)
        case "junit":
            from promptab.reports.junit import two_runs_as_junit

            return two_runs_as_junit(later, earlier)
        case "html":
            from promptab.reports.html import as_html

            return as_html(later, against=earlier)


def blocks(later: Run, earlier: Run) -> Iterator[Block]:
    comparisons = sorted(compare_runs(later, earlier), key=lambda c: c.difference)
    notes = edits.notes_of(later, comparisons)
    yield Facts([("Run", _described(later.summary)), ("Against", _described(earlier.summary))])
    for caution in wording.two_runs_cautions(later.summary, earlier.summary):
        yield Paragraph(caution, "caution")
    unchanged = [c for c in comparisons if _is_unchanged(c, later.summary, earlier.summary)]
    for c in (c for c in comparisons if c not in unchanged):
        title = f"On the {counted(c.cases, 'case')} that both runs share: {c.variant}"
        yield from sections.paired(title, [c], None)
        if c.margin and c.interval:
            yield Paragraph(margin.sentence(c))
        yield from edits.changed_cases(c, notes)
        yield edits.full_diff(c, later.summary, earlier.summary)
    if unchanged:
        names = ", ".join(f"{c.variant} ({counted(c.cases, 'shared case')})" for c in unchanged)
        yield Paragraph(f"The same prompt, settings and outcomes in both runs: {names}.")


def _is_unchanged(c: Comparison, later: Summary, earlier: Summary) -> bool:
    if c.fixed or c.all_broken or c.difference:
        return False
    before, after = baseline_of(c, later, earlier), later.prompt(c.variant)
    return not any(diff_lines(later, before, after, earlier))


def _described(summary: Summary) -> str:
    return f"{summary.run_id}, {summary.mode}, {summary.model}, winner {summary.winner}"


def _as_json(later: Run, earlier: Run) -> str:
    runs = later.summary, earlier.summary
    comparisons = [
        c.model_dump(mode="json")
        | {"sentence": wording.comparison_sentence(c), "diff": edits.full_diff(c, *runs).lines}
        for c in compare_runs(later, earlier)
    ]
    found = {"run_id": later.id, "against": earlier.id, "comparisons": comparisons}
    return json.dumps(found | {"cautions": [*wording.two_runs_cautions(*runs)]}, indent=2) + "\n"
