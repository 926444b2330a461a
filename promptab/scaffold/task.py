"""The task that a dataset poses: what a case gives the model, and the fields of the answer."""

import itertools
import keyword
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from promptab.inputs.cases.columns import expected_column
from promptab.inputs.contract.contract import SOME_TEXT, object_of
from promptab.records.case import Case, is_expectation
from promptab.scaffold import names
from promptab.scaffold.answers import LAST_NUMBER, Answer, guess_answer, schema_of
from promptab.scaffold.measures import share_in_columns
from promptab.scaffold.reshaping import is_chat
from promptab.scaffold.roles import Roles
from promptab.scaffold.table import Table
from promptab.text import squash

REPLY = "reply"
TOOLS_FILE = "tools.json"
# Jinja would not take these as variables.
_RESERVED = {"true", "false", "none", "self", "loop", "range", "dict", "cycler", "joiner"}
_RESERVED |= {"namespace", "caller", "varargs", "kwargs", "super"}
# Our names that a file may well use for something else.
_COMMON_WORDS = {"Id", "Tags", "Critical", "History", "Sources", "Tools", "Variables"}


@dataclass(frozen=True)
class Input:
    heading: str
    # A Jinja expression for the value.
    variable: str
    may_be_missing: bool = False
    is_list: bool = False
    is_option: bool = False
    # A Jinja expression for the marks that a list of options comes with.
    marks: str = ""


@dataclass
class Task:
    # `Experiment.Columns`.
    columns: dict[str, str] = field(default_factory=dict)
    inputs: list[Input] = field(default_factory=list)
    # Whether the case's own turns are sent as they are, after the prompt.
    sends_turns: bool = False
    fields: dict[str, Answer] = field(default_factory=dict)
    # The column of each field's labels.
    labels: dict[str, str] = field(default_factory=dict)
    # Columns with a name like ours that hold something else, each with its new name.
    renamed: dict[str, str] = field(default_factory=dict)
    # Squashed names of our own columns that the file fills, such as `shouldrefuse`.
    given: set[str] = field(default_factory=set)
    has_tools: bool = False
    # For a file that has calls and no tools.
    made_tools: list[dict[str, Any]] = field(default_factory=list)

    @property
    def needs_reply(self) -> bool:
        """Whether keywords or a rubric need prose that no field of the answer holds."""
        reads_text = self.given & {"mustcontainkeywords", "shouldrefuse", "requiredcitations"}
        only = self.only_answer
        return bool(reads_text and self.fields and not (only and only.kind in ("phrase", "prose")))

    @property
    def only_answer(self) -> Answer | None:
        return next(iter(self.fields.values())) if len(self.fields) == 1 else None

    @property
    def is_json(self) -> bool:
        is_nested = any(answer.kind in ("items", "object") for answer in self.fields.values())
        return len(self.fields) > 1 or is_nested or self.needs_reply

    @property
    def schema(self) -> dict[str, Any] | None:
        if self.is_json:
            parts = {name: answer.schema for name, answer in self.fields.items()}
            return object_of(parts | ({REPLY: SOME_TEXT} if self.needs_reply else {}))
        only = self.only_answer
        return only.schema if only and only.kind == "class" else None

    @property
    def rules(self) -> dict[str, dict[str, Any]]:
        """`Contract.Match`."""
        rules = {}
        for name, answer in self.fields.items():
            is_in_prose = answer.kind == "number" and not self.is_json
            rules[name] = ({"Extract": LAST_NUMBER} if is_in_prose else {}) | answer.rule
        return {name: rule for name, rule in rules.items() if rule}


