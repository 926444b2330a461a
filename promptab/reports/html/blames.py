"""What `promptab blame` found, as notes within a pair's diff."""

import shlex
from collections.abc import Iterator, Sequence

from promptab.decision.blame import Blame, BlamedChange
from promptab.decision.summary import Summary
from promptab.records.variant import Variant
from promptab.reports.blame import Finding, effects, in_short, leftovers
from promptab.reports.blocks import Piece, unmarked
from promptab.reports.edits import harmful_edit
from promptab.reports.html.sides import Row, Sides
from promptab.reports.prompt_diff import baseline_of
from promptab.store.blames import stored_blames
from promptab.store.runs import Run
from promptab.text import counted, displayable, squash

Line = tuple[str, list[Piece]]


def with_blames(sides: Sides, pairs: list[Row]) -> list[Row]:
    """A blamed pair gains `notes`. Each has `after`, the line of the diff that it stands under."""
    blames = stored_blames(sides.run)
    for pair in pairs:
        before, after = (sides.all[pair[end]].variant for end in ("before", "after"))
        # Two runs may hold the same prompts, with other answers.
        is_own = all(sides.all[pair[end]].run is sides.run for end in ("before", "after"))
        if is_own and (blame := next((b for b in blames if b.is_of(before, after)), None)):
            pair["diff"] = list(_lines(pair["diff"]))
            pair["notes"] = list(_notes(blame, pair["diff"], sides.case_places))
        elif is_own and pair["broken"]:
            pair["hint"] = _command(before, after, sides.run.summary)
    return pairs


def step_after_blame(run: Run) -> str | None:
    """Replaces the advice to run `blame`, once it has been run on that edit."""
    summary = run.summary
    if (edit := harmful_edit(summary)) is None:
        return None
    pair = baseline_of(edit, summary), summary.prompt(edit.variant)
    if not any(blame.is_of(*pair) for blame in stored_blames(run)):
        return None
    return "Blame's findings are under “What changed”. Fix or undo the harmful part, and run again."


def _command(before: Variant, after: Variant, summary: Summary) -> str | None:
    """The command that would explain a pair, if there is one."""
    if after.role != "variant" or after.id not in summary.setups or before.model != after.model:
        return None
    if before.id == f"{after.id}@previous":
        against = []
    elif before.id == summary.champion:
        against = ["--against", "champion"]
    elif before.role == "variant" and before.id in summary.setups:
        against = ["--against", before.id]
    else:
        return None
    mock = ["--mock"] * (summary.mode == "mock")
    return displayable(shlex.join(["promptab", "blame", after.id, *against, *mock]))


def _lines(diff: Sequence[Line]) -> Iterator[Line]:
    """Split the passages, so that a note can stand under one line."""
    for kind, pieces in diff:
        line: list[Piece] = []
        for piece in pieces:
            for place, text in enumerate(unmarked(piece).split("\n")):
                if place:
                    yield kind, line
                    line = []
                line.append(text if isinstance(piece, str) else (text, piece[1]))
        yield kind, line


def _line_of(change: BlamedChange, diff: Sequence[Line], start: int) -> int | None:
    """The line that is the change or holds it, if possible from `start` on."""
    kind, text = ("added", change.added) if change.added else ("removed", change.removed)
    sought = displayable(text).strip().split("\n")[-1].strip()
    lines = [(its_kind, unmarked(*pieces).strip()) for its_kind, pieces in diff]
    found = [
        (line != sought, place < start, place)
        for place, (its_kind, line) in enumerate(lines)
        if (its_kind == kind and sought and sought in line)
        or (its_kind == "setting" and squash(line.partition(":")[0]) == squash(change.place))
    ]
    return min(found)[-1] if found else None


def _notes(blame: Blame, diff: Sequence[Line], places: dict[str, int]) -> Iterator[Row]:
    def note(key: str, finding: Finding, **more: object) -> Row:
        cases = [places[case] for case in finding.cases if case in places]
        return dict(more, key=key, text=displayable(finding.text), cases=cases, tone=finding.tone)

    start = 0
    for change in blame.changes:
        line = _line_of(change, diff, start)
        start = line or start
        # One line may hold several changes, so each note names its own.
        title = displayable(f"Change {change.number}, {change.place}: {in_short(change)}")
        for count, finding in enumerate(effects(change), 1):
            yield note(f"{change.number}.{count}", finding, title=title, after=line)
    if rest := [change for change in blame.changes if not (change.broke or change.fixed)]:
        among = f"{len(rest):,} of {counted(len(blame.changes), 'change')}"
        yield note("rest", Finding(f"Not shown to flip any case: {among}."))
    for count, finding in enumerate(leftovers(blame), 1):
        yield note(f"rest.{count}", finding)
