"""A user's function, named in the settings as `file.py:function`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from promptab.errors import InputError
from promptab.inputs.files import shown
from promptab.inputs.modules import ProjectCode
from promptab.inputs.project import Project
from promptab.inputs.settings.models import Model
from promptab.text import digest


class UserFunction:
    """Its code is read from the work tree, even when a commit is evaluated, and run by `load`."""

    def __init__(self, project: Project, written: str, setting: str) -> None:
        file, _, self.name = written.rpartition(":")
        if not file.endswith(".py"):
            raise InputError(f'{setting}: write "{written}" as file.py:function.')
        self._path, self._setting = project.path(file), setting
        self._code = ProjectCode(self._path, project.root)
        # Of its file and of each project module that this imports, by their paths in the project.
        self.hashes = {
            Path(os.path.relpath(path, project.root)).as_posix(): digest(source.splitlines())
            for path, source in self._code.sources.items()
        }
        self.file = next(iter(self.hashes))

    @property
    def code_hash(self) -> str:
        return digest(sorted(self.hashes.items()))[:16]

    def load(self) -> Callable[..., Any]:
        try:
            function: object = getattr(self._code.load(self._path), self.name, None)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}".rstrip(": ")
            raise InputError(f"{shown(self._path)}: failed to load ({cause}). Fix it.") from error
        if not callable(function):
            raise InputError(
                f"{shown(self._path)}: has no function {self.name}. Correct {self._setting}."
            )
        return function


def model_function(project: Project, model: Model) -> UserFunction | None:
    written = model.llm.function
    return UserFunction(project, written, f"{model.section}.Function") if written else None


def code_hashes(project: Project) -> dict[str, str]:
    """The hash of each file of the user's code that a run would execute."""
    checks = project.settings.contract.checks
    functions = [UserFunction(project, written, "Contract.Checks") for written in checks]
    functions += filter(None, (model_function(project, model) for model in project.models.values()))
    return {path: sha for function in functions for path, sha in function.hashes.items()}