def describe_task(table: Table, roles: Roles) -> Task:
    task = Task(has_tools=bool(roles.tools or roles.calls))
    standard = {"UserMessage": roles.message, "History": roles.history, "Tools": roles.tools}
    for ours, column in (standard | {"ExpectedToolCalls": roles.calls}).items():
        if column:
            _map(task, ours, column)
    if roles.calls and not roles.tools:
        task.made_tools = _tools_for(table.values(roles.calls))
    options = [column for column in roles.inputs if _is_option(table, roles, column)]
    _add_fields(task, table, roles, options)
    _rename_lookalikes(task, table, roles)
    task.given = {
        squash(column)
        for column in table.columns
        if column not in task.columns.values() and table.values(column)
    }
    _add_inputs(task, table, roles, options)
    return task


def _tools_for(rows: list[Any]) -> list[dict[str, Any]]:
    """Tools with the names and the argument types of these calls, and none of their values."""
    arguments = defaultdict(list)
    for call in (call for calls in rows if isinstance(calls, list) for call in calls):
        if isinstance(call, dict) and isinstance(given := call.get("arguments"), dict):
            arguments[str(call.get("name"))].append(_first_allowed(given))
    return [
        {"name": name, "description": "", "parameters": schema_of(arguments[name])}
        for name in sorted(arguments)
    ]


