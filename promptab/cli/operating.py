"""Running unattended: the Prefect server, the git hook, and nightly's baseline."""

import sys
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from promptab.cli.app import OPERATE, Config, RunName, app, print_stderr, print_stdout

hook = App(
    name="hook", help="Evaluate each commit that touches the prompts.", group=OPERATE, sort_key=1
)
app.command(hook)


@app.command(group=OPERATE, sort_key=0)
def serve(
    *,
    config: Config = None,
    port: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=65535))] = 4200,
    mock: bool = False,
) -> None:
    """Start Prefect's server and UI on loopback, with a worker and the deployments.

    They need a password: PREFECT_SERVER_API_AUTH_STRING if that is set, else a generated one.

    Example: promptab serve --mock --port 4300

    Args:
        port: The port of the UI and the API. By default, 4200.
        mock: Make the deployments ask the mock and no model.
    """
    from promptab.inputs.project import open_project
    from promptab.orchestration.serve.service import serve

    serve(open_project(config, live=not mock), port, print_stderr)


@hook.command
def install(*, config: Config = None) -> None:
    """Add the git hooks. Hooks that are there already keep running.

    Example: promptab hook install
    """
    from promptab.inputs.files import shown
    from promptab.inputs.project import open_project
    from promptab.orchestration.serve.hooks import install_hooks

    for path in install_hooks(open_project(config, live=False)):
        print_stdout(f"Installed {shown(path)}.")
    print_stdout(
        "While `promptab serve` runs, each commit that touches the experiment is evaluated."
    )


@hook.command
def emit(commit: str = "HEAD", /, *, config: Config = None, base: str | None = None) -> None:
    """Ask the Prefect server to evaluate a commit, if it touches the experiment.

    Example: promptab hook emit HEAD --base origin/main

    Args:
        commit: The commit to evaluate. By default, HEAD.
        base: The commit to compare it with. By default, its first parent.
    """
    from promptab.orchestration.serve.events import emit_commit

    if emitted := emit_commit(config, commit, base):
        print_stderr(f"promptab: {emitted}")


@app.command(group=OPERATE, sort_key=2)
def accept(name: RunName = None, /, *, config: Config = None) -> None:
    """Make the last nightly run, or the one named, the baseline for later nights.

    Example: promptab accept
    """
    from promptab.inputs.project import open_project
    from promptab.pipeline import nights

    run = nights.accept(open_project(config, live=False), name)
    print_stdout(
        f"{run.id} is now the baseline of {', '.join(d.variant for d in run.summary.drift)}."
    )


@app.command(group=OPERATE, sort_key=3)
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print the script that completes commands and options in a shell.

    Example: source <(promptab completion bash)

    Args:
        shell: The shell to complete in.
    """
    sys.stdout.write(app.generate_completion(shell=shell))
