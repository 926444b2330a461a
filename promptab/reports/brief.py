"""What `run` prints: the verdict and the edit first, and as much more as fits on one screen."""

from collections.abc import Callable, Iterator

from promptab.decision.summary import Summary
from promptab.reports import edits, grid, sections, wording
from promptab.reports.blocks import Block, Bullets, Facts, Paragraph
from promptab.reports.facts import brief_facts
from promptab.store.runs import Run
from promptab.text import counted

MOST_EDITS, MOST_NOTICES, MOST_RANKED, MOST_COMPARISONS = 3, 5, 6, 2


def fitted(run: Run, room: int, height: Callable[[list[Block]], int]) -> list[Block]:
    """The blocks for `room` lines, where `height` gives the lines that some blocks take."""
    summary, notes = run.summary, edits.notes_of(run)
    top, end = _top(summary, notes, 5), _end(summary)
    spare = room - height([*top, end])
    if spare < 0:
        # The path of the results names the run too.
        return [*_top(summary, notes, 2), Facts([pair for pair in end.pairs if pair[0] != "Run"])]
    for extra in filter(None, _extras(summary) if summary.variants else ()):
        if (needed := height(extra) + 1) <= spare:
            top, spare = top + extra, spare - needed
    return [*top, end]


def _top(summary: Summary, notes: edits.Notes, most: int) -> list[Block]:
    blocks = [*sections.answers(summary)] if summary.answers else []
    blocks += sections.verdict(summary)
    headlines = [*edits.headlines(summary, MOST_EDITS)]
    if headlines:
        # The worst edit's details follow its sentence.
        blocks += [headlines[0], *edits.in_brief(edits.changes(summary)[0], summary, notes, most)]
    elif stopped := edits.stopped_on(summary):
        blocks.append(Paragraph(wording.comparison_sentence(stopped[0]), "bad"))
        blocks += edits.in_brief(stopped[0], summary, notes, most)
    blocks += [*headlines[1:], *sections.winner(summary), *sections.evidence(summary)]
    notices = [*sections.notices(summary)]
    blocks += notices[:MOST_NOTICES]
    if rest := notices[MOST_NOTICES:]:
        blocks.append(Paragraph(f"`promptab report` has {counted(len(rest), 'more remark')}."))
    return [*blocks, *_ranking(summary)] if summary.variants else blocks


def _ranking(summary: Summary) -> Iterator[Block]:
    is_grid = sections.compares_models(summary) and len(summary.variants) > MOST_RANKED
    table = grid.grid_table(summary) if is_grid else sections.ranking_table(summary)
    yield table._replace(rows=table.rows[:MOST_RANKED])
    if rest := table.rows[MOST_RANKED:]:
        yield Paragraph(f"And {len(rest):,} more.")


def _extras(summary: Summary) -> Iterator[list[Block]]:
    """The parts that are shown if there is room, the most telling first."""
    yield [*sections.drift(summary)]
    winner = summary.standing(summary.winner or "")
    reasons = [wording.reason_sentence(winner, found) for found in winner.reasons]
    yield [Bullets(reasons[: sections.MOST_REASONS])] if reasons else []
    yield [sections.checks_table(summary)]
    tested = [wording.comparison_sentence(c) for c in summary.comparisons[:MOST_COMPARISONS]]
    yield [Bullets(tested)] if tested else []
    yield [sections.cost_table(summary)]


def _end(summary: Summary) -> Facts:
    more = ("More", "`promptab report`, or `promptab view` for a browser.")
    return Facts([*brief_facts(summary), *sections.way_on(summary).pairs, more])
