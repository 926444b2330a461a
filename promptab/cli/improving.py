"""Searching for a better prompt."""

import sys
from contextlib import redirect_stdout
from typing import Literal

from promptab.cli.app import EVALUATE, Config, app, print_stderr


@app.command(group=EVALUATE, sort_key=6)
def improve(
    variant: str | None = None,
    /,
    *,
    calls: int,
    by: Literal["examples", "rewrite", "trim"] = "examples",
    config: Config = None,
    mock: bool = False,
    json: bool = False,
) -> int:
    """Search for a better prompt, and write it as a new file if other cases confirm it.

    It exits 0 with a new file and 1 with none. It overwrites and promotes nothing.

    Example: promptab improve triage --calls 1000

    Args:
        variant: The prompt to start from. By default the champion, or else the last winner.
        calls: The most calls to send, to all models together.
        by: Add examples (the default), have the Optimizer model rewrite the instructions, or
            remove the parts that make no difference.
        mock: Ask the built-in mock and no model.
        json: Print the result as one JSON object.
    """
    from promptab.cli.progress import shown_progress
    from promptab.inputs.project import open_project
    from promptab.pipeline.evaluation import Options
    from promptab.pipeline.loading import load_experiment
    from promptab.reports import terminal
    from promptab.tuning.improve.improving import improve
    from promptab.tuning.improve.result import improvement_blocks

    project = open_project(config, live=False if mock else None)
    # The user's own checks and functions may print.
    with shown_progress() as progress, redirect_stdout(sys.stderr):
        experiment, options = load_experiment(project), Options(progress=progress)
        found = improve(experiment, options, variant, calls, by, print_stderr)
    if json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
    else:
        terminal.show(improvement_blocks(found), sys.stdout)
    return 0 if found else 1
