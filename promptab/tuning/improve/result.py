"""What `improve` found, as data and as a report."""

from collections.abc import Iterator
from typing import Literal

from promptab.decision.record import Record
from promptab.decision.summary import Comparison
from promptab.model.meter import Meter
from promptab.promotion.confirm import Confirmation
from promptab.promotion.wording import verdict
from promptab.reports.blocks import Block, Bullets, Diff, Facts, Heading, Paragraph
from promptab.text import counted, listing


class Spending(Record):
    # Requests to all models, retries and probes included.
    sent: int
    cached: int
    limit: int
    # Of the calls that were sent. None if unknown.
    tokens: int | None
    cost: float | None

    @classmethod
    def of(cls, meter: Meter, limit: int, cached: int) -> "Spending":
        return cls(
            sent=max(meter.requests, meter.calls),
            cached=cached,
            limit=limit,
            tokens=meter.tokens or None,
            cost=round(meter.cost, 9) if meter.is_priced and meter.calls else None,
        )


class Improvement(Record):
    """It is true if a prompt was confirmed, and so written."""

    # From the project's folder.
    file: str | None = None
    confirmed: bool = False
    # The new prompt's id in a run.
    variant: str | None = None
    parent: str
    rival: str
    method: str
    mode: Literal["live", "mock"]
    # Which cases confirm: the project's holdout, or a share of the working cases.
    confirmed_on: Literal["holdout", "share"]
    # Why there is no file, if there is none.
    reason: str | None = None
    # From the parent to the finalist, as the lines of a `Diff`.
    diff: list[str] = []
    # The cases that the finalist shows as examples, with their groups.
    example_cases: list[str] = []
    # The finalist against the rival on working cases. It was chosen on them, so there is no test.
    working: Comparison | None = None
    confirmation: Confirmation | None = None
    # The method's own.
    notes: list[str] = []
    remarks: list[str] = []
    calls: Spending

    def __bool__(self) -> bool:
        return self.confirmed

    @property
    def headline(self) -> str:
        said = f"Wrote {self.file}." if self.file else f"No new prompt. {self.reason}"
        return said + " This ran on the mock, so it is no evidence." * (self.mode == "mock")


def improvement_blocks(found: Improvement) -> Iterator[Block]:
    """The result comes last, where a long diff cannot push it off the screen."""
    if found.notes:
        yield Heading(f"The search, by {found.method}")
        yield Bullets(found.notes)
    if found.diff:
        yield Heading(f"From {found.parent} to the finalist")
        yield Diff(found.diff)
    if working := found.working:
        yield Heading(f"Against {found.rival} on {counted(working.cases, 'working case')}")
        yield Facts(
            [("Fixed", _cases(working.fixed_cases)), ("Broke", _cases(working.broken_cases))]
        )
        yield Paragraph("The finalist was chosen on these cases, so they flatter it.")
    if found.example_cases:
        yield Paragraph(
            "Its examples, and their groups, are no evidence for it here or in any later run: "
            f"{listing(found.example_cases)}."
        )
    calls = found.calls
    yield Heading("Calls")
    yield Facts(
        [
            ("Sent", f"{calls.sent:,} of at most {calls.limit:,}, and {calls.cached:,} cached"),
            *([("Tokens", f"{calls.tokens:,}")] if calls.tokens else []),
            *([("Cost", f"{calls.cost:.4g}")] if calls.cost is not None else []),
        ]
    )
    yield Heading("Result")
    if found.confirmation:
        yield from map(Paragraph, verdict(found.confirmation))
    yield Paragraph(found.headline, "good" if found and found.mode == "live" else "caution")
    yield from map(Paragraph, found.remarks)


def _cases(ids: list[str]) -> str:
    return f"{len(ids):,} ({listing(ids)})" if ids else "0"
