"""Whether a variant is no worse than its baseline, and what it saves."""

from collections.abc import Iterator

from promptab.decision.summary import Comparison, Standing, Summary
from promptab.reports.blocks import Paragraph
from promptab.reports.tradeoffs import cost_per_thousand
from promptab.scoring.forbidden import FORBIDDEN_KEYWORD

# Latency differs by this much between two runs of one prompt.
LATENCY_NOISE, LATENCY_NOISE_MS = 0.05, 5


def findings(summary: Summary) -> Iterator[Paragraph]:
    """A sentence for each variant against what it would replace."""
    since = summary.since_promotion
    tested = summary.comparisons if summary.champion else summary.against_winner
    if since and since.compares_with_record:
        tested = since.comparisons
    # An edit of the champion's file is one of those already.
    said = [(c.variant, c.fixed_cases, c.broken_cases) for c in tested]
    edits = [c for c in summary.edits if (c.variant, c.fixed_cases, c.broken_cases) not in said]
    standings = {standing.id: standing for standing in summary.variants}
    for found in (c for c in [*tested, *edits] if c.margin):
        ours, theirs = standings[found.variant], standings.get(found.baseline)
        is_live = summary.mode == "live"
        saved = list(_savings(ours, theirs, summary.repeats)) if theirs and is_live else []
        text = sentence(found, f"; it {_joined(saved)}" if saved else "")
        objection = _objection(found, ours) if found.no_worse else ""
        yield Paragraph(text + objection, "good" if found.no_worse and not objection else "caution")


def sentence(found: Comparison, savings: str = "") -> str:
    """Say what a comparison with a margin shows, and if too little, what it would take."""
    assert found.margin is not None and found.largest_loss is not None
    margin, loss = f"the margin of {in_points(found.margin)}", _loss(found)
    if found.no_worse:
        at_most = f"loses at most {loss}" if found.largest_loss > 0 else "loses nothing"
        return (
            f"{found.variant} is no worse than {found.baseline}: it {at_most}, within "
            f"{margin}{savings}."
        )
    if found.cases_needed:
        remedy = f"It would take {about(found.cases_needed, found.cases, found.groups)} to show"
    else:
        remedy = f"It is {-found.difference * 100:.1f} points behind, so more cases would not help"
    return (
        f"{found.variant} is not shown to be as good as {found.baseline}: it may lose up to "
        f"{loss}, over {margin}{savings}. {remedy}."
    )


def why_not_within(found: Comparison | None, margin: float | None) -> str:
    """Say why today's `Gate.Margin` is no basis for a promotion. Empty if there is none."""
    if found is None or margin is None:
        return ""
    if found.margin is None or (margin > found.margin and not found.no_worse):
        return "Gate.Margin was set or widened after that run. Run again for it to count. "
    if found.no_worse and margin >= found.margin:
        return "It is within Gate.Margin of the champion, but not of its recorded outcomes. "
    return f"It may lose up to {_loss(found)}, over Gate.Margin ({in_points(margin)}). "


def in_points(share: float) -> str:
    number = f"{share * 100:.6g}"
    return f"{number} point{'' if number == '1' else 's'}"


def about(needed: int, cases: int, groups: int | None) -> str:
    """Word an estimated number of cases, with the groups that it means for a set like this."""
    grouped = f" in {_rounded_up(-(-needed * groups // cases)):,} groups" if groups else ""
    return f"about {_rounded_up(needed):,} cases{grouped}"


def _rounded_up(number: int) -> int:
    unit: int = 10 ** max(len(str(number)) - 2, 0)
    return -(-number // unit) * unit


def _loss(found: Comparison) -> str:
    """Word the largest loss, with the digits that tell it from the margin."""
    loss, margin = (found.largest_loss or 0) * 100, (found.margin or 0) * 100
    digits = next((n for n in (1, 2) if round(loss, n) not in (0, round(margin, n))), 3)
    return f"{loss:.{digits}f} points"


def _objection(found: Comparison, standing: Standing) -> str:
    if standing.shortfalls:
        return f" But it misses the gate ({standing.shortfalls[0].partition(': ')[2]})."
    if FORBIDDEN_KEYWORD in found.broken_by_check:
        return " But it says a forbidden keyword in a case that it breaks."
    return ""


def _savings(ours: Standing, theirs: Standing, repeats: int) -> Iterator[str]:
    """Name each difference in tokens, cost and latency, whichever way it goes."""
    if change := _change(_tokens(ours), _tokens(theirs)):
        yield f"uses {abs(change):.0%} {'fewer' if change < 0 else 'more'} tokens"
    if change := _change(cost_per_thousand(ours, repeats), cost_per_thousand(theirs, repeats)):
        yield f"costs {abs(change):.0%} {'less' if change < 0 else 'more'}"
    delay = ours.unqueued_latency_ms - theirs.unqueued_latency_ms
    if abs(delay) > max(LATENCY_NOISE * theirs.unqueued_latency_ms, LATENCY_NOISE_MS):
        yield f"answers {abs(delay):,.0f} ms {'sooner' if delay < 0 else 'later'}"


def _tokens(standing: Standing) -> float | None:
    """Per case, since a prompt's figures leave out its example cases."""
    if standing.prompt_tokens is None or standing.completion_tokens is None:
        return None
    return (standing.prompt_tokens + standing.completion_tokens) / standing.cases


def _change(ours: float | None, theirs: float | None) -> float:
    return round(ours / theirs - 1, 2) if ours is not None and theirs else 0


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
