"""The event that a commit emits. Imports no Prefect, since a git hook waits for it."""

import os
import uuid
from datetime import UTC, datetime
from pathlib import Path

import httpx

from promptab.errors import InputError
from promptab.git import run_git, top_level
from promptab.inputs.project import Project, locate_config, open_project
from promptab.inputs.settings.addresses import is_loopback
from promptab.orchestration.serve.access import LOGIN_REMEDY
from promptab.orchestration.serve.home import Server, find_server
from promptab.orchestration.serve.pinning import deployed_settings
from promptab.pipeline.commits import change_in, project_at, touches

EVENT = "promptab.commit.touched"
EXPERIMENT_LABEL = "promptab.experiment"
SECONDS_TO_WAIT = 2


def emit_commit(config: Path | None, revision: str, base: str | None) -> str | None:
    """Emit the event if the commit touches the experiment, and say what was done."""
    path = locate_config(config)
    if not path.exists():
        # Raises, unless this settings file is optional.
        open_project(path, live=False)
    change = change_in(path.parent, revision, base)
    project = project_at(path, change, deployed_settings(path), live=False)
    if not touches(project, change):
        return None
    name = change.commit[:10]
    server = find_server(project) or _server_of_main_worktree(project)
    if server is None:
        raise InputError(
            f"no Prefect server is listening (`promptab serve`), so {name} is not evaluated."
        )
    event = {
        "id": str(uuid.uuid4()),
        "occurred": datetime.now(UTC).isoformat(),
        "event": EVENT,
        "resource": {
            "prefect.resource.id": f"promptab.commit.{change.commit}",
            "prefect.resource.name": f"commit {name}",
            EXPERIMENT_LABEL: project.name,
        },
        "payload": {"commit": change.commit, "base": change.base or ""},
    }
    try:
        _post(server, event)
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        remedy = f" {LOGIN_REMEDY}" if status == httpx.codes.UNAUTHORIZED else ""
        raise InputError(
            f"{server} refused with {status}, so {name} is not evaluated.{remedy}"
        ) from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"{server} is not listening, so {name} is not evaluated.") from error
    return f"{name} is being evaluated on {server}."


def _server_of_main_worktree(project: Project) -> Server | None:
    """Linked worktrees share its hooks and its commits."""
    listed = run_git(project.root, "worktree", "list", "--porcelain", "-z").split(b"\0")[0]
    main = Path(os.fsdecode(listed.removeprefix(b"worktree ")))
    config = main / project.config.relative_to(top_level(project.root))
    return find_server(open_project(config, live=False)) if config.exists() else None


def _post(server: Server, event: object) -> None:
    httpx.post(
        f"{server.api_url}/events",
        json=[event],
        headers=server.headers,
        timeout=SECONDS_TO_WAIT,
        trust_env=not is_loopback(server.api_url),
    ).raise_for_status()
