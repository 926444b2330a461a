"""Pairing the lines, sentences or messages of two versions of a prompt."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

# What a pair is worth besides its likeness, so that a line that was rewritten whole still pairs.
PAIRING = 0.6
MOST_PAIRS_WEIGHED = 100_000
# A text, and its kind, such as a message's role. Only texts of one kind pair.
Item = tuple[str, Hashable]
# A position in each version. None for an item that the version lacks.
Pair = tuple[int | None, int | None]


def aligned(old: Sequence[Item], new: Sequence[Item]) -> Iterator[Pair]:
    """Yield every item once, in order: with its equal, with the most alike, or alone."""
    matcher = SequenceMatcher(lambda item: not item[0].strip(), old, new, autojunk=False)
    for kind, a, b, c, d in matcher.get_opcodes():
        if kind == "equal":
            yield from zip(range(a, b), range(c, d), strict=True)
        elif (b - a) * (d - c) > MOST_PAIRS_WEIGHED:
            yield from zip_longest(range(a, b), ())
            yield from zip_longest((), range(c, d))
        else:
            for i, j in _most_alike(old[a:b], new[c:d]):
                yield None if i is None else a + i, None if j is None else c + j


def _most_alike(old: Sequence[Item], new: Sequence[Item]) -> Iterator[Pair]:
    """The pairs that do not cross and share the most words, by Needleman and Wunsch's method."""
    was, now = ([set(text.split()) for text, _ in items] for items in (old, new))

    def worth(i: int, j: int) -> float:
        likeness = 2 * len(was[i] & now[j]) / (len(was[i]) + len(now[j]) or 1)
        return best[i + 1][j + 1] + PAIRING + likeness if old[i][1] == new[j][1] else -1

    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            best[i][j] = max(worth(i, j), best[i + 1][j], best[i][j + 1])
    i = j = 0
    while i < len(old) or j < len(new):
        if i < len(old) and j < len(new) and best[i][j] == worth(i, j):
            yield i, j
            i, j = i + 1, j + 1
        elif i < len(old) and best[i][j] == best[i + 1][j]:
            yield i, None
            i += 1
        else:
            yield None, j
            j += 1
