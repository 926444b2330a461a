"""The ground on which a challenger may replace the champion."""

from typing import Literal

from promptab.decision.summary import Comparison, SincePromotion

Basis = Literal["first", "better", "no_worse", "breaks_nothing", "renewed", "forced"]


def challenger_basis(
    variant: str, in_run: Comparison | None, since: SincePromotion | None
) -> tuple[Basis, Comparison | None]:
    """Return the basis, and the comparison that gives it.

    `in_run` is against the champion in the same run, which counts only if that ran as promoted.
    """
    found = in_run
    # A variant that fails the gate against the champion is not excused by the record.
    if since and since.compares_with_record and not (in_run and in_run.verdict == "worse"):
        found = next((c for c in since.comparisons if c.variant == variant), None)
        if since.scoring_changes or since.has_other_rules:
            return "forced", found
    if found is None:
        return "forced", None
    if found.verdict == "better":
        return "better", found
    return "forced" if found.broken else "breaks_nothing", found
