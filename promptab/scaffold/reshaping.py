"""Changes to a table whose rows cannot be cases as they are. Each is noted in the table."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from promptab.inputs.cases.fields import with_roles
from promptab.inputs.cells import is_blank, parsed
from promptab.scaffold.answers import are_classes
from promptab.scaffold.names import key_of, lists_right_answers, words_of
from promptab.scaffold.table import Table, quoted, share_in, text_of
from promptab.text import counted


def holds_turns(table: Table, column: str) -> bool:
    return table.holds_lists_of(column, {"role"})


def is_chat(table: Table, column: str) -> bool:
    """Whether a column holds conversations that await the assistant's answer."""
    return holds_turns(table, column) and not any(_closing_turns(table, column))


def holds_calls(table: Table, column: str) -> bool:
    calls = [call for value in table.values(column) for call in _listed(value)]
    return bool(calls) and all(
        isinstance(function := _function(call), dict) and function.keys() >= {"name", "arguments"}
        for call in calls
    )


def split_conversations(table: Table, labels: Sequence[str]) -> list[str]:
    """Move each conversation's closing assistant turn to a column, which is returned.

    If the file has `labels` as well, the turn is only cut off, and only if it gives them away.
    """
    for column in list(table.columns):
        if table.holds_lists_of(column, {"from", "value"}):
            table.columns[column] = [with_roles(parsed(cell)) for cell in table.columns[column]]
            table.changes.append(f"the turns in {quoted(column)} have a role and content")
        if not holds_turns(table, column) or "history" in words_of(column):
            continue
        ends = _closing_turns(table, column)
        said = [text_of(end.get("content") or end.get("tool_calls")) for end in ends]
        is_label = any(share_in(table.texts(label), said) > 0.5 for label in labels)
        if not any(ends) or (labels and not is_label):
            continue
        chats = zip(map(parsed, table.columns[column]), ends, strict=True)
        table.columns[column] = [chat[:-1] if end else chat for chat, end in chats]
        if labels:
            table.changes.append(f"it leaves out the last assistant turn of {quoted(column)}")
            continue
        added: dict[str, list[Any]] = {}
        if any(end.get("tool_calls") for end in ends):
            calls = [end.get("tool_calls") or [] if end else None for end in ends]
            added["expected_tool_calls"] = calls
        else:
            added["expected_answer"] = [end.get("content") for end in ends]
        table.columns |= added
        table.changes.append(f"the last assistant turn of {quoted(column)} is the expected answer")
        return list(added)
    return []


def normalize_calls(table: Table, column: str) -> None:
    """Write expected calls as lists of names and arguments, with `AnyOf` for allowed values."""
    written = [None if is_blank(cell) else parsed(cell) for cell in table.columns[column]]
    rows = [None if cell is None else list(map(_call, _listed(cell))) for cell in written]
    arguments = [call["arguments"] for calls in rows for call in calls or []]
    values = [v for named in arguments if isinstance(named, dict) for v in named.values()]
    # A tool may take only lists, but then hardly any would have just one item or an empty text.
    lists_allowed = all(isinstance(value, list) for value in values) and any(
        len(value) == 1 or "" in value for value in values
    )
    if lists_allowed and not _takes_only_lists(table):
        for call in itertools.chain.from_iterable(filter(None, rows)):
            call["arguments"] = _allowed(call["arguments"])
        table.changes.append(f"each list of allowed values in {quoted(column)} is an AnyOf")
    elif rows != written:
        table.changes.append(f"{quoted(column)} holds lists of names and arguments")
    table.columns[column] = rows


def normalize_labels(table: Table, column: str) -> None:
    """Write several labels of a row, or its several right answers, as a list of texts."""
    if not lists_right_answers(column):
        _split_joined(table, column)
        return
    cells = list(map(parsed, table.columns[column]))
    if key_of(column) == "answers" and table.holds_lists_of(column, {"text"}):
        cells = [
            [answer["text"] for answer in cell] if isinstance(cell, list) else None
            for cell in cells
        ]
        table.columns[column] = cells
        table.changes.append(f"{quoted(column)} holds the answers' texts alone")
    # No right answer is no label, and the row is left out.
    if [] in cells:
        table.columns[column] = [None if cell == [] else cell for cell in cells]


def _split_joined(table: Table, column: str) -> None:
    # A comma is often part of one label, unless the column's name is a plural.
    separator = r"\s*[;|,]\s*" if key_of(column).endswith("s") else r"\s*[;|]\s*"
    rows = [list(filter(None, re.split(separator, text))) for text in table.texts(column)]
    joined = {label for row in rows if row[1:] for label in row}
    stands_alone = any(len(row) == 1 and row[0] in joined for row in rows)
    if stands_alone and table.holds(column, str) and are_classes([*itertools.chain(*rows)]):
        table.columns[column] = [row or None for row in rows]
        table.changes.append(f"the labels in {quoted(column)} are split into lists")


def drop_unlabelled(table: Table, inputs: Sequence[str], expectations: Sequence[str]) -> None:
    """Leave out the rows that ask something and expect nothing, since they cannot be scored."""

    def any_filled(columns: Sequence[str], row: int) -> bool:
        return any(not is_blank(table.columns[column][row]) for column in columns)

    rows = range(table.size)
    kept = [any_filled(expectations, row) or not any_filled(inputs, row) for row in rows]
    if not all(kept):
        table.changes.append(f"it leaves out {counted(kept.count(False), 'row')} with no label")
        for name, cells in table.columns.items():
            table.columns[name] = list(itertools.compress(cells, kept))


def _closing_turns(table: Table, column: str) -> list[dict[str, Any]]:
    """Each row's last turn if it is the assistant's, and otherwise an empty one."""
    chats = (chat if isinstance(chat, list) else [] for chat in map(parsed, table.columns[column]))
    return [chat[-1] if chat and chat[-1]["role"] == "assistant" else {} for chat in chats]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _function(call: Any) -> Any:
    return call.get("function", call) if isinstance(call, dict) else None


def _call(written: Any) -> dict[str, Any]:
    function = _function(written)
    return {"name": function["name"], "arguments": parsed(function["arguments"])}


def _takes_only_lists(table: Table) -> bool:
    """Whether the file has tools, and their schemas name no type but objects and arrays."""
    functions = [
        _function(tool)
        for column in table.columns
        for value in table.values(column)
        for tool in _listed(value)
    ]
    schemas = [f.get("parameters") for f in functions if isinstance(f, dict)]
    fields = [s.get("properties") for s in schemas if isinstance(s, dict)]
    parts = [part for named in fields if isinstance(named, dict) for part in named.values()]
    return bool(parts) and all(isinstance(p, dict) and p.get("type") == "array" for p in parts)


def _allowed(value: Any) -> Any:
    """Turn each key's list of allowed values into an AnyOf. An empty text marks it optional."""
    if isinstance(value, list):
        return list(map(_allowed, value))
    if not isinstance(value, dict):
        return value
    return {
        key: {"AnyOf": [_allowed(item) for item in items if item != ""] or [""]}
        | ({"Optional": True} if "" in items else {})
        if isinstance(items, list)
        else items
        for key, items in value.items()
    }
