"""The JSON that the page's script reads, written row by row so that no table is held whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from markupsafe import Markup
from pydantic_core import to_json

from promptab.reports.html.answers import answer_entry, columns_of
from promptab.reports.html.cases import case_entry
from promptab.reports.html.limits import share_of_page
from promptab.reports.html.outcomes import Mark, Tally, marks_of
from promptab.reports.html.sides import Sides
from promptab.text import printable


def page_data(sides: Sides, tallies: list[list[Tally]], **parts: object) -> Iterator[Markup]:
    """One JSON object in pieces. An answer is (case, side, answer)."""
    run = sides.run
    limit, ever_missed = _survey(sides)
    columns = dict.fromkeys(name for side in sides.all for name in columns_of(side.run.summary))
    yield _json(_sides_and_marks(sides, tallies) | parts | {"limit": limit})[:-1]
    yield from _member("cases", (case_entry(row, run.summary, limit) for row in run.rows("cases")))
    answers = (
        (case, side, answer_entry(row, ever_missed[case], sides.all[side].run.summary, limit))
        for case, side, row in sides.rows(*columns)
    )
    yield from _member("answers", answers)
    yield Markup("}")


def _survey(sides: Sides) -> tuple[int, dict[int, set[str]]]:
    """The most characters shown of a case or answer, and by case the keywords ever missed."""
    cases = sides.run.rows("cases", "message", "details")
    lengths = [len(row["message"]) + len(row["details"]) for row in cases]
    ever_missed: dict[int, set[str]] = defaultdict(set)
    for case, _, row in sides.rows("response", "tool_calls", "missed_keywords"):
        lengths.append(len(row["response"] or "") + len(row.get("tool_calls") or ""))
        ever_missed[case].update(row["missed_keywords"] or ())
    return share_of_page(lengths), ever_missed


def _sides_and_marks(sides: Sides, tallies: list[list[Tally]]) -> dict[str, object]:
    """A side's `marks` has, for each case, a place in the list of distinct marks."""
    marks: dict[Mark, int] = {}
    entries = [
        {
            "name": printable(side.name),
            "isOwn": side.is_own,
            "marks": [marks.setdefault(mark, len(marks)) for mark in marks_of(side, its_tallies)],
        }
        for side, its_tallies in zip(sides.all, tallies, strict=True)
    ]
    return {"sides": entries, "marks": [mark._asdict() for mark in marks]}


def _member(name: str, items: Iterable[object]) -> Iterator[Markup]:
    yield Markup(',"%s":[') % name
    for place, item in enumerate(items):
        yield _json(item, "," if place else "")
    yield Markup("]")


def _json(value: object, lead: str = "") -> Markup:
    """With no `<` in it, nothing can end the element that holds it."""
    return Markup(lead + to_json(value).replace(b"<", rb"\u003c").decode())
