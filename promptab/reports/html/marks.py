"""Text cut into plain and marked pieces, with keywords found as the scorer finds them."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import accumulate, islice, pairwise

from promptab.reports.blocks import Piece
from promptab.scoring.keyword_search import pattern_spans, word_spans
from promptab.text import displayable, fold, keyword_pattern


def marked(text: str, marks: Mapping[str, str], most: int) -> tuple[list[Piece], int]:
    """Mark up to `most` keywords. Returns the pieces, and the hits counted up to one more.

    `marks` maps each keyword to its mark. Earlier keywords come first, and win an overlap.
    """
    if not marks:
        return [displayable(text)], 0
    hits = list(islice(_spans(text, marks), most + 1))
    spans = hits[:most]
    edges = sorted({0, len(text), *(edge for span in spans for edge in span[:2])})
    starts = {edge: place for place, edge in enumerate(edges)}
    pieces: list[Piece] = [displayable(text[a:b]) for a, b in pairwise(edges)]
    for start, end, mark in reversed(spans):
        for place in range(starts[start], starts[end]):
            pieces[place] = displayable(text[edges[place] : edges[place + 1]]), mark
    return pieces, len(hits)


def _spans(text: str, marks: Mapping[str, str]) -> Iterator[tuple[int, int, str]]:
    folded, ends = fold(text), None
    for keyword, mark in marks.items():
        if pattern := keyword_pattern(keyword):
            yield from ((a, b, mark) for a, b in pattern_spans(text, pattern) if a < b)
            continue
        for start, end in word_spans(folded, keyword, forbidden=mark == "forbidden"):
            if fold(text[start:end]) == folded[start:end]:
                yield start, end, mark
                continue
            # Folding has moved the place, so find it again by weight.
            ends = ends or list(accumulate(map(_weight_of_character, text)))
            first = bisect_right(ends, _weight(folded[:start]))
            yield first, min(bisect_left(ends, _weight(folded[:end])) + 1, len(text)), mark


def _weight(folded: str) -> int:
    """A length that is the same whether characters are folded together or one by one."""
    return len(unicodedata.normalize("NFKD", folded).replace(" ", ""))


@cache
def _weight_of_character(character: str) -> int:
    return _weight(fold(character))
