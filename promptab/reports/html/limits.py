"""How much of each text the page holds, so that any run gives a page that opens."""

from collections.abc import Sequence

# In characters: all cases and answers together, and the bounds of what one of them gets.
PAGE_BUDGET = 8_000_000
LEAST_SHARE, MOST_SHARE = 1_000, 50_000


def share_of_page(lengths: Sequence[int]) -> int:
    """The most characters that the page holds of one case or answer."""
    return max(_longest(lengths, PAGE_BUDGET), LEAST_SHARE)


def fitted(texts: list[str], budget: int) -> list[str]:
    """The texts, with the longest cut until all fit, so that a long one hides no other."""
    if sum(map(len, texts)) <= budget:
        return texts
    longest = _longest([len(text) for text in texts], budget)
    return [text if len(text) <= longest else text[:longest] + "…" for text in texts]


def _longest(lengths: Sequence[int], budget: int) -> int:
    """The length at which to cut, so that what short texts leave goes to the long ones."""
    for place, length in enumerate(sorted(lengths)):
        if length > (share := budget // (len(lengths) - place)):
            return min(share, MOST_SHARE)
        budget -= length
    return MOST_SHARE
