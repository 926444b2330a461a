"""Starting a project."""

from pathlib import Path

from promptab.cli.app import EVALUATE, app, print_stdout


@app.command(group=EVALUATE, sort_key=0)
def init(directory: Path = Path(), /) -> None:
    """Write a working project to start from. Overwrites nothing.

    Example: promptab init my-prompts

    Args:
        directory: Where to write it. By default, this folder.
    """
    from promptab.scaffold.files import write_project
    from promptab.scaffold.templates import template_files

    for path, is_new in write_project(directory, template_files()):
        print_stdout(f"{'wrote' if is_new else 'kept '} {path}")
    move = "" if directory == Path() else f"cd {directory} && "
    print_stdout(f"\nNext: {move}promptab run --mock")
