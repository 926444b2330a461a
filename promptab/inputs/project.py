"""A project: one settings file, the environment laid over it, and the paths that follow."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from promptab.errors import InputError, Problems
from promptab.inputs.cells import as_flag
from promptab.inputs.documents import parse_json
from promptab.inputs.files import Files, WorkTree, shown
from promptab.inputs.settings.models import Model, resolve_models
from promptab.inputs.settings.schema import Settings
from promptab.inputs.settings.sections import Keys, normalize, place_in, validate

DEFAULT_CONFIG = "appsettings.json"
ENVIRONMENT_PREFIX = "PROMPTAB_"
_GIVEN = "the settings given"


class Change(NamedTuple):
    """A commit, and what it did to the files of its base."""

    commit: str
    base: str | None
    earlier_paths: dict[Path, Path | None]
    earlier_files: Files


@dataclass(frozen=True)
class Project:
    config: Path
    settings: Settings
    files: Files
    # Set when the files are a commit's.
    change: Change | None = None

    @property
    def root(self) -> Path:
        return self.config.parent

    @property
    def name(self) -> str:
        return self.config.stem

    @property
    def is_mock(self) -> bool:
        return self.settings.experiment.use_mock_client

    @cached_property
    def models(self) -> dict[str | None, Model]:
        """Each entry of `Models` by its name, and `Llm` under None."""
        return resolve_models(self.settings)

    @property
    def state_directory(self) -> Path:
        return self.path(self.settings.experiment.state_directory)

    @property
    def prompt_directory(self) -> Path:
        return self.path(self.settings.experiment.prompt_directory)

    @property
    def dataset_path(self) -> Path:
        if not self.settings.experiment.dataset_path:
            raise InputError(
                f"{shown(self.config)}: Experiment.DatasetPath is not set. Name your file of "
                "cases there, or run `promptab init` for a project to start from."
            )
        return self.path(self.settings.experiment.dataset_path)

    @property
    def holdout_path(self) -> Path | None:
        named = self.settings.experiment.holdout
        return self.path(named) if isinstance(named, str) else None

    def path(self, written: str) -> Path:
        expanded = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111 (never raises)
        return Path(os.path.normpath(self.root / expanded))


def locate_config(config: str | Path | None) -> Path:
    path = Path(config or ".")
    path = path / DEFAULT_CONFIG if path.is_dir() else path
    return path.parent.resolve() / path.name


def open_project(
    config: str | Path | None = None,
    *,
    live: bool | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Project:
    """`live` overrides `UseMockClient`. The model's settings count only in a live project."""
    path, files = locate_config(config), WorkTree()
    # The default file is optional, where the environment says enough.
    document = (
        {} if path.name == DEFAULT_CONFIG and not path.exists() else read_document(files, path)
    )
    return Project(path, build_settings(document, shown(path), live, overrides), files)


def read_document(files: Files, path: Path) -> dict[str, Any]:
    document = parse_json(files.read_text(path), shown(path))
    if not isinstance(document, dict):
        raise InputError(f'{shown(path)}: should be an object, like {{"Experiment": {{...}}}}.')
    return document


def build_settings(
    document: Mapping[str, Any],
    file: str,
    live: bool | None,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    problems = Problems()
    data = normalize(dict(document), Settings, place_in(file), problems)
    origins: dict[Keys, str] = {}
    layers = {
        origin: normalize(layer, Settings, place_in(origin), problems)
        for origin, layer in [*_environment(), (_GIVEN, dict(overrides or {}))]
    }
    named = [*_entries(data), *_entries(layers[_GIVEN])]
    named += [
        n for layer in layers.values() for n, e in _entries(layer).items() if not _is_secret(e)
    ]
    for origin, layer in layers.items():
        if origin != _GIVEN and _entries(layer):
            layer["Models"] = _for_named_entries(_entries(layer), named)
        origins |= dict.fromkeys(_merge(data, layer), origin)

    if live is not None:
        _merge(data, {"Experiment": {"UseMockClient": not live}})
    if _asks_for_mock(data):
        others = ("Judge", "Embedding", "Optimizer")
        data |= {"Llm": {}} | {name: {} for name in others if data.get(name) is not None}
        if isinstance(data.get("Models"), dict):
            data["Models"] = {name: {} for name in data["Models"]}
        # The mock costs nothing, and the prices went with the Llm section.
        _merge(data, {"Budget": {"MaxCost": None}})

    def place(keys: Keys) -> str:
        # A variable may have set a part of the value, or the list that holds it.
        setters = [by for path, by in origins.items() if path[: len(keys)] == keys[: len(path)]]
        is_section = len(keys) < 2 and keys not in origins
        return place_in(setters[-1] if setters and not is_section else file)(keys)

    return validate(Settings, data, place, problems)


def secrets_in_environment(model: Model) -> dict[str, Any]:
    """The key and headers that this process's variables give a model, by their names in Python."""
    name = model.section.partition(".")[2]
    settings = build_settings({"Models": {name: {}} if name else {}}, "the environment", live=True)
    own = [settings.models[name]] if name else []
    sources = [*own, *([settings.llm] if model.shares_server else [])]
    return {
        "api_key": next((llm.api_key for llm in sources if llm.api_key), None),
        "headers": next((llm.headers for llm in sources if llm.headers), {}),
    }


def _environment() -> list[tuple[str, Any]]:
    layers = []
    for variable, text in sorted(os.environ.items()):
        if variable.upper().startswith(ENVIRONMENT_PREFIX):
            layer: Any = None if text == "null" else text
            for key in reversed(variable[len(ENVIRONMENT_PREFIX) :].split("__")):
                layer = {key: layer}
            layers.append((variable, layer))
    return layers


def _entries(layer: dict[str, Any]) -> dict[str, Any]:
    return models if isinstance(models := layer.get("Models"), dict) else {}


def _is_secret(entry: object) -> bool:
    return isinstance(entry, dict) and bool(entry) and entry.keys() <= {"ApiKey", "Headers"}


def _for_named_entries(entries: dict[str, Any], named: list[str]) -> dict[str, Any]:
    """Give a variable's values to the entry that it means. Its name can hold no dash or dot.

    A key alone makes no entry: that would inherit the address of `Llm`, and send the key there.
    """
    kept = {}
    for written, entry in entries.items():
        same = [name for name in named if name.casefold() == written.casefold()]
        alike = {
            name for name in named if re.sub(r"\W", "_", name).casefold() == written.casefold()
        }
        if same or len(alike) == 1:
            kept[written if same else alike.pop()] = entry
    return kept


def _merge(data: dict[str, Any], layer: dict[str, Any], keys: Keys = ()) -> list[Keys]:
    """Lay `layer` over `data`, and return the keys that it set."""
    merged: list[Keys] = []
    for key, value in layer.items():
        key = next((known for known in data if known.casefold() == key.casefold()), key)
        if isinstance(value, dict):
            if not isinstance(data.get(key), dict):
                data[key] = {}
            merged += _merge(data[key], value, (*keys, key))
        else:
            data[key] = value
            merged.append((*keys, key))
    return merged


def _asks_for_mock(data: dict[str, Any]) -> bool:
    try:
        return as_flag(data["Experiment"]["UseMockClient"])
    except (KeyError, TypeError, ValueError):
        return False
