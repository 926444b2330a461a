"""The pairs of prompts that a reader can choose: how they differ, and the cases that changed."""

import itertools
from typing import Any

from promptab.decision.comparisons import differences
from promptab.reports import wording
from promptab.reports.html.cases import case_places, variant_order
from promptab.reports.prompt_diff import changed_prompt, changed_settings
from promptab.store.runs import Run
from promptab.text import displayable

# Every pair of ten prompts. Beyond that, the best-ranked prompts keep theirs.
MOST_UNTESTED_PAIRS = 45


def pairs_of(run: Run) -> list[dict[str, Any]]:
    """Those that the run tested come first. Variants and cases are given by their places."""
    summary = run.summary
    ids = variant_order(summary)
    # The page opens on the first pair, which should have something to show.
    telling = sorted(summary.comparisons, key=lambda c: not (c.fixed or c.broken))
    tested = {(c.variant, c.baseline): c for c in [*summary.edits, *telling]}
    # With no ranking, later names are taken for later versions.
    every = itertools.combinations(ids if summary.variants else ids[::-1], 2)
    others = [p for p in every if not {p, p[::-1]} & tested.keys()]
    # In a grid, a pair that shares its prompt or its model tells what one change does.
    parts = {v.id: {("prompt", v.prompt_id), ("model", v.model)} for v in summary.prompts}
    others.sort(key=lambda pair: parts[pair[0]].isdisjoint(parts[pair[1]]))
    places = case_places(run)
    outcomes = run.outcomes() if summary.variants else {}
    shares = {name: {case: o.share for case, o in by.items()} for name, by in outcomes.items()}

    pairs = []
    for variant, baseline in [*tested, *others[:MOST_UNTESTED_PAIRS]]:
        changes = differences(shares.get(variant, {}), shares.get(baseline, {}))
        comparison = tested.get((variant, baseline))
        if comparison:
            sentence = wording.comparison_sentence(comparison)
            details = [*wording.comparison_details(comparison, summary)]
        else:
            sentence, details = wording.untested_sentence(variant, baseline, summary), []
        before, after = summary.prompt(baseline), summary.prompt(variant)
        pair = {
            "title": displayable(f"{baseline} → {variant}"),
            "before": ids.index(baseline),
            "after": ids.index(variant),
            "tested": comparison is not None,
            "tone": wording.VERDICT_TONES[comparison.verdict] if comparison else "plain",
            "sentence": displayable(sentence),
            "details": [displayable(detail) for detail in details],
            "settings": [*changed_settings(summary, before, after)],
            "diff": [*changed_prompt(summary, before, after)],
            "fixed": [places[case] for case, change in changes.items() if change > 0],
            "broken": [places[case] for case, change in changes.items() if change < 0],
        }
        pairs.append(pair)
    return pairs
