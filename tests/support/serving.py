"""`promptab serve` for a test, and its Prefect API."""

import os
import pty
import signal
import socket
import subprocess
import time
from contextlib import suppress

import psutil

from promptab.orchestration.serve.deployments import api_client
from promptab.orchestration.serve.home import Server
from tests.support.project import COMMAND

FINAL = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}
HOME = ".promptab/prefect/appsettings"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(find, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.25)
    return found


def processes_in(folder):
    found = psutil.process_iter(["cwd", "cmdline"])
    return [p.info["cmdline"] for p in found if (p.info["cwd"] or "").startswith(str(folder))]


class Serving:
    def __init__(self, project, *arguments, port=None, on_terminal=False, **environment):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        ours, theirs = pty.openpty() if on_terminal else os.pipe()
        self.process = subprocess.Popen(
            [*COMMAND, "serve", "--port", str(self.port), *arguments],
            cwd=project.root,
            env=os.environ | environment,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        self._output = os.fdopen(ours)
        self.said = ""
        while "The UI is at" not in self.said:
            line = self._output.readline()
            assert line, self.said
            self.said += line
        chosen = environment.get("PREFECT_SERVER_API_AUTH_STRING")
        self.password = chosen or project.read(f"{HOME}/password.txt").strip()
        self.api = api_client(Server(f"{self.url}/api", "ours", self.password))
        # What another project needs to use this server.
        self.environment = {
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_API_AUTH_STRING": self.password,
            # On a busy machine, the server's database can stay locked past the usual retries.
            "PREFECT_CLIENT_MAX_RETRIES": "5",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, how=signal.SIGTERM):
        if self.process.returncode is None:
            self.api.close()
            self.process.send_signal(how)
            self.process.wait(60)
            # A terminal ends with an error, where a pipe just ends.
            with self._output, suppress(OSError):
                for line in self._output:
                    self.said += line
        return self.process.returncode

    def log_in(self, page):
        page.get_by_placeholder("admin:pass").fill(self.password, timeout=90_000)
        page.get_by_role("button", name="Login").click()

    def list(self, kind, **filters):
        return self.api.post(f"/{kind}/filter", json=filters).raise_for_status().json()

    def deployment(self, name):
        (found,) = self.list("deployments", deployments={"name": {"any_": [name]}})
        return found

    def runs(self, deployment):
        return self.list("flow_runs", deployments={"name": {"any_": [deployment]}})

    def finished(self, deployment, **parameters):
        def find():
            runs = (run for run in self.runs(deployment) if run["state_type"] in FINAL)
            return next((r for r in runs if parameters.items() <= r["parameters"].items()), None)

        return until(find)

    def start(self, deployment, **parameters):
        """Start a run as the UI's form does, and wait for its end."""
        path = f"/deployments/{self.deployment(deployment)['id']}/create_flow_run"
        run = self.api.post(path, json={"parameters": parameters}).raise_for_status().json()

        def find():
            now = self.api.get(f"/flow_runs/{run['id']}").json()
            return now["state_type"] in FINAL and now

        return until(find)

    def last_run(self):
        started = {"start_time": {"is_null_": False}, "deployment_id": {"is_null_": True}}
        return self.list("flow_runs", flow_runs=started, sort="START_TIME_DESC")[0]

    def tasks(self, run):
        """By name, once the server has recorded them all."""

        def find():
            tasks = self.list("task_runs", flow_runs={"id": {"any_": [run["id"]]}})
            named = {task["name"]: task for task in tasks}
            return (
                "promotion gate" in named and all(t["state_type"] in FINAL for t in tasks) and named
            )

        return until(find)

    def artifacts(self, run):
        found = self.list("artifacts", flow_runs={"id": {"any_": [run["id"]]}})
        return {artifact["key"]: artifact["data"] for artifact in found}
