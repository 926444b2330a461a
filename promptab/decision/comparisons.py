"""Paired comparisons, corrected for how many are made."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from promptab.decision.groups import Total, group_totals
from promptab.decision.margin import ONE_SIDED, Changes
from promptab.decision.outcomes import (
    BesideExamples,
    Outcomes,
    differences,
    groups_of,
    shares_of,
    with_examples,
)
from promptab.decision.power import Disagreement, cases_for_margin
from promptab.decision.statistics import (
    ALPHA,
    difference_interval,
    gains_and_losses,
    holm,
    least_convincing_mean,
    mcnemar,
    smallest_detectable,
)
from promptab.decision.summary import Comparison, Standing, Verdict

Pair = tuple[str, str]
_VERDICTS = ["worse", "inconclusive", "better"]


def compare_ranking(
    ranking: Sequence[Standing],
    outcomes: Mapping[str, Outcomes],
    champion: str | None,
    gated: Collection[str | None] = (),
    margin: float | None = None,
) -> list[Comparison]:
    """Each challenger against the champion, or else the winner against each other variant."""
    entered = [s for s in ranking if s.role == "variant" and s.id != champion]
    if champion:
        return compare_with_baseline(entered, champion, outcomes, gated, margin)
    variants = [standing.id for standing in entered]
    partial = {standing.id for standing in entered if standing.partial}
    # The winner was picked after the fact, so every pair was in effect tried.
    pairs = list(itertools.combinations(variants, 2))
    return compare(pairs, outcomes, partial, reported=len(variants) - 1, margin=margin)


def compare_with_winner(
    ranking: Sequence[Standing], outcomes: Mapping[str, Outcomes], margin: float | None
) -> list[Comparison]:
    """Each other variant against the winner, corrected for every pair. None without a margin."""
    if margin is None:
        return []
    entered = [standing for standing in ranking if standing.role == "variant"]
    pairs = [(b.id, a.id) for a, b in itertools.combinations(entered, 2)]
    partial = {standing.id for standing in entered if standing.partial}
    return compare(pairs, outcomes, partial, reported=len(entered) - 1, margin=margin)


def compare_with_baseline(
    entered: Sequence[Standing],
    baseline: str,
    outcomes: Mapping[str, Outcomes],
    gated: Collection[str | None],
    margin: float | None = None,
) -> list[Comparison]:
    """Compare each with one baseline. The `gated` are shown worse without a correction.

    The gate asks about them whatever else runs, and none is picked for doing badly, so a
    correction would only let a folder of drafts hide a loss. Nothing else goes uncorrected.
    """
    family = [(standing.id, baseline) for standing in entered]
    partial = {standing.id for standing in entered if standing.partial}
    alone = (compare([pair], outcomes, partial)[0] for pair in family if pair[0] in gated)
    worse = {
        found.variant: found.model_dump(include={"p_adjusted", "verdict", "smallest_detectable"})
        for found in alone
        if found.verdict == "worse"
    }
    corrected = compare(family, outcomes, partial, margin=margin)
    return [found.model_copy(update=worse.get(found.variant)) for found in corrected]


def compare_in_hindsight(
    pair: Pair,
    ranking: Sequence[Standing],
    outcomes: Mapping[str, Outcomes],
    margin: float | None = None,
) -> Comparison:
    """Two that were picked after the run, so corrected for every pair."""
    pairs = itertools.combinations([standing.id for standing in ranking], 2)
    family = [pair, *(other for other in pairs if set(other) != set(pair))]
    partial = {standing.id for standing in ranking if standing.partial}
    return compare(family, outcomes, partial, reported=1, margin=margin)[0]


def compare(
    family: Sequence[Pair],
    outcomes: Mapping[str, Outcomes],
    partial: Collection[str] = (),
    reported: int | None = None,
    margin: float | None = None,
) -> list[Comparison]:
    """The first `reported` pairs of a family, each as (variant, baseline).

    The groups are those of the variant's outcomes, since a baseline's may be from the record.
    Where a variant breaks example cases of its own, a claim must also hold with those counted.
    """
    found = _compare(family, outcomes, partial, reported, margin)
    if not any(isinstance(outcomes[name], BesideExamples) for name in itertools.chain(*family)):
        return found
    # Each pair gets names of its own, since what counts depends on the pair.
    pairs = [(f"{n} {variant}", f"{n} {baseline}") for n, (variant, baseline) in enumerate(family)]
    sides, untested = {}, set()
    for (variant, baseline), (ours, theirs) in zip(family, pairs, strict=True):
        sides[ours] = with_examples(outcomes[variant])
        # An example in the baseline alone would be evidence for the baseline.
        shared = sides[ours].keys() - outcomes[variant].keys() | outcomes[baseline].keys()
        sides[theirs] = {c: o for c, o in with_examples(outcomes[baseline]).items() if c in shared}
        untested |= {ours} if variant in partial or baseline in partial else set()
    whole = _compare(pairs, sides, untested, reported, margin)
    return [_less_favourable(*both, outcomes) for both in zip(found, whole, strict=True)]


def _less_favourable(
    found: Comparison, whole: Comparison, outcomes: Mapping[str, Outcomes]
) -> Comparison:
    """The baseline's examples enter no test, but to fail one is still to break a case."""
    sides = (shares_of(with_examples(outcomes[name])) for name in (found.variant, found.baseline))
    counted, changes = set(found.broken_cases), differences(*sides)
    broken = [case for case, change in changes.items() if change < 0 and case not in counted]
    breaks_own, tests = whole.broken > found.broken, set[str]()
    if breaks_own and _VERDICTS.index(whole.verdict) < _VERDICTS.index(found.verdict):
        tests |= {"verdict", "p_value", "p_adjusted", "smallest_detectable"}
    if breaks_own and found.no_worse and not whole.no_worse:
        tests |= {"no_worse", "largest_loss", "cases_needed"}
    return found.model_copy(update=whole.model_dump(include=tests) | {"broken_examples": broken})


