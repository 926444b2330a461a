"""Whether a prompt does worse tonight than on its baseline night, by more than chance."""

import math

from promptab.decision.groups import NO_GROUPS, Groups, group_totals
from promptab.decision.outcomes import differences
from promptab.decision.record import Record
from promptab.decision.statistics import (
    ALPHA,
    chance_of_at_most,
    gains_and_losses,
    least_convincing_mean,
)
from promptab.decision.summary import Drift

NIGHTS_IN_A_MONTH = 30


class Night(Record):
    """One prompt on one night."""

    run_id: str
    model: str
    # By "<hash> <id>" of the case, so that an edited case pairs with nothing.
    shares: dict[str, float]
    scoring_version: int = 1


def find_drift(
    variant: str, tonight: Night, baseline: Night | None, prompts: int, groups: Groups = NO_GROUPS
) -> Drift:
    changes = differences(tonight.shares, baseline.shares) if baseline else {}
    if not (baseline and changes):
        return Drift(variant=variant)
    changes = {key.partition(" ")[2]: change for key, change in changes.items()}
    fixed = [case for case, change in changes.items() if change > 0]
    broken = [case for case, change in changes.items() if change < 0]
    difference = math.fsum(changes.values()) / len(changes)
    totals = group_totals(changes, groups)
    counts = gains_and_losses(changes.values(), totals)
    p_value = max(chance_of_at_most(gains, gains + losses) for gains, losses in counts)
    # A month of nights and prompts shares the 5%, however the nights depend on one another.
    level = ALPHA / (NIGHTS_IN_A_MONTH * prompts)
    least = least_convincing_mean(list(changes.values()), 2 * level, totals)
    return Drift(
        variant=variant,
        baseline_run=baseline.run_id,
        cases=len(changes),
        difference=difference,
        fixed_cases=fixed,
        broken_cases=broken,
        p_value=p_value,
        level=level,
        dropped=p_value <= level and difference < -least,
        model_was=baseline.model if baseline.model != tonight.model else None,
    )
