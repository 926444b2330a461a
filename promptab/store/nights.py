"""The baseline night that is pinned for each prompt's text."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from promptab.decision.drift import Night
from promptab.decision.outcomes import Outcomes
from promptab.decision.record import Record
from promptab.decision.summary import Summary
from promptab.errors import InputError, StorageError
from promptab.inputs.contract.contract import Contract
from promptab.inputs.files import WorkTree
from promptab.inputs.project import Project
from promptab.records.case import Dataset
from promptab.scoring.version import SCORING_VERSION
from promptab.store.records import exclusive, read_record, state_folder, write_record
from promptab.store.rescoring import rescored_outcomes
from promptab.store.runs import Run, find_run
from promptab.text import digest

_IF_DAMAGED = "Restore it from a backup, or move it away to start new baselines"
_NOT_RESCORED = (
    "The baseline night %s was scored under other rules, and cannot be scored again, so its "
    "prompt's next night becomes the baseline. %s"
)


class _Pins(Record):
    version: Literal[1] = 1
    nights: dict[str, Night] = {}


def night_key(summary: Summary, variant_id: str) -> str:
    """With the name in `Models`, but not the model behind it, whose change a night should catch."""
    return digest([*summary.prompt(variant_id).fingerprint, summary.contract_hash, summary.mode])


def night_shares(outcomes: Outcomes, hashes: Mapping[str, str]) -> dict[str, float]:
    return {f"{hashes[case]} {case}": outcome.share for case, outcome in outcomes.items()}


def pinned_nights(project: Project, contract: Contract, dataset: Dataset) -> dict[str, Night]:
    """Return the baseline nights as today's rules score them, less any that cannot be scored."""
    stored = _read(project)
    nights = {key: n for key, n in stored.items() if n.scoring_version == SCORING_VERSION}
    for key, night in stored.items():
        if key not in nights:
            try:
                run = find_run(project, night.run_id)
                if run.summary.contract_hash == contract.hash:
                    nights[key] = _rescored(night, key, run, contract, dataset)
            except (InputError, StorageError) as error:
                logging.getLogger("promptab").warning(_NOT_RESCORED, night.run_id, error)
    return nights


def pin_nights(project: Project, nights: Mapping[str, Night]) -> None:
    with exclusive(project, "nights"):
        write_record(_Pins(nights={**_read(project), **nights}), _path(project))


def _read(project: Project) -> dict[str, Night]:
    path = _path(project)
    return read_record(_Pins, WorkTree(), path, _IF_DAMAGED).nights if path.exists() else {}


def _rescored(night: Night, key: str, run: Run, contract: Contract, dataset: Dataset) -> Night:
    name = next((v for v in run.summary.setups if night_key(run.summary, v) == key), None)
    outcomes = rescored_outcomes(run, name, contract, dataset) if name else {}
    shares = night_shares(outcomes, dataset.hashes)
    return night.model_copy(update={"shares": shares, "scoring_version": SCORING_VERSION})


def _path(project: Project) -> Path:
    return state_folder(project, "runs", project.name) / "baseline-nights.json"
