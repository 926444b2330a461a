"""The baseline night that is pinned for each prompt's text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from promptab.decision.drift import Night
from promptab.decision.summary import Record, Summary
from promptab.inputs.files import WorkTree
from promptab.inputs.project import Project
from promptab.store.records import exclusive, read_record, state_folder, write_record
from promptab.text import digest

_IF_DAMAGED = "Restore it from a backup, or move it away to start new baselines"


class _Pins(Record):
    version: Literal[1] = 1
    nights: dict[str, Night] = {}


def night_key(summary: Summary, variant_id: str) -> str:
    """With the name in `Models`, but not the model behind it, whose change a night should catch."""
    return digest([*summary.prompt(variant_id).fingerprint, summary.contract_hash, summary.mode])


def pinned_nights(project: Project) -> dict[str, Night]:
    path = _path(project)
    return read_record(_Pins, WorkTree(), path, _IF_DAMAGED).nights if path.exists() else {}


def pin_nights(project: Project, nights: Mapping[str, Night]) -> None:
    with exclusive(project, "nights"):
        write_record(_Pins(nights={**pinned_nights(project), **nights}), _path(project))


def _path(project: Project) -> Path:
    return state_folder(project, "runs", project.name) / "baseline-nights.json"
