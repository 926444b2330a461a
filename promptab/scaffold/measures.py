"""What a column's cells suggest about it, whatever its name."""

import re
import statistics
from collections.abc import Sequence

from promptab.scaffold import names
from promptab.scaffold.answers import are_classes
from promptab.scaffold.table import Table, share_in

WORDS_IN_PROSE = 4


def mean_length(table: Table, column: str) -> float:
    """In words, plus a little for each character, since some scripts have no spaces."""
    return statistics.mean(len(text.split()) + len(text) / 100 for text in table.texts(column))


def is_prose(table: Table, column: str) -> bool:
    return table.holds(column, str) and mean_length(table, column) >= WORDS_IN_PROSE


def is_row_number(table: Table, column: str) -> bool:
    """Whether a column only numbers the rows."""
    runs = (list(map(str, range(start, start + table.size))) for start in (0, 1))
    return table.size > 2 and table.texts(column) in runs


def share_in_columns(table: Table, column: str, others: Sequence[str]) -> float:
    """The share of a column's values that stand in the other columns of their row."""
    return share_in(table.texts(column), map(" ".join, zip(*map(table.texts, others), strict=True)))


def gives_away(table: Table, column: str, labels: Sequence[str]) -> bool:
    """Whether a column repeats a label, perhaps under other names."""
    texts = table.texts(column)
    for answers in map(table.texts, labels):
        pairs = set(zip(texts, answers, strict=True))
        is_renamed = len(pairs) == len(set(texts)) == len(set(answers)) > 1 and are_classes(texts)
        if texts == answers or (is_renamed and names.key_of(column) not in names.MESSAGES):
            return True
    return False


def is_whole_example(
    table: Table, column: str, inputs: Sequence[str], labels: Sequence[str]
) -> bool:
    """Whether a column repeats another input and ends in a label, as text for fine-tuning does."""
    # A closing token such as `</s>` may follow the label.
    ends = [_last_word(re.sub(r"<[^<>]*>$", "", text[-200:])) for text in table.texts(column)]
    last_words = (map(_last_word, table.texts(label)) for label in labels)
    others = (c for c in inputs if c != column and is_prose(table, c))
    return any(share_in(words, ends) > 0.9 for words in last_words) and any(
        share_in_columns(table, other, [column]) > 0.9 for other in others
    )


def _last_word(text: str) -> str:
    return "".join(text.split()[-1:])
