"""A run against the promotion record: what has changed since, and how the outcomes compare."""

from collections.abc import Mapping

from promptab.decision.basis import is_loss
from promptab.decision.comparisons import compare_with_baseline
from promptab.decision.outcomes import Outcome, Outcomes, beside
from promptab.decision.summary import SincePromotion, Summary
from promptab.pipeline.judged_cases import JudgedCases
from promptab.pipeline.setups import model_changes, scoring_changes
from promptab.store.champion import Evidence, Promotion


def since_promotion(
    champion: Promotion,
    summary: Summary,
    outcomes: Mapping[str, Outcomes],
    judged: JudgedCases,
) -> SincePromotion | None:
    """Compare a ranked run with the record. None if the run left out a champion that can run."""
    ran_as = _find_champion(champion, summary)
    evidence = Evidence.of(summary, ran_as or summary.variants[0].id)
    if ran_as:
        changes = model_changes(champion, evidence)
    elif summary.champion_absence:
        changes = [summary.champion_absence]
    else:
        return None

    baseline = f"{champion.prompt.id}@record"
    recorded = {case: Outcome.of_share(share) for case, share in judged.outcomes.items()}
    examples = {case: recorded.pop(case) for case in champion.example_outcomes if case in recorded}
    entered = [s for s in summary.variants if s.role == "variant" or s.id == ran_as]
    comparisons = compare_with_baseline(
        entered if recorded else [],
        baseline,
        {**outcomes, baseline: beside(recorded, examples)},
        gated=[ran_as, *summary.gated],
        margin=summary.gate.margin,
    )
    own = [c for c in comparisons if c.variant == ran_as and (c.fixed or c.all_broken)]
    scoring = scoring_changes(champion, evidence)
    # Under other scoring, a lower figure says nothing about the model.
    has_dropped = not (changes or scoring) and any(c.verdict == "worse" for c in own)
    if not (changes or has_dropped):
        # A loss in the champion and one in an edit may each be too small to show alone.
        unclear = {
            c.variant for c in summary.comparisons if c.verdict != "better" and not is_loss(c)
        }
        suspects = unclear & summary.gated if not scoring and any(c.broken for c in own) else set()
        comparisons = own + [
            c for c in comparisons if c.variant in suspects and c.verdict == "worse"
        ]
    return SincePromotion(
        ran_as=ran_as,
        model_changes=changes,
        scoring_changes=scoring,
        has_dropped=has_dropped,
        has_other_rules=champion.scoring_version != evidence.scoring_version,
        cases_changed=summary.dataset_hash != champion.dataset_hash,
        dropped_cases=judged.dropped,
        given_up=champion.given_up,
        comparisons=comparisons,
    )


def is_as_promoted(champion: Promotion, evidence: Evidence) -> bool:
    same_text = evidence.prompt.content == champion.prompt.content
    return same_text and not model_changes(champion, evidence)


def _find_champion(champion: Promotion, summary: Summary) -> str | None:
    """Find the champion by its text, since another may have been promoted after the run."""
    alike = [
        standing.id
        for standing in summary.variants
        if not standing.partial and summary.prompt(standing.id).content == champion.prompt.content
    ]
    if summary.champion in alike:
        return summary.champion
    as_promoted = (name for name in alike if is_as_promoted(champion, Evidence.of(summary, name)))
    return next(as_promoted, next(iter(alike), None))
