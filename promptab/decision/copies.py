"""A prompt that was saved as a new file, against the one that it was likely copied from."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping

from promptab.decision.comparisons import compare, compare_in_hindsight
from promptab.decision.outcomes import Outcomes
from promptab.decision.summary import Comparison, Summary
from promptab.records.variant import Variant

LEAST_LIKENESS = 0.5


def find_copies(summary: Summary, ran_before: Collection[str]) -> Iterator[tuple[str, str]]:
    """Pair each new variant with the most alike of the older ones on its model, if one is."""
    whole = [
        summary.prompt(s.id) for s in summary.variants if s.role == "variant" and not s.partial
    ]
    for new in (variant for variant in whole if variant.id not in ran_before):
        if original := most_alike(new, (v for v in whole if v.id in ran_before)):
            yield new.id, original


def most_alike(new: Variant, older: Iterable[Variant]) -> str | None:
    """The id of the variant on the same model that `new` was likely made from, if any was."""
    likeness = {v.id: _likeness(v.text, new.text) for v in older if v.model == new.model}
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] >= LEAST_LIKENESS else None


def compare_copy(
    pair: tuple[str, str], summary: Summary, outcomes: Mapping[str, Outcomes]
) -> Comparison:
    """The run's own comparison of the pair if it made one, so that a report has one verdict."""
    made = (c for c in summary.comparisons if (c.variant, c.baseline) == pair)
    if summary.has_picked_cases:
        return compare([pair], outcomes, partial=pair)[0]
    return next(made, None) or compare_in_hindsight(pair, summary.variants, outcomes)


def _likeness(one: str, other: str) -> float:
    """The share of words and pairs of words that both have. Aligning them takes quadratic time."""
    first, second = ({*words, *itertools.pairwise(words)} for words in (one.split(), other.split()))
    return 2 * len(first & second) / max(len(first) + len(second), 1)
