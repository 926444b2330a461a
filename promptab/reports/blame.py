"""What `promptab blame` found, as blocks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptab.decision.blame import Blame, BlamedChange, Repair
from promptab.reports.blocks import Block, Bullets, Heading, Paragraph, Tone, Verbatim
from promptab.reports.diff import excerpt_of_change
from promptab.text import counted, excerpt, listing

_SHARED = {
    "both": ", only together with change {}",
    "either": ", as change {} also does alone",
}


class Finding(NamedTuple):
    """A sentence, and the cases that it speaks of, which each format lists in its own way."""

    text: str
    cases: Sequence[str] = ()
    tone: Tone = "plain"


def blame_blocks(blame: Blame) -> Iterator[Block]:
    broken, fixed = len(blame.broken_cases), len(blame.fixed_cases)
    yield Paragraph(
        f"{blame.after.id} differs from {blame.before.id} by "
        f"{counted(len(blame.changes), 'change')}. "
        f"Of {counted(blame.cases, 'case')}{' on the mock' * (blame.mode == 'mock')}, "
        f"that broke {broken:,} and fixed {fixed:,}."
    )
    guilty = [change for change in blame.changes if change.broke or change.fixed]
    for change in sorted(guilty, key=lambda change: (-len(change.broke), -len(change.fixed))):
        yield Heading(f"Change {change.number}, {change.place}")
        yield _diff(change)
        yield from map(_paragraph, effects(change))
    if (broken or fixed) and (others := [c for c in blame.changes if c not in guilty]):
        yield Heading("Not shown to flip any case")
        yield Bullets([f"Change {c.number}, {c.place}: {in_short(c)}" for c in others])
    if blame.noise or blame.unexplained:
        yield Heading("Cases with no cause")
    yield from map(_paragraph, _causeless(blame))
    if blame.repair:
        yield Heading("The edit without its harmful changes")
    yield from map(_paragraph, _advice(blame))
    yield Heading("Calls")
    judge = f" The judge got {blame.judge_calls.sent:,}." if blame.judge_calls else ""
    yield Paragraph(f"{blame.calls.sent:,} sent, {blame.calls.cached:,} cached.{judge}")


def effects(change: BlamedChange) -> list[Finding]:
    """A sentence for the cases that it broke or fixed alone, and for those of each partner."""
    shared = [(set(p.cases), _SHARED[p.needs].format(p.change)) for p in change.partners]
    alone = {*change.broke, *change.fixed}.difference(*(cases for cases, _ in shared))
    kinds: list[tuple[str, list[str], Tone]]
    kinds = [("Broke", change.broke, "bad"), ("Fixed", change.fixed, "good")]
    return [
        Finding(f"{verb} {counted(len(cases), 'case')}{how}", cases, tone)
        for verb, flipped, tone in kinds
        for among, how in [(alone, ""), *shared]
        if (cases := [case for case in flipped if case in among])
    ]


def leftovers(blame: Blame) -> Iterator[Finding]:
    """All that belongs to no one change."""
    yield from _causeless(blame)
    yield from _advice(blame)


def _paragraph(finding: Finding) -> Paragraph:
    text, cases, tone = finding
    return Paragraph(f"{text}: {listing(cases)}." if cases else text, tone)


def _causeless(blame: Blame) -> Iterator[Finding]:
    for title, cases, why in [
        ("Noise", blame.noise, "both passed and failed with no change of meaning"),
        ("Cannot tell", blame.unexplained, "could not be traced to one change or to two"),
    ]:
        if cases:
            yield Finding(f"{title}. {counted(len(cases), 'case')} {why}", cases, "caution")


def _advice(blame: Blame) -> Iterator[Finding]:
    if blame.repair:
        yield from map(Finding, _repair_sentences(blame, blame.repair))
    yield from (Finding(remark, tone="caution") for remark in blame.remarks)


def _repair_sentences(blame: Blame, repair: Repair) -> Iterator[str]:
    without = f"change{'s' * (len(repair.without) > 1)} {listing([*map(str, repair.without)])}"
    model = f" on {repair.model}" if repair.model and repair.model != blame.after.model else ""
    rest = blame.cases - len(repair.cases)
    yield (
        f"Without {without}, the prompt{model} passes {repair.passed:,} of the "
        f"{counted(len(repair.cases), 'flipped case')} that it was asked. {blame.after.id} passes "
        f"{repair.passed_after:,} of them, and {blame.before.id} {repair.passed_before:,}."
        + (f" It was not asked the other {rest:,}." if rest else "")
    )
    if repair.file:
        yield f"It is saved as {repair.file}. Run it on every case before you rely on it."
    elif repair.is_better:
        yield "To get it as a new file in the prompt folder, repeat `promptab blame` with --save."
    else:
        yield "That is no better, so it is not offered."


def _diff(change: BlamedChange) -> Verbatim:
    if change.removed == change.added:
        return Verbatim(in_short(change))
    sides = [("-", change.removed), ("+", change.added)]
    return Verbatim(
        "\n".join(f"{sign} {line}" for sign, text in sides for line in text.splitlines())
    )


def in_short(change: BlamedChange) -> str:
    if change.removed == change.added:
        return (
            f"moved or spaced otherwise: {excerpt(change.added, 60)}" if change.added else "spacing"
        )
    text, *others = filter(None, (change.added, change.removed))
    verb = "now" if change.removed and change.added else "added" if change.added else "removed"
    return f'{verb} "{excerpt_of_change(text, others, 60)}"'
