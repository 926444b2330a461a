"""Finding the basis on which a run lets a variant replace the champion, or why there is none."""

from typing import NamedTuple

from promptab.decision.basis import Basis, challenger_basis, given_up_after, is_loss
from promptab.decision.comparisons import compare_in_hindsight
from promptab.decision.confirmed import basis_under_holdout
from promptab.decision.outcomes import Outcomes, with_examples
from promptab.decision.summary import (
    Comparison,
    SincePromotion,
    Summary,
)
from promptab.inputs.contract.contract import Contract
from promptab.inputs.project import Project
from promptab.pipeline.held_cases import standing_yes, tries_against
from promptab.pipeline.recorded import is_as_promoted
from promptab.reports.margin import in_points, why_not_within
from promptab.store.champion import Evidence, Promotion
from promptab.store.runs import Run
from promptab.store.tries import Try, read_tries, restore_tries
from promptab.text import counted, listing

_FORCE = "or override this with --force --reason TEXT."

Leaks = dict[str, list[str]]


class Ground(NamedTuple):
    basis: Basis
    comparison: Comparison | None
    # The forbidden keywords that the champion says too.
    known_leaks: Leaks
    # The answer of the holdout that the basis rests on.
    yes: Try | None = None
    has_no: bool = False


def find_ground(
    project: Project,
    contract: Contract,
    run: Run,
    evidence: Evidence,
    outcomes: dict[str, Outcomes],
    champion: Promotion,
    since: SincePromotion | None,
) -> Ground:
    name, known = evidence.prompt.id, champion.forbidden_found
    if since is None:
        return Ground("forced", None, known)
    if not since.compares_with_record and is_as_promoted(champion, evidence):
        return Ground("renewed", None, known)
    in_run = None
    if (rival := since.ran_as) and rival != name:
        if rival == run.summary.champion:
            in_run = next(c for c in run.comparisons if c.variant == name)
        else:
            in_run = compare_in_hindsight(
                (name, rival), run.ranking, outcomes, run.summary.gate.margin
            )
        if not since.compares_with_record:
            known = leaks_of(outcomes[rival])
    if not evidence.holdout_hash:
        return Ground(*challenger_basis(name, in_run, since, project.settings.gate.margin), known)
    restore_tries(project, tries := read_tries(project))
    asked = tries_against(champion, tries, project, contract, evidence.prompt, run.summary.setups)
    yes = standing_yes(project, tries, asked)
    basis, found = basis_under_holdout(name, in_run, since, yes.question if yes else None)
    has_no = any(one.confirmed is False for one in asked)
    return Ground(basis, found, known, yes if basis in ("better", "no_worse") else None, has_no)


def why_no_basis(
    summary: Summary, name: str, ground: Ground, since: SincePromotion | None, margin: float | None
) -> str:
    found = ground.comparison
    if since is None:
        return f"That run does not measure the present champion. Run again, {_FORCE}"
    why = f"{since.explanation} " if since.compares_with_record else ""
    if since.compares_with_record and since.scoring_changes:
        return f"{why}Make one change at a time, {_FORCE}"
    if since.compares_with_record and since.has_other_rules:
        return f"{why}Renew the champion in the clone that holds its run, {_FORCE}"
    if found is None:
        return f"{why}No case is left to compare. Make one change at a time, {_FORCE}"
    is_recorded, broken = found in since.comparisons, found.all_broken
    if summary.exposure and summary.exposure.holdout and not is_loss(found):
        flag = " --no-worse" if margin and found.verdict != "better" else ""
        ask = f"Run `promptab confirm {name}{flag}`"
        if ground.has_no:
            ask = "It has said no, so improve the prompt"
        if since.compares_with_record and not summary.exposure.holdout.reruns_champion:
            ask = "List the champion's model and the new one under Models, and confirm"
        return (
            f"{why}{name} breaks {counted(len(broken), 'case')} ({listing(broken)}), "
            f"and has no yes from the holdout against this champion. {ask}, fix those cases, "
            f"{_FORCE}"
        )
    rival = "the champion's recorded outcomes" if is_recorded else "the champion"
    remedy = "Undo that change, fix those cases" if since.model_changes else "Fix those, add cases"
    return (
        f"{why}{name} is not shown better than {rival} ({found.verdict}: {found.fixed:,} fixed), "
        f"and it breaks {counted(len(broken), 'case')}: {listing(broken)}. "
        f"{why_not_within(found, margin)}{remedy}, {_FORCE}"
    )


def given_up(champion: Promotion, ground: Ground) -> float:
    """Return the pass rate that promotions as no worse will have lost, less later gains."""
    if ground.basis == "renewed":
        return champion.given_up
    if ground.basis == "forced" or ground.comparison is None:
        return 0
    gain = ground.comparison.net_gain
    if held := ground.yes and ground.yes.figures:
        gain = held.pass_rate - held.rival_pass_rate
    return given_up_after(champion.given_up, gain)


def why_too_much(name: str, champion: Promotion, total: float, margin: float) -> str:
    return (
        f"{name} is no worse than the champion, but earlier promotions as no worse gave up "
        f"{champion.given_up * 100:.1f} points. Together that is {total * 100:.1f}, which is not "
        f"under Gate.Margin ({in_points(margin)}). Win some back, {_FORCE}"
    )


def leaks_of(outcomes: Outcomes) -> Leaks:
    return {
        case: sorted(set(o.forbidden))
        for case, o in sorted(with_examples(outcomes).items())
        if o.forbidden
    }
