"""What `promptab blame` found, as notes within a pair's diff."""

from collections.abc import Iterator, Sequence

from promptab.decision.blame import Blame, BlamedChange
from promptab.reports.blocks import Piece, Tone
from promptab.reports.html.sides import Row, Sides
from promptab.store.blames import stored_blames
from promptab.text import counted, displayable, excerpt, listing

Line = tuple[str, list[Piece]]
_PARTNERS = {"both": "only together with", "either": "alone, and so does"}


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
    return pairs


def _lines(diff: Sequence[Line]) -> Iterator[Line]:
    """Split the passages, so that a note can stand under one line."""
    for kind, pieces in diff:
        line: list[Piece] = []
        for piece in pieces:
            for place, text in enumerate(_text(piece).split("\n")):
                if place:
                    yield kind, line
                    line = []
                line.append(text if isinstance(piece, str) else (text, piece[1]))
        yield kind, line


def _text(*pieces: Piece) -> str:
    return "".join(piece if isinstance(piece, str) else piece[0] for piece in pieces)


def _line_of(change: BlamedChange, diff: Sequence[Line], start: int) -> int | None:
    """The first line from `start` on that is the change, or else holds it."""
    kind, text = ("added", change.added) if change.added.strip() else ("removed", change.removed)
    sought = displayable(text).strip().split("\n")[-1].strip()
    found = [
        (_text(*pieces).strip() != sought, place < start, place)
        for place, (its_kind, pieces) in enumerate(diff)
        if (its_kind == kind and sought in _text(*pieces))
        or (
            its_kind == "setting"
            and _text(*pieces).lower().startswith(change.place.replace("_", ""))
        )
    ]
    return min(found)[-1] if found else None


def _notes(blame: Blame, diff: Sequence[Line], places: dict[str, int]) -> Iterator[Row]:
    def note(key: str, text: str, cases: Sequence[str] = (), tone: Tone = "plain") -> Row:
        known = [places[case] for case in cases if case in places]
        return {"key": key, "text": displayable(text), "cases": known, "tone": tone}

    line = 0
    for change in blame.changes:
        found = _line_of(change, diff, line)
        line = found or line
        effects: list[tuple[str, list[str], Tone]] = [
            ("broke", change.broke, "bad"),
            ("fixed", change.fixed, "good"),
        ]
        for verb, cases, tone in effects:
            if cases:
                text = _effect(change, verb, cases, blame)
                yield note(f"{change.number}-{verb}", text, cases, tone) | {"after": found}
    if rest := [change for change in blame.changes if not (change.broke or change.fixed)]:
        yield note(
            "rest",
            f"No case was traced to {len(rest):,} of {counted(len(blame.changes), 'change')}.",
        )
    if cases := blame.noise:
        text = f"Noise: {counted(len(cases), 'case')} both passed and failed under one prompt."
        yield note("noise", text, cases, "caution")
    if cases := blame.unexplained:
        text = (
            f"Unexplained: {counted(len(cases), 'case')} flipped, with no change shown to be why."
        )
        yield note("unexplained", text, cases, "caution")
    if (repair := blame.repair) and repair.file:
        without = listing([f"change {number}" for number in repair.without])
        passes = f"{repair.passed:,} of the {counted(len(repair.cases), 'case')} that it was asked"
        yield note("repair", f"{repair.file} is the edit without {without}. It passes {passes}.")
    yield from (note("remark", remark) for remark in blame.remarks)


def _effect(change: BlamedChange, verb: str, cases: list[str], blame: Blame) -> str:
    """Names the change too, since one line may hold several."""
    how = "adding" if not change.removed else "changing to" if change.added else "removing"
    quoted = excerpt(change.added or change.removed, 70)
    name = f'Change {change.number} ({change.place}), {how} "{quoted}"'
    sentences = [f"{name}, {verb} {counted(len(cases), 'case')}."]
    places = {each.number: each.place for each in blame.changes}
    for partner in change.partners:
        if shared := set(partner.cases).intersection(cases):
            other = f"change {partner.change} ({places[partner.change]})"
            sentences.append(
                f"It flips {len(shared):,} of them {_PARTNERS[partner.needs]} {other}."
            )
    return " ".join(sentences)
