"""Looking at stored runs."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from promptab.cli.app import EVALUATE, Config, RunName, app, print_stderr


@app.command(group=EVALUATE, sort_key=3)
def report(
    name: RunName = None,
    /,
    *,
    config: Config = None,
    format: Literal["text", "json", "markdown", "html", "junit"] = "text",
    output: Path | None = None,
    case: str | None = None,
    against: str | None = None,
) -> None:
    """Show a stored run, one of its cases, or how it differs from another run.

    Example: promptab report --format html --output report.html

    Args:
        format: The report's format. By default, text.
        output: Write to this file, not to standard output.
        case: Show this case, with each variant's answer, and its answer before an edit.
        against: Compare with this other run, case by case, with the prompts' diff.
    """
    from promptab.errors import InputError, storing
    from promptab.inputs.project import open_project
    from promptab.reports import edits, formats, markdown, terminal, two_runs, views
    from promptab.store.runs import find_run

    if case is not None and (against is not None or format not in ("text", "markdown")):
        raise InputError(
            "Give --case with text or markdown only, and not both --case and --against."
        )
    project = open_project(config, live=False)
    run = find_run(project, name)
    other = None if against is None else find_run(project, against)
    if case is not None:
        blocks = views.one_case(run, case)
    elif other:
        blocks = two_runs.blocks(run, other)
    else:
        blocks = terminal.run_blocks(run.summary, edits.notes_of(run) if format == "text" else {})
    if format == "text" and not output:
        terminal.show(blocks, sys.stdout)
        return
    if format == "text":
        text = terminal.as_text(blocks)
    elif case is not None:
        text = markdown.as_markdown(blocks)
    else:
        text = two_runs.render(run, other, format) if other else formats.render(run, format)
    if output:
        with storing(output):
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(text, "utf-8")
        print_stderr(f"Wrote {output}.")
    else:
        sys.stdout.write(text)


@app.command(group=EVALUATE, sort_key=4)
def history(
    *,
    config: Config = None,
    last: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 20,
) -> None:
    """List past runs, the trend per variant, and the age of the last nightly.

    Example: promptab history --last 50

    Args:
        last: How many runs to list. By default, 20.
    """
    from promptab.inputs.project import open_project
    from promptab.reports import terminal, views
    from promptab.store.runs import stored_runs

    runs = stored_runs(open_project(config, live=False), warn=print_stderr)
    terminal.show(views.history(runs, last), sys.stdout)
