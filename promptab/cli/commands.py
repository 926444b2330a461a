"""All commands: parse, call, print. A command imports what it needs when it is called."""

from cyclopts import CycloptsError

# Importing these registers their commands.
from promptab.cli import (  # noqa: F401
    calibrating,
    checking,
    improving,
    operating,
    promoting,
    reporting,
    running,
    starting,
    tuning,
    viewing,
)
from promptab.cli.app import app

__all__ = ["app", "dispatch"]


def dispatch(arguments: list[str]) -> int:
    """Run the command that the arguments name, and return its exit code."""
    try:
        return app(arguments, exit_on_error=False, result_action="return_value") or 0
    except CycloptsError:
        return 2
