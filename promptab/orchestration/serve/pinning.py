"""The settings and code that `serve` started with.

A commit changes the work tree too, and must not steer its own run.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptab.errors import InputError, storing
from promptab.inputs.files import WorkTree, shown
from promptab.inputs.functions import code_hashes
from promptab.inputs.project import Project, build_settings, read_document
from promptab.orchestration.serve.home import prefect_home
from promptab.text import digest

# In the worker's environment, since the settings may hold the API key.
_SETTINGS = "PINNED_PROMPTAB_SETTINGS"
_CODE = "PINNED_PROMPTAB_CODE"


def pins(project: Project) -> dict[str, str]:
    """The variables that hand the present settings and code hashes to the worker's runs."""
    config, document = str(project.config), deployed_settings(project.config)
    code = {_mode(project): code_hashes(project)}
    # A run's `mock` parameter may differ from serve's, and the mock runs no model function.
    with suppress(InputError):
        other = replace(project, settings=build_settings(document, config, live=project.is_mock))
        code[_mode(other)] = code_hashes(other)
    return {_SETTINGS: json.dumps({config: document}), _CODE: json.dumps({config: code})}


def deployed_settings(config: Path) -> dict[str, Any]:
    """Under any worker but that of `serve`, the settings as they are."""
    pinned: dict[str, dict[str, Any]] = json.loads(os.environ.get(_SETTINGS, "{}"))
    if str(config) in pinned:
        return pinned[str(config)]
    return read_document(WorkTree(), config) if config.exists() else {}


def require_pinned_code(project: Project) -> None:
    """Raise if a file that a check or a model function runs is changed, new or gone."""
    by_mode = json.loads(os.environ.get(_CODE, "{}")).get(str(project.config))
    if by_mode is None:
        return
    pinned, now = by_mode.get(_mode(project), {}), code_hashes(project)
    for path in now | pinned:
        if pinned.get(path) != now.get(path):
            raise InputError(
                f"{shown(project.path(path))} has changed since `promptab serve` started, "
                "and a commit's code is never run. Review it, and restart `promptab serve`."
            )


def pinned_flow(project: Project, source: Path) -> Path:
    """A copy of a flow's file, with the modules beside it."""
    folder = prefect_home(project) / "flows" / digest(str(source.parent))[:8]
    with storing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for module in {source, *filter(Path.is_file, source.parent.glob("*.py"))}:
            (folder / module.name).write_bytes(WorkTree().read_bytes(module))
    return folder / source.name


def _mode(project: Project) -> str:
    return "mock" if project.is_mock else "live"
