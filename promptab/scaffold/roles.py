"""Guesses which columns are sent to the model, and which hold the right answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from promptab.errors import InputError
from promptab.records.case import is_expectation
from promptab.scaffold import names
from promptab.scaffold.answers import are_classes, letters_of
from promptab.scaffold.lookup import cannot_tell, find_column
from promptab.scaffold.measures import (
    WORDS_IN_PROSE,
    gives_away,
    is_prose,
    is_row_number,
    is_whole_example,
    mean_length,
    share_in_columns,
)
from promptab.scaffold.reshaping import (
    holds_calls,
    holds_turns,
    is_chat,
    normalize_calls,
    split_conversations,
)
from promptab.scaffold.table import Table, quoted
from promptab.text import squash

# Columns of ours that score an answer without being one of its fields.
CHECKS = {"mustcontainkeywords", "forbiddenkeywords", "shouldrefuse", "requiredcitations"}
CHECKS |= {"criteria"}
_DEEPEST_PATH = 3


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
    """Give the columns their roles. Those in `messages` and `labels` were named by the user."""
    answers = [c for c in table.columns if c in labels or (not labels and _is_answer_name(c))]
    closing_turns = split_conversations(table, answers)
    roles = Roles(inputs=list(dict.fromkeys(find_column(table, name) for name in messages)))
    expected = list(dict.fromkeys(find_column(table, name) for name in labels)) or closing_turns
    if both := [c for c in roles.inputs if is_expectation(c) or _within(c, expected)]:
        raise InputError(
            f"{table.name}: {quoted(both[0])} holds what is expected, which must never reach the "
            "model. Name another column with --message."
        )
    roles.checks = [c for c in table.columns if squash(c) in CHECKS and table.values(c)]
    _find_tools(table, roles, expected)
    expected = [column for column in expected if column not in roles.used]
    candidates = _candidates(table, list(table.columns), [*expected, *roles.inputs])
    free = [column for column in candidates if column not in roles.used]

    # Labels by name come first, so that none is taken for an input.
    if not (expected or labels):
        expected = _named_like_labels(free, is_sure=bool(roles.expectations))
    free = [c for c in free if not (_within(c, expected) or is_expectation(c))]
    has_label = bool(expected or roles.expectations)
    inputs = roles.inputs or _first_inputs(table, free, has_label)
    free = [c for c in free if c not in inputs and not names.is_record_keeping(c)]
    if not has_label:
        expected = _labels_by_content(table, free, inputs) or _last_resort(table, free, inputs)
        inputs = [column for column in inputs if column not in expected]
    roles.labels = [part for column in expected for part in _fields_of(table, column)]
    if not roles.expectations:
        raise cannot_tell(table, "holds the right answer")

    if not messages:
        inputs = [c for c in inputs if not gives_away(table, c, roles.labels)]
        inputs += _further_inputs(table, [c for c in free if c not in expected], expected, inputs)
        inputs = [c for c in inputs if not is_whole_example(table, c, inputs, roles.labels)]
    roles.inputs = _in_file_order(table, inputs)
    if not (roles.inputs or _has_other_inputs(table)):
        raise cannot_tell(table, "is the message")
    roles.message = _main_input(table, roles.inputs)
    if roles.message and not messages:
        _settle_conversation(table, roles, roles.message)
    return roles


def _first_inputs(table: Table, columns: list[str], has_label: bool) -> list[str]:
    """The columns that are named like inputs, or else the likeliest message."""
    # Beside a message, notes are remarks on the case. Without one, they may be the message.
    notes = [column for column in columns if names.key_of(column) in names.NOTES]
    columns = [column for column in columns if not names.is_record_keeping(column)]
    named = [column for column in columns if _is_input(table, column)]
    if named or _has_other_inputs(table):
        return named
    return _likeliest_message(table, columns, has_label) or notes[:1]


def _last_resort(table: Table, free: list[str], inputs: list[str]) -> list[str]:
    """A column that is usually no label, in a file that has no other: a summary, or tags."""
    if summaries := [c for c in inputs[1:] if names.key_of(c) == "summary"]:
        return summaries[:1]
    return [column for column in table.columns if squash(column) == "tags" and not free]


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
    is_message = names.is_message_name(column) and is_prose(table, column)
    return is_grouped or is_message or names.is_input_name(column) or holds_turns(table, column)


def _has_other_inputs(table: Table) -> bool:
    """Whether our own History or Variables gives the model something to answer."""
    return any(
        holds_turns(table, column) if squash(column) == "history" else table.holds(column, dict)
        for column in table.columns
        if squash(column) in ("history", "variables")
    )


def _likeliest_message(table: Table, columns: list[str], has_label: bool) -> list[str]:
    """The message among columns whose names say nothing: the only one, or the one with prose."""
    columns = [
        c for c in columns if not is_row_number(table, c) and not names.sounds_like_answer(c)
    ]
    if has_label and len(columns) == 1:
        return columns
    varied = [c for c in columns if not are_classes(table.texts(c))]
    prose = [c for c in varied if mean_length(table, c) >= WORDS_IN_PROSE - 1]
    if len(columns) == 2 and not has_label:
        return (prose or varied)[:1]
    return prose[:1] or (varied[:1] if has_label else [])


def _labels_by_content(table: Table, columns: list[str], inputs: list[str]) -> list[str]:
    columns = [column for column in columns if not is_row_number(table, column)]
    short = [c for c in columns if mean_length(table, c) < 2 * WORDS_IN_PROSE]
    classes = [c for c in short if names.sounds_like_answer(c)]
    # Values that stand in the message are there to be extracted, and so is what comes with them.
    if any(
        not are_classes(table.texts(c)) and share_in_columns(table, c, inputs) > 0.5 for c in short
    ):
        return [c for c in columns if c in short or share_in_columns(table, c, inputs) > 0.5]
    if classes or len(columns) == 1:
        return classes or columns
    if columns and letters_of(table.texts(columns[-1])) and not table.has_header:
        return columns[-1:]
    repeated = [c for c in short if are_classes(table.texts(c))]
    return repeated if len(repeated) == 1 == len(short) else []


def _fields_of(table: Table, column: str) -> list[str]:
    """The column itself, or the keys of an object."""
    if not table.holds(column, dict) or any("AnyOf" in value for value in table.values(column)):
        return [column]
    parts = [part for part in table.split(column) if table.values(part)]
    # Question-answering sets keep the right answers in a list, beside their places in the text.
    lists = [p for p in parts if names.key_of(p) in ("text", "aliases") and table.holds(p, list)]
    return lists[:1] or parts


def _further_inputs(
    table: Table, columns: list[str], labels: Sequence[str], known: Sequence[str]
) -> list[str]:
    """Columns of unknown name before the label. Beside a message, only prose and options."""
    if not labels:
        return []
    earlier = [c for c in columns if _in_file_order(table, [labels[0], c])[0] == c]
    marks = table.texts(labels[0])
    if letters_of(marks) or all(mark.isdigit() and len(mark) == 1 for mark in marks if mark):
        options = [c for c in earlier if names.is_option_name(c) or not table.has_header]
        # Beside the label, `answer1` may be the same label from someone else.
        options = [c for c in options if table.texts(c) != marks]
        if len(options) > 1:
            return options
    earlier = [c for c in earlier if not names.sounds_like_answer(c)]
    has_message = _has_other_inputs(table) or any(
        names.is_message_name(c) or is_prose(table, c) for c in known
    )
    return [
        c
        for c in earlier
        if (is_prose(table, c) if has_message else not is_row_number(table, c))
        if share_in_columns(table, labels[0], [c]) < 0.5 and not gives_away(table, c, labels)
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
        repeated = [column for column in others if share_in_columns(table, column, [message]) > 0.5]
        roles.inputs = [column for column in roles.inputs if column not in repeated]
    elif not _has_other_inputs(table):
        roles.history = next((column for column in others if holds_turns(table, column)), None)
        roles.inputs = [column for column in roles.inputs if column != roles.history]
