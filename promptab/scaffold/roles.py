"""Guesses which columns are sent to the model, and which hold the right answer."""

import shlex
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from promptab.errors import InputError
from promptab.records.case import is_expectation
from promptab.scaffold import names
from promptab.scaffold.answers import are_classes, letters_of
from promptab.scaffold.reshaping import (
    holds_calls,
    holds_turns,
    is_chat,
    normalize_calls,
    split_conversations,
)
from promptab.scaffold.table import Table, quoted, share_in
from promptab.text import excerpt, listing, nearest, squash

# Columns of ours that score an answer without being one of its fields.
CHECKS = {"mustcontainkeywords", "forbiddenkeywords", "shouldrefuse", "requiredcitations"}
CHECKS |= {"criteria"}
_DEEPEST_PATH = 3
_WORDS_IN_PROSE = 4


@dataclass
class Roles:
    # In the file's order. `message` is the main one among them.
    inputs: list[str] = field(default_factory=list)
    message: str | None = None
    labels: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    history: str | None = None
    tools: str | None = None
    calls: str | None = None

    @property
    def expectations(self) -> list[str]:
        return [*self.labels, *self.checks, *filter(None, [self.calls])]

    @property
    def used(self) -> list[str]:
        return [*self.inputs, *self.expectations, *filter(None, [self.history, self.tools])]


def guess_roles(table: Table, messages: Sequence[str], labels: Sequence[str]) -> Roles:
    """`messages` and `labels` are the columns that the user named, which are not guessed."""
    answers = [c for c in table.columns if c in labels or (not labels and _is_answer_name(c))]
    closing_turns = split_conversations(table, answers)
    roles = Roles()
    roles.inputs = list(dict.fromkeys(_find(table, name) for name in messages))
    named = list(dict.fromkeys(_find(table, name) for name in labels)) or closing_turns
    if both := [name for name in roles.inputs if is_expectation(name) or _within(name, named)]:
        raise InputError(
            f"{table.name}: {quoted(both[0])} holds what is expected, which must never reach the "
            "model. Name another column with --message."
        )
    roles.checks = [c for c in table.columns if squash(c) in CHECKS and table.values(c)]
    _find_tools(table, roles, named)
    named = [name for name in named if name not in roles.used]
    free = [c for c in _candidates(table, list(table.columns), named) if c not in roles.used]
    if not (named or labels):
        named = _named_like_labels(free, is_sure=bool(roles.expectations))
    free = [c for c in free if not (_within(c, named) or is_expectation(c))]
    # Beside a message, notes are remarks on the case. Without one, they may be the message.
    notes = [c for c in free if names.key_of(c) in names.NOTES]
    free = [c for c in free if not names.is_record_keeping(c)]
    known = roles.inputs or [c for c in free if _is_input(table, c)]
    if not known and not _has_other_inputs(table):
        known = _likeliest_message(table, free, has_label=bool(named or roles.expectations))
        known = known or notes[:1]
    free = [c for c in free if c not in known]
    if not (named or labels or roles.expectations):
        named = _labels_by_content(table, free, known)
        if not named and len(known) == 2 and names.key_of(known[1]) == "summary" and not messages:
            named = [known.pop()]
        named = named or [c for c in table.columns if squash(c) == "tags" and not free]
    roles.labels = [part for name in named for part in _fields_of(table, name)]
    if not roles.expectations:
        raise _cannot_tell(table, "holds the right answer")
    if not messages:
        known = [c for c in known if not _gives_away(table, c, roles.labels)]
        known += _further_inputs(table, [c for c in free if c not in named], named, known)
    roles.inputs = _in_file_order(table, known)
    if not (roles.inputs or _has_other_inputs(table)):
        raise _cannot_tell(table, "is the message")
    roles.message = _main_input(table, roles.inputs)
    if roles.message and not messages:
        _settle_conversation(table, roles, roles.message)
    return roles


def _find(table: Table, wanted: str) -> str:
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


def _within(column: str, others: Sequence[str]) -> bool:
    """Whether a column is one of the others, a part of one, or holds one."""
    return any(f"{a}.".startswith(f"{b}.") for o in others for a, b in [(column, o), (o, column)])


def _find_tools(table: Table, roles: Roles, named: Sequence[str]) -> None:
    offered = (c for c in table.columns if squash(c) in names.TOOLS and table.holds(c, list))
    roles.tools = next((c for c in offered if any("{" in text for text in table.texts(c))), None)
    columns = named or [c for c in table.columns if not names.is_record_keeping(c)]
    found = [c for c in columns if c != roles.tools and holds_calls(table, c)]
    if found:
        roles.calls = max(found, key=is_expectation)
        normalize_calls(table, roles.calls)
    else:
        roles.calls = next((c for c in table.columns if squash(c) == "expectedtoolcalls"), None)


