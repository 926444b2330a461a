"""Finding the files that the cases include, quickly enough for a git hook."""

import json
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from promptab.errors import InputError, Problems, StorageError
from promptab.inputs.cases.columns import Columns
from promptab.inputs.cases.dataset_file import DatasetFile
from promptab.inputs.cases.formats import read_rows
from promptab.inputs.cases.references import UnreadReferences
from promptab.inputs.contract.contract import load_contract
from promptab.inputs.files import MAX_DATASET_BYTES
from promptab.inputs.project import Project
from promptab.store.records import state_folder, write_whole


def included_files(project: Project) -> list[Path]:
    """The paths that `{"File": ...}` values name, in those files of cases that can be read.

    Unlike loading the cases, this reads none of those files and runs none of the project's code.
    """
    sources = {"included": project.dataset_path, "held-included": project.holdout_path}
    return [file for kind, path in sources.items() if path for file in _in(project, path, kind)]


def _in(project: Project, path: Path, kind: str) -> list[Path]:
    try:
        content = project.files.read_bytes(path, MAX_DATASET_BYTES)
        # Only a binary format can hold the word without showing it.
        if b"File" not in content and b"\0" not in content:
            return []
        return [project.path(name) for name in _remembered_names(project, path, kind, content)]
    except InputError:
        return []


def _remembered_names(project: Project, path: Path, kind: str, content: bytes) -> list[str]:
    """Read each version of the cases once, since a large workbook takes seconds."""
    key, file = sha256(content).hexdigest(), f"{project.name}.{kind}-files.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        return list(json.loads((project.state_directory / file).read_bytes())[key])
    names = _read_names(project, path)
    with suppress(StorageError):
        write_whole(state_folder(project) / file, json.dumps({key: names}))
    return names


def _read_names(project: Project, path: Path) -> list[str]:
    settings, references = project.settings, UnreadReferences(project)
    # Loading a check would run its code.
    unchecked = settings.contract.model_copy(update={"checks": ()})
    contract = load_contract(
        replace(project, settings=settings.model_copy(update={"contract": unchecked}))
    )
    columns = Columns(contract, settings.experiment.columns, references)
    for _, row in read_rows(DatasetFile(project.files, path, columns, Problems())):
        for cell in row.values() if isinstance(row, dict) else ():
            with suppress(ValueError):
                references.expand_cell(cell)
    return sorted(references.names)
