"""Users' own checks: functions that say whether an answer passes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from promptab.inputs.functions import UserFunction
from promptab.inputs.project import Project


class OwnCheck(NamedTuple):
    name: str
    function: Callable[[Any, Any], object]
    source_hash: str
    # The hash of each project module that the check's file imports.
    modules: dict[str, str]


def load_check(project: Project, written: str) -> OwnCheck:
    function = UserFunction(project, written, "Contract.Checks")
    modules = dict(function.hashes)
    return OwnCheck(function.name, function.load(), modules.pop(function.file), modules)
