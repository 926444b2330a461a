"""Users' own checks: functions that say whether an answer passes."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from promptab.errors import InputError
from promptab.inputs.files import shown
from promptab.inputs.modules import ProjectCode
from promptab.inputs.project import Project
from promptab.text import digest


class OwnCheck(NamedTuple):
    name: str
    function: Callable[[Any, Any], object]
    source_hash: str
    # The hash of each project module that the check's file imports.
    modules: dict[str, str]


def load_check(project: Project, written: str) -> OwnCheck:
    """Run the file of a check written as `file.py:function`."""
    path, name, code = _read_check(project, written)
    try:
        function = getattr(code.load(path), name, None)
    except (Exception, SystemExit) as error:
        raise InputError(f"{shown(path)}: failed to load ({error!r}). Fix it.") from error
    if not callable(function):
        raise InputError(f"{shown(path)}: has no function {name}. Correct Contract.Checks.")
    return OwnCheck(name, function, _hash(code.sources[path]), _module_hashes(project, path, code))


def check_modules(project: Project) -> dict[str, str]:
    """What `Contract.check_modules` would hold, found without running any of the user's code."""
    hashes: dict[str, str] = {}
    for written in project.settings.contract.checks:
        path, _, code = _read_check(project, written)
        hashes |= _module_hashes(project, path, code)
    return dict(sorted(hashes.items()))


def _read_check(project: Project, written: str) -> tuple[Path, str, ProjectCode]:
    file, _, name = written.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f'Contract.Checks: write "{written}" as file.py:function.')
    path = project.path(file)
    # Code comes from the work tree, even when a commit is evaluated.
    return path, name, ProjectCode(path, project.root)


def _module_hashes(project: Project, check_file: Path, code: ProjectCode) -> dict[str, str]:
    return {
        Path(os.path.relpath(path, project.root)).as_posix(): _hash(source)
        for path, source in code.sources.items()
        if path != check_file
    }


def _hash(source: str) -> str:
    return digest(source.splitlines())
