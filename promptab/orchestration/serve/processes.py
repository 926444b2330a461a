"""Child processes that never outlive us, and our Prefect server as one of them."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from promptab.access import listen_on_loopback
from promptab.errors import PromptabError
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.orchestration.serve.access import PASSWORD_VARIABLE, server_password
from promptab.orchestration.serve.home import Server, prefect_environment, prefect_home

SECONDS_TO_START = 180
SECONDS_TO_STOP = 10
# Kills its process group once the pipe from us closes, as it does even after `kill -9`.
_WATCHDOG = ["/bin/sh", "-c", "read -r _; kill -s KILL 0"]


class Child:
    def __init__(self, name: str, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self.name = name
        self.process = process
        self.log = log

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            raise PromptabError(f"Prefect's {self.name} has stopped. See {shown(self.log)}.")


@contextmanager
def child(
    name: str,
    project: Project,
    module: Sequence[str],
    environment: Mapping[str, str],
    shared: Sequence[int] = (),
) -> Iterator[Child]:
    """Run `python -m ...` in the project's folder. Leaving ends it, with all that it started."""
    log = prefect_home(project) / f"{name}.log"
    # The watchdog comes first, so that no moment leaves the child without one.
    with (
        subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0) as watchdog,
        log.open("wb") as output,
    ):
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *module],
            cwd=project.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=shared,
            process_group=watchdog.pid,
        )
        try:
            yield Child(name, process, log)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_STOP)


@contextmanager
def prefect_server(project: Project, port: int = 0) -> Iterator[tuple[Child, Server]]:
    """With a port, the whole server and its UI. Without, the least that one run needs."""
    password = server_password(prefect_home(project))
    listener = listen_on_loopback(port)
    server = Server(f"http://127.0.0.1:{listener.getsockname()[1]}/api", "ours", password)
    environment = prefect_environment(project, server) | {PASSWORD_VARIABLE: password}
    module = [
        "promptab.orchestration.serve.server",
        str(listener.fileno()),
        "whole" if port else "least",
    ]
    with listener, child("server", project, module, environment, [listener.fileno()]) as process:
        listener.close()
        yield process, server


def await_health(server: Child, api_url: str) -> None:
    """The port is open from the start, so the request waits there until the server is up."""
    try:
        httpx.get(f"{api_url}/health", timeout=SECONDS_TO_START, trust_env=False).raise_for_status()
    except httpx.HTTPError as error:
        raise PromptabError(f"Prefect's server did not start. See {shown(server.log)}.") from error