def _candidates(table: Table, columns: list[str], named: Sequence[str]) -> list[str]:
    """The columns that may be inputs or labels, with an object's keys in its place."""
    found = []
    for column in columns:
        ours = table.ours.standard_name(column)
        if not table.values(column) or ours not in (None, "UserMessage", "ExpectedAnswer"):
            continue
        is_whole = column in named or _is_answer_name(column) or names.is_record_keeping(column)
        is_whole = is_whole or names.key_of(column) in names.OPTIONS or holds_calls(table, column)
        is_file = any(isinstance(v, dict) and "File" in v for v in table.values(column)[:1])
        if is_whole or is_file or column.count(".") >= _DEEPEST_PATH:
            found.append(column)
        elif table.holds(column, dict):
            found += _candidates(table, table.split(column), named)
        else:
            found.append(column)
    return list(dict.fromkeys(found))


def _is_answer_name(column: str) -> bool:
    return is_expectation(names.key_of(column)) or names.key_of(column) in names.ANSWERS


def _named_like_labels(columns: list[str], is_sure: bool) -> list[str]:
    """`is_sure` says that the file has expectations already, so that it need have no label."""
    columns = [column for column in columns if not names.is_record_keeping(column)]
    if expected := [c for c in columns if names.key_of(c).startswith("expected")]:
        return expected
    answers = [c for c in columns if names.key_of(c) in names.ANSWERS]
    if is_sure:
        answers = [c for c in answers if names.key_of(c) in ("answer", "label", "groundtruth")]
    return [min(answers, key=lambda c: names.rank_in(names.ANSWERS, c))] if answers else []


def _is_input(table: Table, column: str) -> bool:
    is_grouped = squash(column.partition(".")[0]) in ("input", "inputs")
    is_message = names.is_message_name(column) and _is_prose(table, column)
    return is_grouped or is_message or names.is_input_name(column) or holds_turns(table, column)


def _has_other_inputs(table: Table) -> bool:
    return any(table.ours.standard_name(c) in ("History", "Variables") for c in table.columns)


def _length(table: Table, column: str) -> float:
    return statistics.mean(len(text.split()) + len(text) / 100 for text in table.texts(column))


def _is_prose(table: Table, column: str) -> bool:
    return table.holds(column, str) and _length(table, column) >= _WORDS_IN_PROSE


def _likeliest_message(table: Table, columns: list[str], has_label: bool) -> list[str]:
    """The message among columns whose names say nothing: the only one, or the one with prose."""
    columns = [c for c in columns if not _is_count(table, c) and not names.sounds_like_answer(c)]
    if has_label and len(columns) == 1:
        return columns
    varied = [c for c in columns if not are_classes(table.texts(c))]
    prose = [c for c in varied if _length(table, c) >= _WORDS_IN_PROSE - 1]
    if len(columns) == 2 and not has_label:
        return (prose or varied)[:1]
    return prose[:1] or (varied[:1] if has_label else [])


def _is_count(table: Table, column: str) -> bool:
    """Whether a column only numbers the rows."""
    runs = (list(map(str, range(start, start + table.size))) for start in (0, 1))
    return table.size > 2 and table.texts(column) in runs


def _labels_by_content(table: Table, columns: list[str], inputs: list[str]) -> list[str]:
    columns = [column for column in columns if not _is_count(table, column)]
    short = [c for c in columns if _length(table, c) < 2 * _WORDS_IN_PROSE]
    classes = [c for c in short if names.sounds_like_answer(c)]
    # Values that stand in the message are there to be extracted, and so is what comes with them.
    if any(not are_classes(table.texts(c)) and _share_in(table, c, inputs) > 0.5 for c in short):
        return [c for c in columns if c in short or _share_in(table, c, inputs) > 0.5]
    if classes or len(columns) == 1:
        return classes or columns
    if columns and letters_of(table.texts(columns[-1])) and not table.has_header:
        return columns[-1:]
    repeated = [c for c in short if are_classes(table.texts(c))]
    return repeated if len(repeated) == 1 == len(short) else []


def _share_in(table: Table, column: str, others: Sequence[str]) -> float:
    """The share of a column's values that stand in the other columns of their row."""
    return share_in(table.texts(column), map(" ".join, zip(*map(table.texts, others), strict=True)))


