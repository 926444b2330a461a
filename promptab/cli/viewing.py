"""Reading reports in a browser."""

from typing import Annotated

from cyclopts import Parameter, validators

from promptab.cli.app import EVALUATE, Config, RunName, app, print_stderr


@app.command(group=EVALUATE, sort_key=3)
def view(
    name: RunName = None,
    /,
    *,
    config: Config = None,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 0,
    no_open: bool = False,
) -> None:
    """Open a run's report in a browser, with a list of all runs, and follow new ones.

    Example: promptab view

    Args:
        port: The port, on loopback. By default, a free one.
        no_open: Only print the address, and open no browser.
    """
    from promptab.inputs.project import open_project
    from promptab.orchestration.crashes import as_promptab_error
    from promptab.viewer.service import view

    project = open_project(config, live=False)
    view(project, name, port, not no_open, print_stderr, as_promptab_error)
