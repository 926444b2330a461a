"""What `confirm`, `promote` and `verify` say of the evidence."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from promptab.decision.judge_check import JudgeCheck, judge_line
from promptab.reports.holdout import HOW_TO_RENEW, tries_left, versions_sentence
from promptab.store.champion import Promotion
from promptab.text import counted, listing, percent

if TYPE_CHECKING:
    from promptab.promotion.confirm import Confirmation


def verdict(done: "Confirmation") -> Iterator[str]:
    claim = f"better than {done.rival}"
    if done.margin is not None:
        claim = f"no worse than {done.rival}, within {done.margin * 100:g} points"
    if figures := done.figures:
        yield (
            f"Yes: {done.challenger} is shown {claim}. It passes {percent(figures.pass_rate)} of "
            f"{counted(figures.cases, 'held-out case')}, against "
            f"{percent(figures.rival_pass_rate)}: {figures.fixed:,} fixed, "
            f"{figures.broken:,} broken."
        )
        if figures.unanswered:
            yield (
                f"The server gave no answer on {counted(figures.unanswered, 'held-out case')}, "
                "which Experiment.HoldoutUnanswered allows."
            )
        if cases := figures.broken_critical_cases:
            yield f"But it breaks a critical case, so it cannot be promoted: {listing(cases)}."
        if cases := figures.new_forbidden_cases:
            yield f"But `promote` will object to a new forbidden keyword in {listing(cases)}."
    else:
        yield f"No: the holdout does not show that {done.challenger} is {claim}."
    if done.repeated:
        yield "This was asked before, so it took no try."


def answer(done: "Confirmation") -> Iterator[str]:
    yield from verdict(done)
    if done.figures and not done.figures.broken_critical_cases:
        yield f"Next: `promptab promote --variant {done.challenger}`, after a full run of it."
    yield what_is_left(done)


def what_is_left(done: "Confirmation") -> str:
    if done.tries_left:
        return f"The holdout has {tries_left(done.tries_left, done.tries)}."
    return f"The holdout is spent. {HOW_TO_RENEW}"


def renewed(cases: int) -> str:
    return (
        f"Moved {counted(cases, 'case')} from the holdout to the working cases. Add new cases: a "
        "share of them is held out, with all its tries. Then `promptab freeze`, if you use a lock."
    )


def caveats(promotion: Promotion) -> Iterator[str]:
    """Yield what qualifies a promotion's basis."""
    tried = promotion.versions_tried or 0
    if yes := promotion.confirmation:
        yield f"The holdout confirmed that, on {counted(yes['figures']['cases'], 'case')}."
    elif promotion.holdout_hash and promotion.basis in ("breaks_nothing", "forced"):
        yield "The holdout has not confirmed it, so a gain on the working cases may be luck."
    elif not promotion.holdout_hash and tried > 2:
        yield versions_sentence(tried)
    if promotion.basis == "no_worse" and promotion.given_up:
        yield f"Promotions as no worse have now given up {promotion.given_up * 100:.1f} points."
    if promotion.judge:
        check = JudgeCheck.model_validate(promotion.judge_check or {})
        yield judge_line(check if check.grounds else None)