def _fields_of(table: Table, column: str) -> list[str]:
    """The column itself, or the keys of an object."""
    if not table.holds(column, dict) or any("AnyOf" in value for value in table.values(column)):
        return [column]
    parts = [part for part in table.split(column) if table.values(part)]
    # Question-answering sets keep the right answers in a list, beside their places in the text.
    lists = [p for p in parts if names.key_of(p) in ("text", "aliases") and table.holds(p, list)]
    return lists[:1] or parts


def _gives_away(table: Table, column: str, labels: Sequence[str]) -> bool:
    """Whether a column repeats a label, perhaps under other names."""
    texts = table.texts(column)
    for answers in map(table.texts, labels):
        pairs = set(zip(texts, answers, strict=True))
        is_renamed = len(pairs) == len(set(texts)) == len(set(answers)) > 1 and are_classes(texts)
        if texts == answers or (is_renamed and names.key_of(column) not in names.MESSAGES):
            return True
    return False


def _further_inputs(
    table: Table, columns: list[str], labels: Sequence[str], known: Sequence[str]
) -> list[str]:
    """Columns of unknown name before the label. Beside a message, only prose and options."""
    if not labels:
        return []
    earlier = [c for c in columns if _in_file_order(table, [labels[0], c])[0] == c]
    earlier = [c for c in earlier if not names.sounds_like_answer(c)]
    if letters_of(table.texts(labels[0])) or all(map(str.isdigit, table.texts(labels[0]))):
        lettered = [c for c in earlier if len(squash(c)) == 1 or not table.has_header]
        if len(lettered) > 1:
            return lettered
    has_message = _has_other_inputs(table) or any(
        names.is_message_name(c) or _is_prose(table, c) for c in known
    )
    return [
        c
        for c in earlier
        if (_is_prose(table, c) if has_message else not _is_count(table, c))
        if _share_in(table, labels[0], [c]) < 0.5 and not _gives_away(table, c, labels)
    ]


def _in_file_order(table: Table, columns: Sequence[str]) -> list[str]:
    order = list(table.columns)

    def place(column: str) -> list[int]:
        return [number for number, c in enumerate(order) if f"{column}.".startswith(f"{c}.")]

    return sorted(dict.fromkeys(columns), key=place)


def _main_input(table: Table, inputs: list[str]) -> str | None:
    """The input that is the case's UserMessage: a conversation, or a text that few rows lack."""

    def rank(column: str) -> tuple[bool, bool, int, int]:
        is_ours = table.ours.standard_name(column) == "UserMessage"
        place = names.rank_in(names.MESSAGES, column)
        return not is_chat(table, column), not is_ours, -len(table.values(column)), place

    def can_be(column: str) -> bool:
        cells = table.columns[column]
        is_plain = all(not isinstance(c, list | dict) or "File" in c for c in cells)
        return is_plain or is_chat(table, column)

    return min(filter(can_be, inputs), key=rank, default=None)


def _settle_conversation(table: Table, roles: Roles, message: str) -> None:
    """Send no part of a chat twice, and take turns beside a plain message as its history."""
    others = [column for column in roles.inputs if column != message]
    if is_chat(table, message):
        repeated = [column for column in others if _share_in(table, column, [message]) > 0.5]
        roles.inputs = [column for column in roles.inputs if column not in repeated]
    elif not _has_other_inputs(table):
        roles.history = next((column for column in others if holds_turns(table, column)), None)
        roles.inputs = [column for column in roles.inputs if column != roles.history]


def _seen(table: Table) -> str:
    return listing([quoted(column) for column in table.columns if column not in table.parts], 30)


def _cannot_tell(table: Table, what: str) -> InputError:
    columns = [column for column in table.columns if column not in table.parts]
    lines = [f"{table.name}: cannot tell which column {what}. Its columns, with a first value:"]
    for column in columns[:30]:
        first = next(filter(None, table.texts(column)), "")
        lines.append(f"  {quoted(column)}: {excerpt(first, 50)}")
    message = max(columns, key=lambda column: _length(table, column))
    others = [c for c in columns if c != message and not names.is_record_keeping(c)]
    if not others:
        remedy = "Add a column with the right answer to each row, and name it with --label."
        return InputError("\n".join([*lines, remedy]))
    label = others[-1]
    message, label = (shlex.quote(excerpt(column, 40)) for column in (message, label))
    remedy = f"Name them, as in: --message {message} --label {label}. Either can be repeated."
    return InputError("\n".join([*lines, remedy]))
