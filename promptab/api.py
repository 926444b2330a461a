"""The Python API."""

import asyncio
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

from promptab.errors import InputError, Problems
from promptab.errors import PromptabError as PromptabError
from promptab.inputs.cells import as_text
from promptab.inputs.documents import parse_json
from promptab.inputs.files import WorkTree
from promptab.inputs.project import Project, locate_config, open_project
from promptab.inputs.prompts.files import parse_prompt
from promptab.model.function import Application, ModelFunction
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.trial import Trial
from promptab.promotion.champion import Champion as Champion
from promptab.promotion.record import require_champion, sound_record
from promptab.records.prompt import Prompt
from promptab.store.champion import Promotion
from promptab.store.runs import Run, find_run, stored_runs

if TYPE_CHECKING:
    import pandas

    from promptab.decision.blame import Blame
    from promptab.decision.judge_check import Calibration
    from promptab.pipeline.calibration import Drawn
    from promptab.promotion.confirm import Confirmation
    from promptab.tuning.improve.result import Improvement

Where = str | Path | None


class Inputs(TypedDict, total=False):
    """What stands in for a project's files and its model."""

    prompts: Mapping[str, str | Sequence[Mapping[str, Any]] | Mapping[str, Any]]
    cases: "Iterable[Mapping[str, Any]] | pandas.DataFrame"
    schema: Mapping[str, Any]
    model: ModelFunction | Application
    settings: Mapping[str, Any]
    mock: bool
    offline: bool


class Choices(Inputs, total=False):
    fresh: bool
    race: bool
    limit: int
    case: str | Iterable[str]
    tag: str | Iterable[str]
    variant: str | Iterable[str]
    failed: bool


def evaluate(project: Where = None, **choices: Unpack[Choices]) -> Run:
    """Run an experiment without Prefect, and return the stored run, whatever its verdict.

    `project` is a settings file or its folder. `prompts` (texts or messages, by id), `cases` and
    `schema` stand in for its files, and `model` for its server. `settings` are laid over its own.
    `limit`, `case`, `tag`, `variant` and `failed` make it a trial.
    """
    from promptab.pipeline.stages import run_direct

    with _prepare(project, choices) as runner:
        return run_direct(runner)


async def evaluate_async(project: Where = None, **choices: Unpack[Choices]) -> Run:
    """`evaluate`, without blocking the running loop. A `model` function runs on that loop."""
    from promptab.pipeline.stages import run_direct

    with await asyncio.to_thread(_prepare, project, choices, asyncio.get_running_loop()) as ready:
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

    _refuse_unknown("blame", inputs, Inputs.__optional_keys__)
    with _prepare(project, cast(Choices, inputs)) as runner:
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

    _refuse_unknown("improve", inputs, Inputs.__optional_keys__)
    with _prepare(project, cast(Choices, inputs)) as ready:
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


def _prepare(
    where: Where, choices: Choices, loop: asyncio.AbstractEventLoop | None = None
) -> Runner:
    _refuse_unknown("evaluate", choices, Choices.__optional_keys__)
    _check_kinds(choices)
    model, mock = choices.get("model"), choices.get("mock")
    if model and mock:
        raise InputError("`model` and `mock` both stand in for the model. Choose one.")
    live = True if model else None if mock is None else not mock
    project = open_project(where, live=live, overrides=choices.get("settings"))
    if model:
        model = model if isinstance(model, Application) else Application(model)
        model = replace(model, loop=model.loop or loop)
        project = replace(project, settings=project.settings.model_copy(update={"models": {}}))
    options = Options(
        fresh=choices.get("fresh", False),
        offline=choices.get("offline", False),
        race=choices.get("race", False),
        trial=Trial(
            choices.get("limit"),
            _names(choices.get("case")),
            _names(choices.get("tag")),
            _names(choices.get("variant")),
            choices.get("failed", False),
        ),
        backend=model,
    )
    rows = schema = None
    if "schema" in choices:
        schema = parse_json(json.dumps(choices["schema"], default=_plain), "<schema>")
    if "cases" in choices:
        rows = _rows(choices["cases"])
        # Errors name the cases by their path.
        named = project.settings.experiment.model_copy(update={"dataset_path": "<cases>"})
        project = replace(
            project, settings=project.settings.model_copy(update={"experiment": named})
        )
    prompts = _prompts(project, choices["prompts"]) if "prompts" in choices else None
    experiment = load_experiment(project, prompts, rows=rows, schema=schema)
    return Runner(options.trial.narrow(experiment), options)


def _refuse_unknown(function: str, given: Iterable[str], known: Iterable[str]) -> None:
    if unknown := set(given).difference(known):
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")


def _names(given: object) -> list[str]:
    if given is None:
        return []
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    if not (names := [*map(str, cast(Iterable[object], given) if is_several else [given])]):
        # Else a filter that found nothing would pay for every case.
        raise InputError("`case`, `tag` and `variant` cannot be empty. Leave one out to run all.")
    return names


def _prompts(project: Project, given: Mapping[str, Any]) -> dict[str, Prompt]:
    problems, prompts = Problems(), {}
    for name, prompt in given.items():
        is_text = isinstance(prompt, str)
        file = f"<prompts>/{name}.{'txt' if is_text else 'json'}"
        source = prompt if is_text else json.dumps(prompt, indent=1, default=_plain)
        with problems.collect():
            prompts[str(name)] = parse_prompt(project, file, source, file)
    problems.raise_any()
    return prompts


def _check_kinds(choices: Choices) -> None:
    prompts, problems = choices.get("prompts", {}), Problems()
    if not (
        isinstance(prompts, Mapping)
        and all(isinstance(p, str | list | dict) for p in prompts.values())
    ):
        problems.append(
            '`prompts` should be texts or messages by id, like {"v1": "You triage tickets."}.'
        )
    if isinstance(choices.get("cases"), str | bytes | Path | Mapping):
        problems.append(
            "`cases` should be a list of dicts, or a frame. "
            'To name a file, pass settings={"Experiment": {"DatasetPath": ...}}.'
        )
    if not isinstance(choices.get("schema", {}), Mapping):
        problems.append("`schema` should be a JSON Schema as a dict, such as model_json_schema().")
    if not isinstance(choices.get("settings") or {}, Mapping):
        problems.append('`settings` should be a dict, like {"Gate": {"MinPassRate": 0.9}}.')
    if not isinstance(choices.get("limit") or 0, int):
        problems.append("`limit` should be a whole number of cases.")
    problems.raise_any()


def _rows(cases: Any) -> list[Any]:
    """Return the cases as a JSON file would give them, so that they have the same hashes."""
    try:
        if hasattr(cases, "notna"):
            rows = cases.astype(object).where(cases.notna(), "").to_dict("records")
            # One blank makes a column of whole numbers floats, and 1.0 must be the label 1.
            cases = [
                {k: as_text(v) if isinstance(v, float) else v for k, v in r.items()} for r in rows
            ]
        text = json.dumps(list(cases), default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"`cases` should be dicts of plain values, or a frame ({error})."
        ) from None
    return list(parse_json(text, "<cases>", numbers_as_text=True))


def _plain(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else as_text(value)