def _first_allowed(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if isinstance(allowed := value.get("AnyOf"), list) and allowed:
        return _first_allowed(allowed[0])
    return {key: _first_allowed(item) for key, item in value.items()}


def _map(task: Task, ours: str, column: str) -> None:
    if squash(ours) != squash(column) or "." in column:
        task.columns[ours] = column


def _is_option(table: Table, roles: Roles, column: str) -> bool:
    if column == roles.message:
        return False
    if names.key_of(column) in names.OPTIONS:
        return table.holds(column, list) or _lists_texts(table, column)
    return names.is_option_name(column) or not table.has_header


def _lists_texts(table: Table, column: str, key: str = "text") -> bool:
    """Whether options are kept as `{"text": [...], "label": [...]}`."""
    values = table.values(column)
    return all(isinstance(v, dict) and isinstance(v.get(key), list) for v in values)


def _most_options(table: Table, options: list[str]) -> int:
    if len(options) != 1:
        return len(options)
    lists = [
        value.get("text") if isinstance(value, dict) else value for value in table.values(*options)
    ]
    return max((len(value) for value in lists if isinstance(value, list)), default=0)


def _add_fields(task: Task, table: Table, roles: Roles, options: list[str]) -> None:
    taken = {"toolcalls", REPLY}
    offered = [
        c for c in roles.inputs if names.key_of(c) in names.OPTIONS or names.is_option_name(c)
    ]
    for number, column in enumerate(roles.labels, 1):
        answer = guess_answer(table, column, _most_options(table, options))
        # As classes, the right options of all cases would be listed in the prompt.
        is_text = answer.kind in ("class", "phrase", "prose") and table.holds(column, str)
        if is_text and offered and share_in_columns(table, column, offered) > 0.9:
            answer = Answer("option", "the text of an option")
        words = names.words_of(column.rpartition(".")[2])
        is_named = words[:1] == ["expected"] and len(words) > 1
        name = "_".join(words[1:] if is_named else words)
        if len(roles.labels) == 1 and not is_named and answer.kind not in ("items", "object"):
            name = "answer"
        elif not name or squash(name) in taken or len(name) > 60:
            name = f"field_{number}"
        taken.add(squash(name))
        task.fields[name], task.labels[name] = answer, column
        _map(task, expected_column(name), column)
    if task.is_json:
        for name, column in task.labels.items():
            task.fields[name] = _as_json_field(task.fields[name], "" in table.texts(column))


def _as_json_field(answer: Answer, may_be_null: bool) -> Answer:
    if answer.kind == "class" and set(map(squash, answer.labels)) == {"true", "false"}:
        answer = replace(answer, schema={"type": "boolean"}, labels=())
    schema = dict(answer.schema)
    if may_be_null and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
        schema |= {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return replace(answer, schema=schema)


def _rename_lookalikes(task: Task, table: Table, roles: Roles) -> None:
    """Give another name to each unused column that would be taken for one of ours, and refused."""
    for column in table.columns:
        is_part = any(column in parts for parts in table.parts.values())
        # A converted copy has each key as a column, and the original only their parent.
        is_flat = column not in table.parts and (not is_part or bool(table.changes))
        if column not in roles.used and is_flat and not _is_usable(table, column):
            task.renamed[column] = _free_name(task, table, "Remark")
            task.columns[task.renamed[column]] = column


def _is_usable(table: Table, column: str) -> bool:
    try:
        found = table.ours.find(column)
    except ValueError:
        return False
    if found.name == "Id":
        ids = list(filter(None, table.texts(column)))
        if len(set(ids)) < len(ids):
            return False
    if found.name in _COMMON_WORDS:
        try:
            for cell, text in zip(table.columns[column], table.texts(column), strict=True):
                if text:
                    found.fill(Case(), cell)
        except ValueError as error:
            # A fault in a file or a turn is the user's to mend, and loading reports it.
            return found.name != "Tags" and "{" in text and "object" not in str(error)
    return found.is_own or found.name not in ("UserMessage", "ExpectedAnswer")


def _free_name(task: Task, table: Table, stem: str) -> str:
    taken = set(map(squash, [*table.columns, *task.columns]))
    numbered = (f"{stem}{number if number > 1 else ''}" for number in itertools.count(1))
    return next(name for name in numbered if squash(name) not in taken)


def _add_inputs(task: Task, table: Table, roles: Roles, options: list[str]) -> None:
    if "sources" in task.given:
        task.inputs.append(Input("Sources", "sources", may_be_missing=True))
    for column in (c for c in table.columns if squash(c) == "variables" and c not in task.renamed):
        given = [value for value in table.values(column) if isinstance(value, dict)]
        for name in dict.fromkeys(str(key) for value in given for key in value):
            if (variable := _variable(name)) and not is_expectation(name):
                is_missing = sum(name in value for value in given) < table.size
                task.inputs.append(Input(_heading(name), variable, is_missing))
    is_alone = roles.inputs in ([roles.message], [])
    task.sends_turns = bool(roles.message) and (is_alone or is_chat(table, roles.message or ""))
    for column in roles.inputs:
        if column == roles.message:
            if not task.sends_turns:
                is_plain = _variable(column) and "." not in column
                variable = _variable(column) if is_plain else "UserMessage"
                task.inputs.append(Input(_heading(column), variable))
            continue
        variable = _variable(column.rpartition(".")[2])
        is_taken = squash(variable) in map(squash, [*table.columns, *task.columns])
        if not (variable and _is_own(table, variable)) or ("." in column and is_taken):
            variable = _free_name(task, table, "input")
        _map(task, variable, column)
        is_option, has_texts = column in options, _lists_texts(table, column)
        task.inputs.append(
            Input(
                _heading(column),
                f'{variable}["text"]' if is_option and has_texts else variable,
                may_be_missing=None in table.columns[column],
                is_list=table.holds(column, list) or (is_option and has_texts),
                is_option=is_option,
                marks=f'{variable}["label"]' if _lists_texts(table, column, "label") else "",
            )
        )


def _is_own(table: Table, name: str) -> bool:
    try:
        return table.ours.find(name).is_own and not is_expectation(name)
    except ValueError:
        return False


def _variable(name: str) -> str:
    """The name as a template would write it, or nothing if no template can."""
    variable = "_".join(names.words_of(name))
    is_reserved = keyword.iskeyword(variable) or variable in _RESERVED
    is_same = squash(variable) == squash(name)
    return variable if variable.isidentifier() and is_same and not is_reserved else ""


def _heading(name: str) -> str:
    words = " ".join(names.words_of(name.rpartition(".")[2]))[:60]
    return words.capitalize() if words and not words.isdigit() else "Text"
