"""The Python API."""

import asyncio
import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from promptab.errors import InputError, Problems
from promptab.errors import PromptabError as PromptabError
from promptab.inputs.cells import as_text
from promptab.inputs.files import InMemory, WorkTree
from promptab.inputs.project import Project, locate_config, open_project
from promptab.model.function import Application, ModelFunction
from promptab.pipeline.evaluation import Evaluation, Options
from promptab.pipeline.loading import load_experiment
from promptab.promotion.record import require_champion, sound_record
from promptab.store.lock import lock_path
from promptab.store.runs import Run, find_run, stored_runs

if TYPE_CHECKING:
    import pandas

Where = str | Path | None


class Choices(TypedDict, total=False):
    prompts: Mapping[str, str]
    cases: "Iterable[Mapping[str, Any]] | pandas.DataFrame"
    schema: Mapping[str, Any]
    model: ModelFunction | Application
    settings: Mapping[str, Any]
    mock: bool
    fresh: bool
    offline: bool
    race: bool


def evaluate(project: Where = None, **choices: Unpack[Choices]) -> Run:
    """Run an experiment without Prefect, and return the stored run, whatever its verdict.

    `project` is a settings file or its folder. `prompts` (texts by id), `cases` and `schema`
    stand in for its files, and `model` for its server. `settings` are laid over its own.
    """
    from promptab.pipeline.direct import run_direct

    with _prepare(project, choices) as evaluation:
        return run_direct(evaluation)


async def evaluate_async(project: Where = None, **choices: Unpack[Choices]) -> Run:
    """`evaluate`, without blocking the running loop. A `model` function runs on that loop."""
    from promptab.pipeline.direct import run_direct

    with await asyncio.to_thread(_prepare, project, choices, asyncio.get_running_loop()) as ready:
        return await asyncio.to_thread(run_direct, ready)


def load_run(name: str | None = None, project: Where = None) -> Run:
    """The last run, or the one whose id starts or ends with `name`."""
    return find_run(open_project(project, live=False), name)


def load_runs(project: Where = None) -> list[Run]:
    """Every stored run, newest first. A damaged one is left out, with a warning that names it."""
    return list(stored_runs(open_project(project, live=False), warnings.warn))


def champion(path: Where = None) -> str:
    """The promoted text. `path` is the project's folder, its settings file or its record."""
    config = locate_config(path)
    return require_champion(sound_record(WorkTree(), config), config).prompt.text


def _prepare(
    where: Where, choices: Choices, loop: asyncio.AbstractEventLoop | None = None
) -> Evaluation:
    if unknown := choices.keys() - Choices.__optional_keys__:
        raise TypeError(f"evaluate() got an unexpected keyword argument {min(unknown)!r}")
    _check_kinds(choices)
    model, mock = choices.get("model"), choices.get("mock")
    if model and mock:
        raise InputError("`model` and `mock` both stand in for the model. Choose one.")
    live = True if model else None if mock is None else not mock
    project = open_project(where, live=live, overrides=choices.get("settings"))
    if model:
        model = model if isinstance(model, Application) else Application(model)
        model = replace(model, loop=model.loop or loop)
    options = Options(
        fresh=choices.get("fresh", False),
        offline=choices.get("offline", False),
        race=choices.get("race", False),
        backend=model,
    )
    return Evaluation(load_experiment(_with_given(project, choices)), options)


def _check_kinds(choices: Choices) -> None:
    prompts, problems = choices.get("prompts", {}), Problems()
    if not (isinstance(prompts, Mapping) and all(isinstance(p, str) for p in prompts.values())):
        problems.append('`prompts` should be texts by id, like {"v1": "You triage tickets."}.')
    if isinstance(choices.get("cases"), str | bytes | Path | Mapping):
        problems.append(
            "`cases` should be a list of dicts, or a frame. "
            'To name a file, pass settings={"Experiment": {"DatasetPath": ...}}.'
        )
    if not isinstance(choices.get("schema", {}), Mapping):
        problems.append("`schema` should be a JSON Schema as a dict, such as model_json_schema().")
    if not isinstance(choices.get("settings") or {}, Mapping):
        problems.append('`settings` should be a dict, like {"Gate": {"MinPassRate": 0.9}}.')
    problems.raise_any()


def _with_given(project: Project, choices: Choices) -> Project:
    """What is given in memory is read as files are, so it meets the same checks."""
    texts: dict[Path, str] = {}
    experiment, contract = project.settings.experiment, project.settings.contract
    if "prompts" in choices:
        prompts = {f"{name}.txt": text for name, text in choices["prompts"].items()}
        experiment = experiment.model_copy(
            update={"prompt_directory": "<prompts>", "prompt_files": tuple(prompts)}
        )
        texts |= {project.path(f"<prompts>/{name}"): text for name, text in prompts.items()}
    if "cases" in choices:
        experiment = experiment.model_copy(update={"dataset_path": "<cases>.json"})
        texts[project.path("<cases>.json")] = _as_json(choices["cases"])
    if "schema" in choices:
        contract = contract.model_copy(update={"schema_file": "<schema>.json"})
        texts[project.path("<schema>.json")] = json.dumps(choices["schema"], default=_plain)
    given = {path: text.encode(errors="surrogatepass") for path, text in texts.items()}
    # The lock is of the project's own cases.
    hidden = {lock_path(project): None} if "cases" in choices else {}
    settings = project.settings.model_copy(update={"experiment": experiment, "contract": contract})
    return replace(project, settings=settings, files=InMemory({**given, **hidden}))


def _as_json(cases: Any) -> str:
    try:
        if hasattr(cases, "notna"):
            rows = cases.astype(object).where(cases.notna(), None).to_dict("records")
            # One blank makes a column of whole numbers floats, and 1.0 must be the label 1.
            cases = [
                {k: as_text(v) if isinstance(v, float) else v for k, v in r.items()} for r in rows
            ]
        return json.dumps(list(cases), default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"`cases` should be dicts of plain values, or a frame ({error})."
        ) from None


def _plain(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else as_text(value)
