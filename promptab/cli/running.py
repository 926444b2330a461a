"""Running a project."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING

from promptab.cli.app import EVALUATE, Config, app, print_stderr

if TYPE_CHECKING:
    from promptab.store.runs import Run

EXIT_CODES = {"passed": 0, "failed": 1, "unscored": 2, "incomplete": 3}


@app.command(group=EVALUATE, sort_key=2)
def run(
    *,
    config: Config = None,
    direct: bool = False,
    mock: bool = False,
    json: bool = False,
    fresh: bool = False,
    offline: bool = False,
    race: bool = False,
    watch: bool = False,
    limit: int | None = None,
    case: list[str] | None = None,
    tag: list[str] | None = None,
    variant: list[str] | None = None,
    failed: bool = False,
    dask: str = "",
    verbose: bool = False,
) -> int:
    """Ask every prompt about every case, rank the prompts, and gate the winner.

    Example: promptab run --direct

    Args:
        direct: Run the same stages without Prefect, for the edit loop.
        mock: Ask the built-in mock and no model.
        json: Print the summary as one JSON object.
        fresh: Ask again, and replace the stored answers.
        offline: Use stored answers only, of the model last seen.
        race: Drop a variant as soon as it is shown that it cannot win, and stop once the
            gate is sure to fail.
        watch: Run again on each save, without Prefect. With --json, print one line a run. With
            --fresh, only the first run asks again.
        limit: A trial on the first so many cases. A trial is never promoted.
        case: A trial on the case with this id. Can be repeated.
        tag: A trial on the cases with this tag. Can be repeated.
        variant: A trial of this prompt. Can be repeated.
        failed: A trial on the cases that failed when they last ran.
        dask: Send the calls from a Dask cluster, given as its scheduler's address or as "local".
        verbose: Show Prefect's log.
    """
    from promptab.errors import InputError
    from promptab.pipeline.evaluation import Options
    from promptab.pipeline.trial import Trial

    if dask and (direct or watch):
        raise InputError(
            f"--dask runs through the flow. Leave out --{'watch' if watch else 'direct'}."
        )
    trial = Trial(limit, case or (), tag or (), variant or (), failed)
    options = Options(fresh=fresh, offline=offline, race=race, trial=trial)
    live = False if mock else None
    if watch:
        from promptab.cli.watching import keep_running
        from promptab.pipeline.watch import Watch

        keep_running(Watch(config, live, options), lambda done: _report(done, json, None), json)

    from promptab.cli.progress import shown_progress
    from promptab.inputs.project import open_project

    project = open_project(config, live=live)
    # The user's own checks and functions may print.
    with shown_progress() as progress, redirect_stdout(sys.stderr):
        options = replace(options, progress=progress)
        if direct:
            from promptab.pipeline.loading import load_experiment
            from promptab.pipeline.runner import Runner
            from promptab.pipeline.stages import run_direct

            with Runner(trial.narrow(load_experiment(project)), options) as runner:
                done = run_direct(runner)
        else:
            from promptab.orchestration.launch import run_flow

            done = run_flow(project, options, dask, verbose, print_stderr)
    return _report(done, json, indent=2)


def _report(run: "Run", is_json: bool, indent: int | None) -> int:
    """Print a run, and return its exit code."""
    from promptab.decision.summary import HOW_TO_EXPECT

    summary = run.summary
    if is_json:
        from promptab.reports.formats import as_json

        print(as_json(summary, indent))
    else:
        from promptab.reports import terminal

        terminal.show(terminal.brief_blocks(run), sys.stdout)
    if summary.trial and summary.status == "unscored":
        return 0
    error = summary.failure or (summary.status == "unscored" and f"{run.verdict} {HOW_TO_EXPECT}")
    if error and (is_json or not sys.stdout.isatty()):
        print_stderr(f"promptab: {error}")
    return EXIT_CODES[summary.status]
