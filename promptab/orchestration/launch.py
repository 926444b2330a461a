"""Running the flow from the command line, on whichever server is the right one."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module

import httpx

from promptab.errors import InputError
from promptab.inputs.project import Project
from promptab.orchestration.serve.home import Server, find_server, prefect_environment
from promptab.orchestration.serve.processes import await_health, prefect_server
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.store.runs import Run

_NEEDED_LATER = ["promptab.model.server", "promptab.store.tables", "promptab.reports.html"]


def run_flow(
    project: Project,
    options: Options,
    dask: str,
    verbose: bool,
    print_stderr: Callable[[str], None],
) -> Run:
    with ExitStack() as stack:
        server, embedded = find_server(project), None
        if server is None:
            embedded, server = stack.enter_context(prefect_server(project))
        # All from here to the health check overlaps with the embedded server's start.
        experiment = options.trial.narrow(load_experiment(project))
        if embedded:
            print_stderr("Running on an embedded Prefect server. `--direct` runs without one.")
        else:
            print_stderr(f"Running on {server}.")
        environment = prefect_environment(project, server)
        os.environ.clear()
        os.environ.update(environment)
        if not embedded:
            _require_answer(server)

        # Prefect reads its settings on import.
        from promptab.orchestration.console import run_here

        if embedded:
            for module in _NEEDED_LATER:
                import_module(module)
            await_health(embedded, server.api_url)
        return run_here(experiment, options, dask, verbose, is_embedded=bool(embedded))


def _require_answer(server: Server) -> None:
    remedy = "correct Prefect.ApiUrl or PREFECT_API_URL, or run with --direct."
    try:
        reply = httpx.get(f"{server.api_url}/health", timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"No answer from {server}. Start it, {remedy}") from error
    if reply.status_code == httpx.codes.NOT_FOUND or reply.text.lstrip().startswith("<"):
        raise InputError(f"No API answers for {server}. Its address ends in /api: {remedy}")
