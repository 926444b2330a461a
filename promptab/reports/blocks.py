"""A report before it has a format. Everything in it is plain text, which each format escapes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Tone = Literal["plain", "good", "bad", "caution"]
# A plain text, or a text and the name of its mark.
Piece = str | tuple[str, str]


def unmarked(*pieces: Piece) -> str:
    return "".join(piece if isinstance(piece, str) else piece[0] for piece in pieces)


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    tone: Tone = "plain"


class Bullets(NamedTuple):
    items: Sequence[str]


class Facts(NamedTuple):
    pairs: Sequence[tuple[str, str]]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Columns from this one on hold figures, and are aligned to the right.
    figures_from: int = 1


class Verbatim(NamedTuple):
    text: str


class Diff(NamedTuple):
    # Each starts with "- ", "+ ", "~ " for a setting or a message's title, or two spaces.
    lines: Sequence[str]


Block = Heading | Paragraph | Bullets | Facts | Table | Verbatim | Diff
