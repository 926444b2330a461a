"""The pairs that a reader can choose, in both orders: how they differ, and what that broke."""

import itertools
import re
from collections.abc import Sequence

from pydantic_core import to_json

from promptab.decision.summary import Comparison, Summary, Verdict
from promptab.reports import wording
from promptab.reports.html.outcomes import Tally, shares_of
from promptab.reports.html.sides import Row, Side, Sides
from promptab.reports.prompt_diff import changed_prompt, changed_settings
from promptab.text import displayable

# Besides the tested pairs: every pair of twenty sides, while their diffs and lists are not huge.
MOST_OTHER_PAIRS, MOST_BYTES = 190, 4_000_000
_OPPOSITE: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}


def tested_pairs(
    summary: Summary, changes: Sequence[Comparison], earlier: Sequence[Summary]
) -> list[Comparison]:
    """Each from before to after. The page opens on the first, which should have most to show."""
    found = [
        reversed_comparison(c) if _is_newer(c.baseline, c.variant, summary, earlier) else c
        for c in summary.comparisons
    ]
    found.sort(key=lambda c: not (c.fixed or c.broken))
    by_pair: dict[frozenset[str], Comparison] = {}
    for comparison in [*changes, *summary.edits, *found]:
        by_pair.setdefault(frozenset([comparison.variant, comparison.baseline]), comparison)
    return list(by_pair.values())


def _is_newer(one: str, other: str, summary: Summary, earlier: Sequence[Summary]) -> bool:
    """The champion is oldest. Others go by the run that first had them, and then by name."""

    def order(name: str) -> tuple[object, ...]:
        runs_ago = [n for n, run in enumerate(earlier, 1) if name in [p.id for p in run.prompts]]
        natural = re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
        return name != summary.champion, -max(runs_ago, default=0), natural

    return order(one) > order(other)


def reversed_comparison(c: Comparison) -> Comparison:
    """The same two-sided test, told from the other side. The margin's test is one-sided."""
    return Comparison(
        **c.model_dump(include={"cases", "groups", "p_value", "p_adjusted", "smallest_detectable"}),
        variant=c.baseline,
        baseline=c.variant,
        fixed=c.broken,
        broken=c.fixed,
        fixed_cases=c.broken_cases,
        broken_cases=c.fixed_cases,
        broken_by_check={},
        # Subtracted from zero, which gives no negative zero.
        difference=0 - c.difference,
        interval=c.interval and (0 - c.interval[1], 0 - c.interval[0]),
        verdict=_OPPOSITE.get(c.verdict, c.verdict),
    )


def pairs_of(sides: Sides, tallies: list[list[Tally]], tested: Sequence[Comparison]) -> list[Row]:
    """The tested come first. What a pair fixed is what its reverse broke."""
    stored = {(c.variant, c.baseline): c for c in sides.run.summary.comparisons}
    pairs = []
    for comparison in tested:
        reverse = stored.get((comparison.baseline, comparison.variant))
        pairs += [
            _tested(sides, c) for c in (comparison, reverse or reversed_comparison(comparison))
        ]
    # An incomplete run has no figures: those of the calls that were answered would mislead.
    is_incomplete = sides.run.summary.status == "incomplete"
    shares = [{} if is_incomplete else shares_of(its_tallies) for its_tallies in tallies]
    room = MOST_BYTES
    for one, other in _other_pairs(sides, tested)[:MOST_OTHER_PAIRS]:
        both = [_untested(sides, one, other, shares), _untested(sides, other, one, shares)]
        pairs += both
        if (room := room - len(to_json(both))) < 0:
            break
    return pairs


def _other_pairs(sides: Sides, tested: Sequence[Comparison]) -> list[tuple[Side, Side]]:
    """In a grid, a pair that shares its prompt or its model tells most, and comes first."""
    known = {frozenset([c.variant, c.baseline]) for c in tested}
    every = itertools.combinations(sides.all, 2)
    others = [(a, b) for a, b in every if frozenset([a.name, b.name]) not in known]
    return sorted(others, key=lambda pair: _differ_in_both(*pair))


def _differ_in_both(one: Side, other: Side) -> bool:
    a, b = one.variant, other.variant
    return a.prompt_id != b.prompt_id and a.model != b.model


def _tested(sides: Sides, comparison: Comparison) -> Row:
    before, after = sides[comparison.baseline], sides[comparison.variant]
    summary = sides.run.summary if before.is_own and after.is_own else None
    return _differences(sides, before, after) | {
        "tone": wording.VERDICT_TONES[comparison.verdict],
        "sentence": displayable(wording.comparison_sentence(comparison)),
        "details": [*map(displayable, wording.comparison_details(comparison, summary))],
        "broken": sorted(sides.case_places[case] for case in comparison.broken_cases),
    }


def _untested(sides: Sides, before: Side, after: Side, shares: list[dict[int, float]]) -> Row:
    summary = sides.run.summary
    was, now = (shares[sides.places[side.name]] for side in (before, after))
    shared = was.keys() & now.keys()
    is_partial = was and len(shared) < summary.cases
    return _differences(sides, before, after) | {
        "tone": "plain",
        "sentence": displayable(wording.untested_sentence(after.name, before.name, summary)),
        "details": [f"Both ran on {len(shared):,} of {summary.cases:,} cases."] * bool(is_partial),
        "broken": sorted(case for case in shared if now[case] < was[case]),
    }


def _differences(sides: Sides, before: Side, after: Side) -> Row:
    versions = after.run.summary, before.variant, after.variant, before.run.summary
    return {
        "before": sides.places[before.name],
        "after": sides.places[after.name],
        "diff": [
            *[("setting", [change]) for change in changed_settings(*versions)],
            *changed_prompt(*versions),
        ],
    }
