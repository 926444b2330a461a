"""Finds the columns that the user names, and asks for them where no guess is safe."""

import shlex

from promptab.errors import InputError
from promptab.scaffold import names
from promptab.scaffold.measures import mean_length
from promptab.scaffold.table import Table, quoted
from promptab.text import excerpt, listing, nearest, squash


def find_column(table: Table, wanted: str) -> str:
    """The column that a name or a dotted path means, in any spelling."""
    for end in (place for place, mark in enumerate(wanted) if mark == "."):
        for column in list(table.columns):
            if squash(column) == squash(wanted[:end]) and table.holds(column, dict):
                table.split(column)
    alike = [column for column in table.columns if squash(column) == squash(wanted)]
    if not alike:
        near = nearest(wanted, table.columns, cutoff=0.7)
        hint = f"Did you mean {quoted(near)}?" if near else f"It has {_seen(table)}."
        raise InputError(f"{table.name}: has no column {quoted(wanted)}. {hint}")
    column = wanted if wanted in alike else alike[0]
    if not table.values(column):
        raise InputError(f"{table.name}: {quoted(column)} is empty in every row. Name another.")
    return column


def cannot_tell(table: Table, what: str) -> InputError:
    columns = [column for column in table.columns if not table.parts.get(column)]
    lines = [f"{table.name}: cannot tell which column {what}. Its columns, with a first value:"]
    for column in columns[:30]:
        first = next(filter(None, table.texts(column)), "")
        lines.append(f"  {quoted(column)}: {excerpt(first, 50)}")
    unlike_labels = [
        column for column in columns if not names.sounds_like_answer(column.rpartition(".")[2])
    ]
    message = max(unlike_labels or columns, key=lambda column: mean_length(table, column))
    others = [c for c in columns if c != message and not names.is_record_keeping(c)]
    if not others:
        remedy = "Add a column with the right answer to each row, and name it with --label."
        return InputError("\n".join([*lines, remedy]))
    label = max(reversed(others), key=names.sounds_like_answer)
    message, label = (shlex.quote(excerpt(column, 40)) for column in (message, label))
    remedy = f"Name them, as in: --message {message} --label {label}. Either can be repeated."
    return InputError("\n".join([*lines, remedy]))


def _seen(table: Table) -> str:
    return listing([quoted(column) for column in table.columns if column not in table.parts], 30)
