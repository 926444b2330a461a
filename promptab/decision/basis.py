"""The ground on which a challenger may replace the champion."""

from typing import Literal

from promptab.decision.summary import Comparison, SincePromotion

Basis = Literal["first", "better", "no_worse", "breaks_nothing", "renewed", "forced"]


def challenger_basis(
    variant: str,
    in_run: Comparison | None,
    since: SincePromotion | None,
    margin: float | None = None,
) -> tuple[Basis, Comparison | None]:
    """Return the basis, and the comparison that gives it.

    `in_run` is against the champion in the same run, which counts only if that ran as promoted.
    `margin` is today's. The loss must be shown to be under both that and the run's own.
    """
    found = in_run
    recorded = next((c for c in since.comparisons if c.variant == variant), None) if since else None
    # A variant that fails the gate against the champion is not excused by the record.
    if since and since.compares_with_record and not (in_run and is_loss(in_run)):
        found = recorded
        if since.scoring_changes or since.has_other_rules:
            return "forced", found
    if found is None:
        return "forced", None
    if found.verdict == "better":
        return "better", found
    if _is_within(found, margin) and not (recorded and is_loss(recorded)):
        return "no_worse", found
    return "forced" if found.all_broken else "breaks_nothing", found


def given_up_after(before: float, gain: float) -> float:
    """Return what promotions as no worse have lost, once one with this gain is added."""
    return max(round(before - gain, 9), 0)


def is_loss(comparison: Comparison) -> bool:
    """Whether a variant is shown worse, and not also shown to be within the margin."""
    return comparison.verdict == "worse" and not comparison.no_worse


def _is_within(found: Comparison, margin: float | None) -> bool:
    if not found.no_worse or margin is None or found.largest_loss is None:
        return False
    return margin == found.margin or found.largest_loss <= margin
