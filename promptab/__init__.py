"""Change control for prompts: replay frozen cases, score, rank, and promote on evidence."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from promptab.api import (
        blame,
        calibrate,
        champion,
        confirm,
        evaluate,
        evaluate_async,
        improve,
        load_champion,
        load_run,
        load_runs,
        write_sample,
    )
    from promptab.errors import PromptabError
    from promptab.model.function import Application
    from promptab.promotion.champion import Champion
    from promptab.store.runs import Run

__all__ = [
    "Application",
    "Champion",
    "PromptabError",
    "Run",
    "blame",
    "calibrate",
    "champion",
    "confirm",
    "evaluate",
    "evaluate_async",
    "improve",
    "load_champion",
    "load_run",
    "load_runs",
    "write_sample",
]


def __getattr__(name: str) -> object:
    # On demand, so that `promptab --help` imports none of it.
    if name in __all__:
        return getattr(import_module("promptab.api"), name)
    raise AttributeError(f"module 'promptab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
