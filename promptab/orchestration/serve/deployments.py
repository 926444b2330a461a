"""The project's prefect.yaml, deployed on our own server."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
import yaml

from promptab.errors import InputError
from promptab.inputs.files import WorkTree, shown
from promptab.inputs.project import DEFAULT_CONFIG, Project
from promptab.orchestration.serve.events import EXPERIMENT_LABEL
from promptab.orchestration.serve.home import Server, prefect_home
from promptab.orchestration.serve.pinning import pinned_flow
from promptab.orchestration.serve.processes import child
from promptab.scaffold.files import EXAMPLE
from promptab.text import excerpt

POOL = "promptab"
# Marks what we deployed, so that we can remove what prefect.yaml no longer lists.
TAG = "promptab serve"
MOST_RETRIES = 40
_OUR_FLOWS = ("evaluate", "nightly", "on_commit", "improve")


class _Patient(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite database is locked."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        for _ in range(MOST_RETRIES):
            response = super().handle_request(request)
            if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                return response
            response.close()
            time.sleep(0.25)
        return super().handle_request(request)


def api_client(server: Server) -> httpx.Client:
    return httpx.Client(
        base_url=server.api_url,
        headers=server.headers,
        transport=_Patient(),
        trust_env=False,
        timeout=60,
    )


def read_deployments(project: Project) -> dict[str, Any]:
    """prefect.yaml, aimed at this experiment and our pool. A project without one gets ours."""
    folder = project.root if (project.root / "prefect.yaml").exists() else EXAMPLE
    path = folder / "prefect.yaml"
    try:
        document: dict[str, Any] = yaml.safe_load(WorkTree().read_text(path))
        for deployment in document["deployments"]:
            _adapt(deployment, project, folder)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{shown(path)}: not a list of deployments ({excerpt(str(error), 200)}). "
            "Fix it, or remove it to use the standard ones."
        ) from error
    return document


def _adapt(deployment: dict[str, Any], project: Project, folder: Path) -> None:
    deployment["work_pool"] = {**(deployment.get("work_pool") or {}), "name": POOL}
    deployment["tags"] = [*(deployment.get("tags") or []), TAG]
    file, _, function = deployment["entrypoint"].rpartition(":")
    if file.endswith(".py"):
        deployment["entrypoint"] = f"{pinned_flow(project, folder / file)}:{function}"
    defaults = {"config": DEFAULT_CONFIG, "mock": False} if function in _OUR_FLOWS else {}
    parameters = deployment["parameters"] = defaults | (deployment.get("parameters") or {})
    if parameters.get("config") == DEFAULT_CONFIG:
        parameters["config"] = project.config.name
    if project.is_mock:
        if "mock" not in parameters:
            raise InputError(
                f"prefect.yaml: {deployment.get('name')} lists no parameter mock, so it cannot be "
                "told to ask the mock. Add one, or leave out --mock."
            )
        parameters["mock"] = True
    for trigger in deployment.get("triggers") or []:
        if EXPERIMENT_LABEL in trigger.get("match", {}):
            trigger["match"][EXPERIMENT_LABEL] = project.name


def deploy(
    project: Project, document: dict[str, Any], api: httpx.Client, environment: dict[str, str]
) -> None:
    """Create or update the pool and the deployments. No worker may be running yet."""
    if api.get(f"/work_pools/{POOL}").is_error:
        api.post("/work_pools/", json={"name": POOL, "type": "process"}).raise_for_status()
    for run in _runs(api, "PENDING", "RUNNING", "CANCELLING"):
        state = {"type": "CRASHED", "message": "`promptab serve` stopped during this run."}
        api.post(f"/flow_runs/{run['id']}/set_state", json={"state": state, "force": True})
    names = [deployment.get("name") for deployment in document["deployments"]]
    for earlier in _list(api, "deployments", {"tags": {"all_": [TAG]}}):
        if earlier["name"] not in names:
            api.delete(f"/deployments/{earlier['id']}").raise_for_status()
    # Of the runs that a schedule missed, one is to run, with the parameters deployed now.
    missed = [run for run in _runs(api, "SCHEDULED") if run["auto_scheduled"]]

    path = prefect_home(project) / "prefect.yaml"
    path.write_text(yaml.safe_dump(document), "utf-8")
    command = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", str(path)]
    with child("deploy", project, command, environment) as deploying:
        if deploying.process.wait():
            raise InputError(f"Prefect could not deploy prefect.yaml. See {shown(deploying.log)}.")

    for deployment in {run["deployment_id"] for run in missed}:
        api.post(f"/deployments/{deployment}/create_flow_run", json={}).raise_for_status()
    for run in missed:
        api.delete(f"/flow_runs/{run['id']}")


def _runs(api: httpx.Client, *states: str) -> list[dict[str, Any]]:
    """The deployments' runs that should have started by now."""
    wanted = {
        "state": {"type": {"any_": states}},
        "deployment_id": {"is_null_": False},
        "expected_start_time": {"before_": datetime.now(UTC).isoformat()},
    }
    return _list(api, "flow_runs", wanted)


def _list(api: httpx.Client, kind: str, wanted: dict[str, Any]) -> list[dict[str, Any]]:
    return list(api.post(f"/{kind}/filter", json={kind: wanted}).raise_for_status().json())
