"""Telling by its name that a column holds the right answers."""

import re
from collections.abc import Iterable, Sequence

from promptab.text import squash

_RIGHT = "gold|golden|groundtruth|gt|correct|ideal|target|reference"
_BY = "human|manual|expert"
_ANSWER = "answer|label|output|response|completion|solution|class|truth|target"


def label_columns(names: Iterable[str], fields: Sequence[str]) -> dict[str, str]:
    """Return the names that look like a label's, each with the likeliest of the fields."""
    own = {squash(field): field for field in fields}
    pattern = re.compile(
        f"{_RIGHT}|(?:{_RIGHT}|true|right|final|best|desired|{_BY})?"
        f"({'|'.join([*own, _ANSWER])})s?(?:key|text|name|{_BY}|{_RIGHT})?"
    )
    matches = {name: pattern.fullmatch(squash(name)) for name in names if fields}
    return {name: own.get(found[1], fields[0]) for name, found in matches.items() if found}
