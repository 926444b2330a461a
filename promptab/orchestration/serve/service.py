"""`promptab serve`: Prefect's server and UI, a worker and the deployments, until interrupted."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict

from filelock import FileLock, Timeout

from promptab.access import write_private
from promptab.errors import InputError
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.orchestration.serve import home
from promptab.orchestration.serve.access import PASSWORD_VARIABLE, password_file
from promptab.orchestration.serve.deployments import POOL, api_client, deploy, read_deployments
from promptab.orchestration.serve.lifeline import LIFELINE
from promptab.orchestration.serve.pinning import pins
from promptab.orchestration.serve.processes import await_health, child, prefect_server
from promptab.text import listing

# One run at a time, since two would slow each other on a local model.
_WORKER = ["prefect", "worker", "start", "--pool", POOL, "--name", "promptab", "--limit", "1"]
_WORKER_SETTINGS = {"PREFECT_WORKER_QUERY_SECONDS": "2", "PREFECT_WORKER_PREFETCH_SECONDS": "2"}


def serve(project: Project, port: int, print_stderr: Callable[[str], None]) -> None:
    with ExitStack() as stack:
        try:
            stack.enter_context(home.serving_lock(project).acquire(timeout=1))
        except Timeout:
            raise InputError(
                f"Already serving: {home.find_server(project)}. Stop it first."
            ) from None
        serving_file = home.serving_file(project)
        serving_file.unlink(missing_ok=True)
        document, pinned = read_deployments(project), pins(project)
        process, server = stack.enter_context(prefect_server(project, port))
        print_stderr("Starting Prefect's server.")
        environment = home.prefect_environment(project, server)
        await_health(process, server.api_url)
        with api_client(server) as api:
            deploy(project, document, api, environment)
        lifeline = FileLock(home.prefect_home(project) / "worker.lock")
        environment |= _WORKER_SETTINGS | pinned | {LIFELINE: lifeline.lock_file}
        worker = stack.enter_context(child("worker", project, _WORKER, environment))
        stack.enter_context(lifeline)
        write_private(serving_file, json.dumps(asdict(server)))
        stack.callback(serving_file.unlink, missing_ok=True)

        names = listing([str(deployment.get("name")) for deployment in document["deployments"]])
        asked = "the mock" if project.is_mock else _models(project)
        print_stderr(f"Deployed {names}, to ask {asked}.")
        print_stderr(_password_line(project, server))
        with suppress(KeyboardInterrupt):
            print_stderr(
                f"The UI is at {server.api_url.removesuffix('/api')}. Ctrl-C stops everything."
            )
            while True:
                process.require_alive()
                worker.require_alive()
                time.sleep(1)
        print_stderr("Stopping.")


def _password_line(project: Project, server: home.Server) -> str:
    if os.environ.get(PASSWORD_VARIABLE):
        return f"The password is the value of {PASSWORD_VARIABLE}."
    path = shown(password_file(home.prefect_home(project)))
    # Anything but a terminal may be a log, such as systemd's journal.
    if sys.stderr.isatty():
        return f"The password is {server.password} (kept in {path})."
    return f"The password is in {path}."


def _models(project: Project) -> str:
    if project.settings.models:
        return f"the models {listing(list(project.settings.models))}"
    return project.settings.llm.function or f"the model at {project.settings.llm.address}"
