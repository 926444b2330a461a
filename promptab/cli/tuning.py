"""Finding what an edit did."""

import sys
from contextlib import redirect_stdout

from promptab.cli.app import EVALUATE, Config, app, print_stderr


@app.command(group=EVALUATE, sort_key=5)
def blame(
    variant: str | None = None,
    /,
    *,
    config: Config = None,
    against: str | None = None,
    calls: int | None = None,
    save: bool = False,
    mock: bool = False,
    json: bool = False,
) -> None:
    """Name the change in an edit that broke or fixed each case.

    It takes the last edit, or else the difference from the champion.

    Example: promptab blame triage_v2 --against champion

    Args:
        variant: The prompt to look at. By default the one that was edited last.
        against: Compare with this variant, or with "champion", and not with the text before.
        calls: Send at most so many calls. By default the search stops at 2,000.
        save: Add the edit without its harmful changes to the prompt folder, as a new file.
        mock: Ask the built-in mock and no model.
        json: Print the result as one JSON object.
    """
    from promptab.cli.progress import shown_progress
    from promptab.inputs.project import open_project
    from promptab.pipeline.evaluation import Options
    from promptab.pipeline.loading import load_experiment
    from promptab.pipeline.runner import Runner
    from promptab.reports import terminal
    from promptab.reports.blame import blame_blocks
    from promptab.tuning.blame import blame

    project = open_project(config, live=False if mock else None)
    # The user's own checks and functions may print.
    with (
        shown_progress() as progress,
        redirect_stdout(sys.stderr),
        Runner(load_experiment(project), Options(progress=progress)) as runner,
    ):
        found = blame(runner, variant, against=against, calls=calls, save=save, notify=print_stderr)
    if json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
    else:
        terminal.show(blame_blocks(found), sys.stdout)
