"""The application, and what its commands share."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Group, Parameter

_HELP = """Change control for prompts: replay frozen cases, score, rank, and promote on evidence.

To try it:  promptab init demo && cd demo && promptab run --mock

Then:       promptab view
"""
_EXIT_CODES = (
    "Exit codes: 0 passed, 1 a quality rule said no, 2 bad input, 3 incomplete, "
    "4 a bug in promptab, 130 interrupted."
)


def _version() -> str:
    from importlib.metadata import version

    return version("promptab")


app = App(
    name="promptab",
    help=_HELP,
    help_format="plaintext",
    help_epilogue=_EXIT_CODES,
    version=_version,
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
)
EVALUATE, PROMOTE, OPERATE = map(Group.create_ordered, ["Evaluate", "Promote", "Operate"])

Config = Annotated[
    Path | None, Parameter(help="The settings file. By default appsettings.json, in this folder.")
]
RunName = Annotated[
    str | None, Parameter(name="run", help="A run's id, or its start or end. By default the last.")
]


def print_stderr(message: str) -> None:
    """To standard error, which is for everything but results."""
    from promptab.text import printable

    print(printable(message), file=sys.stderr, flush=True)


def print_stdout(result: str) -> None:
    from promptab.text import printable

    print(printable(result))
