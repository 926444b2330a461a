"""Each variant's pass rate beside its cost and latency."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from promptab.decision.summary import Standing, Summary
from promptab.reports import wording
from promptab.reports.blocks import Block, Paragraph, Table
from promptab.text import counted, percent

COST_TITLE = "Cost per 1,000 calls"
LATENCY_TITLE = "Unqueued latency"

# "-" is for a partial variant, whose figures are of other cases.
Unbeaten = Literal["yes", "no", "unknown", "-"]


class Tradeoff(NamedTuple):
    standing: Standing
    # The model's own, per 1,000 calls.
    cost: float | None
    # Unqueued, in whole milliseconds as shown, so that no hidden digit decides a mark.
    latency: int
    unbeaten: Unbeaten = "-"

    @property
    def cost_text(self) -> str:
        if self.cost is None:
            return "unknown"
        return f"{self.cost:.1g}" if 0 < self.cost < 0.0001 else f"{self.cost:,.4f}"

    @property
    def latency_text(self) -> str:
        return f"{self.latency:,} ms"


def tradeoffs_of(summary: Summary) -> list[Tradeoff]:
    """In rank order."""
    rows = [
        Tradeoff(s, cost_per_thousand(s, summary.repeats), round(s.unqueued_latency_ms))
        for s in summary.variants
    ]
    whole = [row for row in rows if not row.standing.partial]
    return [
        row if row.standing.partial else row._replace(unbeaten=_unbeaten(row, whole, summary))
        for row in rows
    ]


def has_costs(rows: Sequence[Tradeoff]) -> bool:
    return any(row.cost is not None for row in rows)


def table(summary: Summary) -> Table:
    rows = tradeoffs_of(summary)
    priced = has_costs(rows)
    figures = ["Pass rate", "95% interval", *[COST_TITLE] * priced, LATENCY_TITLE]
    cells = [
        [
            row.standing.id,
            percent(row.standing.pass_rate),
            wording.interval_of(row.standing),
            *[row.cost_text] * priced,
            row.latency_text,
            row.unbeaten,
        ]
        for row in rows
    ]
    return Table(["Variant", *figures, "Unbeaten"], cells)


def explanation(summary: Summary) -> Iterator[Block]:
    """What the mark means, and which variants would save cost or time."""
    rows = tradeoffs_of(summary)
    if has_costs(rows):
        yield Paragraph("Unbeaten: no other beats it on pass rate, cost and latency at once.")
    else:
        yield Paragraph(
            "Unbeaten: no other beats it on pass rate and latency at once. "
            "Cost is unknown: it needs Prices and token counts."
        )
    if summary.mode == "live" and (sentence := _cheapest_and_fastest(rows, summary)):
        yield Paragraph(sentence)


def cost_per_thousand(standing: Standing, repeats: int) -> float | None:
    if standing.cost is None:
        return None
    own = standing.cost - (standing.judge_cost or 0)
    # Rounded, so that the subtraction's float noise cannot tell two equal costs apart.
    return round(max(own, 0) * 1000 / (standing.cases * repeats), 9)


def _unbeaten(row: Tradeoff, whole: Sequence[Tradeoff], summary: Summary) -> Unbeaten:
    """Another beats it by being behind on nothing and ahead on something."""
    found: Unbeaten = "yes"
    for other in whole:
        quality = _lead(other.standing, row.standing, summary)
        leads: list[float] = [quality or 0, row.latency - other.latency]
        if other is row or min(leads) < 0:
            continue
        if row.cost is not None and other.cost is not None:
            leads.append(row.cost - other.cost)
        elif has_costs(whole):
            found = "unknown"
            continue
        if min(leads) >= 0 and quality is None:
            found = "unknown"
        elif min(leads) >= 0 and max(leads) > 0:
            return "no"
    return found


def _lead(first: Standing, second: Standing, summary: Summary) -> float | None:
    """In pass rate. Prompts with different example cases have one only if they were paired."""
    if first.examples.keys() == second.examples.keys():
        return first.pass_rate - second.pass_rate
    for c in [*summary.comparisons, *summary.against_winner]:
        if {c.variant, c.baseline} == {first.id, second.id}:
            return c.difference if c.variant == first.id else -c.difference
    return None


def _not_shown_worse(summary: Summary) -> dict[str, tuple[float, float]]:
    """Those tested against the winner and not shown worse: its lead, and that lead at most."""
    leads = {}
    for c in summary.comparisons:
        if c.interval and c.variant == summary.winner and c.verdict != "better":
            leads[c.baseline] = c.difference, c.interval[1]
        elif c.interval and c.baseline == summary.winner and c.verdict != "worse":
            leads[c.variant] = -c.difference, -c.interval[0]
    return leads


def _distance(lead: float, at_most: float) -> str:
    measured = f"{abs(lead) * 100:.1f} points {'behind' if lead > 0 else 'ahead'}"
    worst = f", perhaps up to {at_most * 100:.1f} behind" if at_most > 0 else ""
    return f"{measured if lead else 'level'} in this run{worst}"


def _cheapest_and_fastest(rows: Sequence[Tradeoff], summary: Summary) -> str | None:
    leads = _not_shown_worse(summary)
    if not leads:
        return None

    def named(row: Tradeoff) -> str:
        name = row.standing.id
        if name == summary.winner:
            return "the winner"
        gate = "; it misses the gate" if row.standing.shortfalls else ""
        return f"{name} ({_distance(*leads[name])}{gate})"

    among = [row for row in rows if row.standing.id in (summary.winner, *leads)]
    priced = [row for row in among if row.cost is not None]
    fastest = min(among, key=lambda row: row.latency)
    found = f"the fastest is {named(fastest)}"
    if len(priced) > 1:
        cheapest = min(priced, key=lambda row: row.cost or 0)
        title = "the cheapest" if priced == among else "the cheapest with a known cost"
        found = f"{title}{'' if cheapest is fastest else f' is {named(cheapest)},'} and {found}"
    others = counted(len(leads), "variant")
    return f"Of the winner and the {others} tested against it and not shown worse, {found}."