def _compare(
    family: Sequence[Pair],
    outcomes: Mapping[str, Outcomes],
    partial: Collection[str],
    reported: int | None,
    margin: float | None,
) -> list[Comparison]:
    shares = {name: shares_of(outcomes[name]) for name in set(itertools.chain(*family))}
    groups = {name: groups_of(outcomes[name]) for name in dict(family)}
    p_values = []
    for variant, baseline in family:
        changed = differences(shares[variant], shares[baseline])
        counts = gains_and_losses(changed.values(), group_totals(changed, groups[variant]))
        p_value = max(itertools.starmap(mcnemar, counts))
        p_values.append(1.0 if variant in partial or baseline in partial else p_value)

    comparisons = []
    for (variant, baseline), p_value, adjusted in zip(
        family[:reported], p_values, holm(p_values), strict=False
    ):
        changed = differences(shares[variant], shares[baseline])
        comparison = _count(variant, baseline, changed, outcomes)
        if variant not in partial and baseline not in partial:
            totals = group_totals(changed, groups[variant])
            comparison = _test(
                comparison, list(changed.values()), totals, p_value, adjusted, len(family)
            )
            if margin is not None:
                changes = Changes.between(outcomes[variant], outcomes[baseline])
                comparison = _test_margin(comparison, changes, margin, ONE_SIDED / len(family))
        comparisons.append(comparison)
    return comparisons


def _count(
    variant: str, baseline: str, changes: dict[str, float], outcomes: Mapping[str, Outcomes]
) -> Comparison:
    fixed = [case for case, change in changes.items() if change > 0]
    broken = [case for case, change in changes.items() if change < 0]
    by_check = defaultdict(list)
    for case in broken:
        for reason in dict.fromkeys(outcomes[variant][case].reasons):
            by_check[reason].append(case)
    return Comparison(
        variant=variant,
        baseline=baseline,
        cases=len(changes),
        fixed=len(fixed),
        broken=len(broken),
        difference=math.fsum(changes.values()) / max(len(changes), 1),
        fixed_cases=fixed,
        broken_cases=broken,
        broken_by_check=by_check,
    )


def _test(
    counted: Comparison,
    changes: list[float],
    groups: Sequence[Total],
    p_value: float,
    adjusted: float,
    family: int,
) -> Comparison:
    least = least_convincing_mean(changes, ALPHA / family, groups)
    leads = [gains - losses for gains, losses in gains_and_losses(changes, groups)]
    verdict: Verdict = "inconclusive"
    if adjusted <= ALPHA and min(leads) > 0 and counted.difference > least:
        verdict = "better"
    elif adjusted <= ALPHA and max(leads) < 0 and counted.difference < -least:
        verdict = "worse"
    found = {
        "groups": len(groups) or None,
        "interval": difference_interval(changes, groups),
        "p_value": p_value,
        "p_adjusted": adjusted,
        "verdict": verdict,
    }
    if verdict == "inconclusive":
        needed = [_detectable(changes, len(changes), family)]
        if groups:
            needed.append(_detectable([group.value for group in groups], len(changes), family))
        smallest = max(*needed, least)
        if all(needed) and not (groups and smallest > 1):
            found["smallest_detectable"] = smallest
    return counted.model_copy(update=found)


def _test_margin(tested: Comparison, changes: Changes, margin: float, level: float) -> Comparison:
    no_worse = changes.no_worse_p_value(margin) <= level
    needed = None
    if not no_worse:
        # A lead that is not shown may be luck, so the estimate does not count on it.
        difference = min(tested.difference, 0)
        needed = cases_for_margin(margin, Disagreement.of(changes), level, difference)
    found = {
        "margin": margin,
        "largest_loss": changes.largest_loss(level),
        "no_worse": no_worse,
        "cases_needed": needed and max(needed, tested.cases + 1),
    }
    return tested.model_copy(update=found)


def _detectable(changes: Sequence[float], cases: int, family: int) -> float:
    """Return the least difference that a count of these cases or groups shows, or 0 if none."""
    sizes = [abs(change) for change in changes if change]
    if not (lead := smallest_detectable(len(sizes), len(changes), family)):
        return 0.0
    # A fixed case moves the pass rate by less than a whole case with repeats, and a group by more.
    return lead * (fmean(sizes) * (len(changes) / cases) if sizes else 1)
