"""Results of `promptab blame`: a file for each run and pair of prompts, beside the runs."""

import logging
from pathlib import Path

from promptab.decision.blame import Blame
from promptab.errors import PromptabError, storing
from promptab.inputs.files import WorkTree
from promptab.store.records import read_record, write_record
from promptab.store.runs import Run
from promptab.text import digest


def blame_folder(run_folder: Path) -> Path:
    """`<state>/blames/<experiment>/<run id>`, which need not exist."""
    experiment = run_folder.parent
    return experiment.parent.with_name("blames") / experiment.name / run_folder.name


def save_blame(run: Run, blame: Blame) -> None:
    """Replaces the run's earlier result for the same two prompts."""
    folder, pair = (
        blame_folder(run.folder),
        digest([blame.before.fingerprint, blame.after.fingerprint]),
    )
    with storing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_record(blame.model_copy(update={"run_id": run.id}), folder / f"{pair[:16]}.json")


def stored_blames(run: Run) -> list[Blame]:
    """A damaged one is left out with a warning, since the run's report stands without it."""
    blames = []
    for path in sorted(blame_folder(run.folder).glob("*.json")):
        try:
            blames.append(read_record(Blame, WorkTree(), path, "Run `promptab blame` again"))
        except PromptabError as error:
            logging.getLogger("promptab").warning(str(error))
    return blames
