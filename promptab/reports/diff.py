"""Two prompts as the lines that differ, with the changed words marked."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from promptab.reports.blocks import Piece
from promptab.text import displayable, excerpt

CONTEXT_LINES, CONTEXT_CHARACTERS = 2, 20
# Matching words takes quadratic time, and says nothing about a passage that was rewritten.
MOST_WORDS, LEAST_SIMILARITY = 600, 0.6

Passage = tuple[Literal["same", "removed", "added", "skipped", "title"], list[Piece]]


def diff(before: str, after: str) -> Iterator[Passage]:
    old, new = displayable(before).split("\n"), displayable(after).split("\n")
    reached = 0
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        if group[0][1] > reached:
            yield "skipped", []
        for kind, old_start, reached, new_start, new_end in group:
            was, now = "\n".join(old[old_start:reached]), "\n".join(new[new_start:new_end])
            if kind == "equal":
                yield "same", [was]
                continue
            removed, added = _changed_words(was, now)
            if kind != "insert":
                yield "removed", removed
            if kind != "delete":
                yield "added", added
    if 0 < reached < len(old):
        yield "skipped", []


def excerpt_of_change(text: str, others: Iterable[str], length: int) -> str:
    """Cut a long text around the place where it parts from the most alike of `others`."""
    same = max((len(os.path.commonprefix([text, each])) for each in others), default=0)  # noqa: RUF071
    start = same - CONTEXT_CHARACTERS
    return excerpt(f"…{text[start:]}" if len(text) > length and start > 0 else text, length)


def _changed_words(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    old, new = (re.findall(r"\w+ ?|\W", text) for text in (before, after))
    if max(len(old), len(new)) > MOST_WORDS:
        return [before], [after]
    matcher = SequenceMatcher(None, old, new)
    if matcher.quick_ratio() < LEAST_SIMILARITY or matcher.ratio() < LEAST_SIMILARITY:
        return [before], [after]
    changes = matcher.get_opcodes()
    return (
        [_piece(old[a:b], kind) for kind, a, b, _, _ in changes if b > a],
        [_piece(new[a:b], kind) for kind, _, _, a, b in changes if b > a],
    )


def _piece(words: Sequence[str], kind: str) -> Piece:
    return "".join(words) if kind == "equal" else ("".join(words), "changed")
