"""Starting a project."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from promptab.cli.app import EVALUATE, app, print_stdout


@app.command(group=EVALUATE, sort_key=0)
def init(
    directory: Path = Path(),
    /,
    *,
    dataset: Annotated[Path | None, Parameter(name="--from")] = None,
    message: list[str] | None = None,
    label: list[str] | None = None,
    template: str | None = None,
) -> None:
    """Write a working project, for your own dataset or from a template. Overwrites nothing.

    Example: promptab init my-prompts --from tickets.csv

    Args:
        directory: Where to write it. By default, this folder.
        dataset: Your file of cases. Its columns, a contract and two prompts are proposed.
        message: With --from, a column to send to the model. Can be repeated.
        label: With --from, a column that holds the right answer. Can be repeated.
        template: An example: triage (the default), extraction, reasoning, tools or sources.
    """
    from promptab.errors import InputError
    from promptab.scaffold import templates
    from promptab.scaffold.files import write_project

    if dataset and template is not None:
        raise InputError("--from and --template each write a whole project. Leave one out.")
    if (message or label) and not dataset:
        raise InputError("--message and --label name columns of your dataset. Add --from FILE.")
    if dataset:
        from promptab.scaffold.proposal import propose

        contents, explanation = propose(directory, dataset, message or [], label or [])
    else:
        wanted = templates.DEFAULT if template is None else template
        contents, explanation = templates.from_template(directory, wanted)
    for path, is_new in write_project(directory, contents):
        print_stdout(f"{'wrote' if is_new else 'kept '} {path}")
    if explanation:
        print_stdout("\n".join(["", *explanation]))
    move = "" if directory == Path() else f"cd {shlex.quote(str(directory))} && "
    print_stdout(f"\nNext: {move}promptab run --mock")
