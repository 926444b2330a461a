"""What the header says of an edit, or of another run."""

from collections.abc import Sequence
from typing import NamedTuple

from promptab.decision.summary import Comparison
from promptab.reports import edits, wording
from promptab.reports.blocks import Tone
from promptab.store.comparison import compare_runs
from promptab.store.runs import Run


class Headline(NamedTuple):
    comparison: Comparison
    sentence: str
    tone: Tone
    remarks: Sequence[str] = ()


def headlines_of(run: Run, against: Run | None) -> list[Headline]:
    """The worst first, and last those that flipped no case."""
    summary = run.summary
    if against:
        found = [
            Headline(c, wording.comparison_sentence(c), edits.tone(c))
            for c in compare_runs(run, against)
        ]
    else:
        remarks = {previous.prompt.id: previous.remarks for previous in summary.previous.values()}
        found = [
            Headline(c, edits.sentence(c, summary), edits.tone(c), remarks.get(c.baseline, ()))
            for c in edits.changes(summary)
        ]
    return sorted(found, key=lambda each: (each.tone == "plain", each.comparison.difference))
