"""The arguments of the Python API, checked and made into a runner."""

import asyncio
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, cast

from promptab.errors import InputError, Problems
from promptab.inputs.cells import as_text
from promptab.inputs.documents import parse_json
from promptab.inputs.project import Project, open_project
from promptab.inputs.prompts.files import parse_prompt
from promptab.model.function import Application, ModelFunction
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.trial import Trial
from promptab.records.prompt import Prompt

if TYPE_CHECKING:
    import pandas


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


def prepare_runner(
    where: Where, choices: Choices, loop: asyncio.AbstractEventLoop | None = None
) -> Runner:
    refuse_unknown("evaluate", choices, Choices.__optional_keys__)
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


def refuse_unknown(function: str, given: Iterable[str], known: Iterable[str]) -> None:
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
