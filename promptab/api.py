"""The Python API."""

import asyncio
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from promptab.errors import InputError
from promptab.errors import PromptabError as PromptabError
from promptab.inputs.files import WorkTree
from promptab.inputs.project import locate_config, open_project
from promptab.model.function import Application as Application
from promptab.pipeline.arguments import Choices, Inputs, Where, prepare_runner, refuse_unknown
from promptab.promotion.champion import Champion as Champion
from promptab.promotion.record import require_champion, sound_record
from promptab.store.champion import Promotion
from promptab.store.runs import Run, find_run, stored_runs

if TYPE_CHECKING:
    from promptab.decision.blame import Blame
    from promptab.decision.judge_check import Calibration
    from promptab.pipeline.calibration import Drawn
    from promptab.promotion.confirm import Confirmation
    from promptab.tuning.improve.result import Improvement


def evaluate(project: Where = None, **choices: Unpack[Choices]) -> Run:
    """Run an experiment without Prefect, and return the stored run, whatever its verdict.

    `project` is a settings file or its folder. `prompts` (texts or messages, by id), `cases` and
    `schema` stand in for its files, and `model` for its server. `settings` are laid over its own.
    `limit`, `case`, `tag`, `variant` and `failed` make it a trial.
    """
    from promptab.pipeline.stages import run_direct

    with prepare_runner(project, choices) as runner:
        return run_direct(runner)


async def evaluate_async(project: Where = None, **choices: Unpack[Choices]) -> Run:
    """`evaluate`, without blocking the running loop. A `model` function runs on that loop."""
    from promptab.pipeline.stages import run_direct

    with await asyncio.to_thread(
        prepare_runner, project, choices, asyncio.get_running_loop()
    ) as ready:
        return await asyncio.to_thread(run_direct, ready)


def blame(
    variant: str | None = None,
    project: Where = None,
    *,
    against: str | None = None,
    calls: int | None = None,
    save: bool = False,
    **inputs: Unpack[Inputs],
) -> "Blame":
    """Find which change of a prompt's last edit broke or fixed each case, in at most `calls`."""
    from promptab.tuning import blame as blaming

    refuse_unknown("blame", inputs, Inputs.__optional_keys__)
    with prepare_runner(project, cast(Choices, inputs)) as runner:
        return blaming.blame(runner, variant, against=against, calls=calls, save=save)


def confirm(
    variant: str | None = None,
    project: Where = None,
    *,
    no_worse: bool = False,
    against: str | None = None,
) -> "Confirmation":
    """Spend a try of the holdout on whether a challenger beats the champion. A no is returned."""
    from promptab.promotion import confirm as confirming

    return confirming.confirm(open_project(project), variant, no_worse=no_worse, against=against)


def improve(
    variant: str | None = None,
    project: Where = None,
    *,
    calls: int,
    by: str = "examples",
    **inputs: Unpack[Inputs],
) -> "Improvement":
    """Search for a better prompt in at most `calls`, and write it if other cases confirm it.

    The result is false, and has no `file`, if nothing was confirmed.
    """
    from promptab.tuning.improve import improving

    refuse_unknown("improve", inputs, Inputs.__optional_keys__)
    with prepare_runner(project, cast(Choices, inputs)) as ready:
        return improving.improve(ready.experiment, ready.options, variant, calls, by)


def calibrate(sheet: Where = None, project: Where = None) -> "Calibration":
    """Store the marks of a sheet, if one is given, and check the judge against all marks."""
    from promptab.pipeline import calibration

    return calibration.calibrate(project, Path(sheet) if sheet else None)


def write_sample(
    size: int,
    output: str | Path,
    project: Where = None,
    *,
    variant: str | None = None,
    seed: int | None = None,
) -> "Drawn":
    """Write a blind sheet of random answers for people to mark, which `calibrate` reads."""
    from promptab.pipeline import calibration

    return calibration.write_sample(project, size, Path(output), variant, seed)


def load_run(name: str | None = None, project: Where = None) -> Run:
    """The last run, or the one whose id starts or ends with `name`."""
    return find_run(open_project(project, live=False), name)


def load_runs(project: Where = None) -> list[Run]:
    """Every stored run, newest first. A damaged one is left out, with a warning that names it."""
    return list(stored_runs(open_project(project, live=False), warnings.warn))


def load_champion(path: Where = None) -> Champion:
    """The promoted prompt on its model, which gives the very requests that were evaluated.

    `path` is the project's folder, its settings file or its record.
    """
    return Champion(_promotion(path))


def champion(path: Where = None) -> str:
    """The promoted text, unfilled. `path` is as for `load_champion`."""
    prompt = _promotion(path).prompt
    if len(prompt.messages) > 1:
        raise InputError(f"{prompt.id} is a list of messages. Use promptab.load_champion().")
    return str(prompt.messages[0]["content"]) if prompt.messages else prompt.text


def _promotion(path: Where) -> Promotion:
    config = locate_config(path)
    return require_champion(sound_record(WorkTree(), config), config)
