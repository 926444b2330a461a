"""What became of each case on each side, as the page shows it and filters by it."""

from typing import NamedTuple

from promptab.reports.blocks import Tone
from promptab.reports.html.sides import Side, Sides


class Tally(NamedTuple):
    """The repeats of one case on one side. All are zero if it has no stored result."""

    passed: int = 0
    failed: int = 0
    unscored: int = 0
    unanswered: int = 0


class Mark(NamedTuple):
    sign: str
    words: str
    tone: Tone
    # The choices of "Show" that list the case.
    filters: tuple[str, ...]


def tallies_of(sides: Sides) -> list[list[Tally]]:
    """By side, then by case."""
    counts = [[Tally()] * len(sides.case_places) for _ in sides.all]
    # Few tallies differ, so they are shared.
    known: dict[Tally, Tally] = {}
    for case, side, row in sides.rows("passed", "ending"):
        kind = {True: "passed", False: "failed", None: "unscored"}[row["passed"]]
        kind = "unanswered" if row["ending"] is None else kind
        was = counts[side][case]
        now = was._replace(**{kind: getattr(was, kind) + 1})
        counts[side][case] = known.setdefault(now, now)
    return counts


def shares_of(tallies: list[Tally]) -> dict[int, float]:
    """The share of repeats that passed, for each case with every repeat scored."""
    return {
        case: passed / (passed + failed)
        for case, (passed, failed, unscored, unanswered) in enumerate(tallies)
        if passed + failed and not unscored + unanswered
    }


def marks_of(side: Side, tallies: list[Tally]) -> list[Mark]:
    marks = {tally: _mark(tally, side) for tally in set(tallies)}
    return [marks[tally] for tally in tallies]


def _mark(tally: Tally, side: Side) -> Mark:
    passed, failed, unscored, unanswered = tally
    summary, repeats = side.run.summary, sum(tally)
    if not repeats:
        if not side.is_own:
            return Mark("n/a", "not run on this case", "plain", ())
        if any(s.id == side.name and s.examples and not s.partial for s in summary.variants):
            return Mark("n/a", "not counted: an example in this prompt", "plain", ())
        why = ": the race stopped first" if summary.variants or summary.partial else ""
        return Mark("n/a", f"not asked{why}", "plain", ("unasked",))
    if summary.status == "unscored":
        return Mark("○", "answered", "plain", ())
    filters = ("failing",) * bool(failed) + ("flaky",) * bool(passed and failed)
    if unscored or unanswered:
        names = ("passed", "failed", "not scored", "with no answer")
        words = ", ".join(f"{n} {name}" for n, name in zip(tally, names, strict=True) if n)
        if repeats in (unscored, unanswered):
            words = "not scored" if unscored else "no answer"
        sign = "–" if unanswered == repeats else "?"  # noqa: RUF001
        return Mark(sign, words, "caution", (*filters, "unanswered"))
    if not failed:
        return Mark("✓", "passed", "good", ("passing",))
    if not passed:
        return Mark("✗", "failed", "bad", filters)
    return Mark(f"{passed}/{repeats}", f"passed {passed} of {repeats}", "caution", filters)
