"""Text cut into plain and marked pieces, with keywords found as the scorer finds them."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import accumulate, islice, pairwise

from promptab.reports.blocks import Piece
from promptab.scoring.keyword_search import BOLD, Span, pattern_spans, word_spans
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
    forms = [_Form(text, [])]
    if "**" in text:
        gaps = [bold.start() - 2 * count for count, bold in enumerate(BOLD.finditer(text))]
        forms.append(_Form(BOLD.sub("", text), gaps))
    for keyword, mark in marks.items():
        if pattern := keyword_pattern(keyword):
            yield from ((a, b, mark) for a, b in pattern_spans(text, pattern) if a < b)
            continue
        seen = set()
        for form in forms:
            for span in form.spans(keyword, is_forbidden=mark == "forbidden"):
                if span not in seen:
                    seen.add(span)
                    yield *span, mark


class _Form:
    """A text in which keywords are sought. `gaps` are the places from which `**` was taken."""

    def __init__(self, text: str, gaps: list[int]) -> None:
        self.text, self.gaps, self.folded = text, gaps, fold(text)

    def spans(self, keyword: str, *, is_forbidden: bool) -> Iterator[Span]:
        """Yield where the keyword stands in the text as it was written."""
        for span in word_spans(self.folded, keyword, forbidden=is_forbidden):
            start, end = self._unfolded(*span)
            yield start + 2 * bisect_right(self.gaps, start), end + 2 * bisect_left(self.gaps, end)

    def _unfolded(self, start: int, end: int) -> Span:
        if fold(self.text[start:end]) == self.folded[start:end]:
            return start, end
        # Folding has moved the place, so find it again by weight.
        first = bisect_right(self._ends, _weight(self.folded[:start]))
        return first, min(bisect_left(self._ends, _weight(self.folded[:end])) + 1, len(self.text))

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(map(_weight_of_character, self.text)))


def _weight(folded: str) -> int:
    """A length that is the same whether characters are folded together or one by one."""
    return len(unicodedata.normalize("NFKD", folded).replace(" ", ""))


@cache
def _weight_of_character(character: str) -> int:
    return _weight(fold(character))
