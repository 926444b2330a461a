"""What a holdout adds to the ground on which a challenger may replace the champion."""

from promptab.decision.basis import Basis, challenger_basis, is_loss
from promptab.decision.holdout import Answer
from promptab.decision.summary import Comparison, SincePromotion


def basis_under_holdout(
    variant: str, in_run: Comparison | None, since: SincePromotion | None, answer: Answer | None
) -> tuple[Basis, Comparison | None]:
    """`challenger_basis`, where only a yes can show `better` or `no_worse`.

    Tuning flatters both on the working cases. `breaks_nothing` claims nothing of other cases.
    """
    basis, found = challenger_basis(variant, in_run, since)
    if found is None or is_loss(found):
        return "forced", found
    if since and since.compares_with_record and (since.scoring_changes or since.has_other_rules):
        return basis, found
    # Where the champion has dropped unannounced, a yes was won against less than was promoted.
    is_doubtful = since and (since.has_dropped or _loses_to_record(variant, since))
    if answer in ("better", "no_worse") and not is_doubtful:
        return answer, found
    return "forced" if found.all_broken else "breaks_nothing", found


def _loses_to_record(variant: str, since: SincePromotion) -> bool:
    return any(c.variant == variant and is_loss(c) for c in since.comparisons)
