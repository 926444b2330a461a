"""Tells the user what `init --from` guessed, and how to change it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from promptab.scaffold.roles import Roles
from promptab.scaffold.table import Table, quoted
from promptab.scaffold.task import TOOLS_FILE, Task
from promptab.text import counted, excerpt, listing, squash

_HOW_TO_CHANGE = """
Wrong columns? Run init again in a new folder, with --message COLUMN and --label COLUMN.
The prompts know only the form of the answer: describe your task in them.
In appsettings.json, Contract says how answers are compared, and Llm names your model server.
Gate.MinPassRate is 0, so any score passes. Raise it once you have seen a real model's.
The mock only matches words: it shows that the project runs, and often ties the prompts."""


def explain(table: Table, roles: Roles, task: Task, dataset: Path, cases: int) -> Iterator[str]:
    yield f"Read {counted(cases, 'case')} from {table.name}, and guessed:"
    for heading, text in _guesses(table, roles, task, dataset, cases):
        yield f"  {heading:<9} {excerpt(text, 400)}"
    yield _HOW_TO_CHANGE


def _guesses(
    table: Table, roles: Roles, task: Task, dataset: Path, cases: int
) -> Iterator[tuple[str, str]]:
    if not table.has_header:
        yield "Header", "none, so the columns are named by their position"
    # The loader reads these by their names.
    ours = [c for c in table.columns if table.ours.standard_name(c) and c not in task.renamed]
    sent = [c for c in ours if table.ours.standard_name(c) in ("History", "Variables", "Sources")]
    yield "Sent", _names([*roles.inputs, *sent, *filter(None, [roles.history, roles.tools])])
    for name, answer in task.fields.items():
        key = f", as the JSON key {name}" if task.is_json else ""
        yield "Expected", f"{quoted(task.labels[name])}{key}: {answer.description}"
    if roles.calls:
        yield "Expected", f"{quoted(roles.calls)}: tool calls, in any order"
        if task.made_tools:
            yield "Tools", f"none in the file, so {TOOLS_FILE} is made from the calls. Complete it"
    if roles.checks:
        yield "Checks", _names(roles.checks)
    if "criteria" in task.given:
        yield "Judge", "a model decides the criteria. Name it under Judge in appsettings.json"
        ours += [column for column in table.columns if squash(column) == "reference"]
    if groups := [
        c for c in table.columns if squash(c) == "group" and c not in task.labels.values()
    ]:
        yield "Groups", f"{_names(groups)}: cases that share a value are one piece of evidence"
    accounted = {*roles.used, *ours, *groups, *table.parts, *task.renamed}
    if unused := [column for column in table.columns if column not in accounted]:
        yield "Unused", f"{_names(unused)}: neither sent nor scored"
    for column, name in task.renamed.items():
        why = "it is named like a column of ours, and cannot be read as one"
        yield "Unused", f"{quoted(column)}, kept as {name}: {why}"
    if skipped := table.size - cases:
        yield "Skipped", f"{counted(skipped, 'row')} with no message"
    if table.changes:
        yield "Cases", f"{dataset} is a converted copy: {'; '.join(table.changes)}"


def _names(columns: Iterable[str]) -> str:
    return listing([quoted(column) for column in columns])
