"""Proposes a whole project for a user's dataset, and checks it by loading it."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cells import is_blank
from promptab.inputs.files import MAX_DATASET_BYTES, WorkTree, shown
from promptab.inputs.project import DEFAULT_CONFIG, Project, build_settings
from promptab.pipeline.loading import load_experiment
from promptab.scaffold.explanation import explain
from promptab.scaffold.files import (
    SCHEMA_FILE,
    AsIfWritten,
    Contents,
    NewProject,
    common_files,
    packaged,
    require_room,
)
from promptab.scaffold.prompts import write_prompts
from promptab.scaffold.reshaping import drop_unlabelled, normalize_labels
from promptab.scaffold.roles import Roles, guess_roles
from promptab.scaffold.table import Table, read_table
from promptab.scaffold.task import REPLY, TOOLS_FILE, Task, describe_task
from promptab.text import storable

ANSWER_SCHEMA = "answer.schema.json"
_SERVER = {"Provider": "lmstudio"}
_RUBRICS = {"shouldrefuse": "rubrics/refusal.yaml", "requiredcitations": "rubrics/citation.yaml"}


def propose(
    folder: Path, dataset: Path, messages: Sequence[str], labels: Sequence[str]
) -> NewProject:
    """Return a project for `folder` that is known to load. Writes nothing."""
    root, dataset = Path(os.path.realpath(folder)), dataset.parent.resolve() / dataset.name
    table = read_table(dataset, messages, labels)
    roles = guess_roles(table, messages, labels)
    if dataset.suffix.lower() == ".parquet":
        # Class numbers are read as the names that the file gives them, once they are labels.
        table = read_table(dataset, messages, roles.labels)
        roles = guess_roles(table, messages, labels)
    for column in roles.labels:
        normalize_labels(table, column)
    drop_unlabelled(table, roles.inputs, roles.expectations)
    task = describe_task(table, roles)

    dataset_path, own = _place_dataset(root, table)
    own |= {Path("prompts", name): _encoded(text) for name, text in write_prompts(task).items()}
    if task.schema:
        own[Path(ANSWER_SCHEMA)] = _as_json(task.schema)
    if task.made_tools:
        own[Path(TOOLS_FILE)] = _as_json(task.made_tools)
    settings: dict[str, Any] = {
        "$schema": f"./{SCHEMA_FILE}",
        "Experiment": _experiment(root, dataset_path, table, roles, task, own),
        "Contract": _contract(task),
        "Llm": _SERVER,
        **({"Judge": _SERVER} if "criteria" in task.given else {}),
        "Gate": {"MinPassRate": 0},
    }
    rubrics = packaged(*settings["Contract"].get("Rubrics", []))
    own = {Path(DEFAULT_CONFIG): _as_json(settings)} | own
    require_room(root, own)
    contents = own | rubrics | common_files()
    cases = _load(root, settings, contents, table)
    return NewProject(contents, list(explain(table, roles, task, dataset_path, cases)))


def _place_dataset(root: Path, table: Table) -> tuple[Path, Contents]:
    """Return the dataset's path within the project, and any copy to write there."""
    # The settings would read a backslash as a separator, and a leading tilde as a home folder.
    stem = re.sub(r"[^\w. -]", "_", storable(table.path.stem))
    if table.changes:
        path = Path("data", f"{stem}.cases.jsonl")
        return path, {path: table.as_json_lines()}
    if table.path.is_relative_to(root):
        path = table.path.relative_to(root)
        if not re.search(r"^~|\\", storable(str(path))):
            return path, {}
    path = Path("data", stem + table.path.suffix)
    return path, {path: WorkTree().read_bytes(table.path, MAX_DATASET_BYTES)}


def _experiment(
    root: Path, dataset: Path, table: Table, roles: Roles, task: Task, own: Contents
) -> dict[str, Any]:
    section: dict[str, Any] = {"DatasetPath": dataset.as_posix(), "Columns": task.columns}
    if roles.message and (table.has_empty_rows or any(map(is_blank, table.columns[roles.message]))):
        section["SkipEmptyMessages"] = True
    # Prompts that are there already were written for something else.
    prompts = [path.name for path in own if path.parent.name == "prompts"]
    if set(WorkTree().names(root / "prompts")).difference(prompts):
        section["PromptFiles"] = prompts
    return {key: value for key, value in section.items() if value}


def _contract(task: Task) -> dict[str, Any]:
    text_field = REPLY if task.needs_reply else None
    if not task.is_json:
        text_field = next((name for name in task.fields if name != "answer"), None)
    section = {
        "Format": "json" if task.is_json else "text",
        "Schema": task.schema and ANSWER_SCHEMA,
        "TextField": text_field,
        "Match": task.rules,
        "Tools": task.made_tools and TOOLS_FILE,
        "Rubrics": [file for column, file in _RUBRICS.items() if column in task.given],
    }
    return {key: value for key, value in section.items() if value}


def _load(root: Path, settings: dict[str, Any], contents: Contents, table: Table) -> int:
    """Load the project as a run would, from memory, and return the number of its cases."""
    try:
        checked = build_settings(settings, DEFAULT_CONFIG, live=False)
        project = Project(root / DEFAULT_CONFIG, checked, AsIfWritten(root, contents))
        return len(load_experiment(project).dataset.cases)
    except InputError as error:
        copy = shown(root / settings["Experiment"]["DatasetPath"])
        original = f"{table.name} (converted)" if table.changes else table.name
        problems = InputError(*(problem.replace(copy, original) for problem in error.problems))
        raise InputError(
            f"{problems}\nNothing was written. Correct the file, or name other columns with "
            "--message and --label."
        ) from error


def _as_json(document: Any) -> bytes:
    return _encoded(json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def _encoded(text: str) -> bytes:
    return storable(text).encode()
