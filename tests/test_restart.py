"""`promptab serve` from start to stop, and again."""

import signal
import sqlite3
from contextlib import closing

import yaml

from tests.support.project import Project
from tests.support.server import HANG
from tests.support.serving import Serving, processes_in, until

CHOSEN = {"PREFECT_SERVER_API_AUTH_STRING": "chosen/by the user@[home]"}
MISS_THE_NIGHTS = """
UPDATE flow_run SET
    expected_start_time = datetime(expected_start_time, '-30 days') || '.000000',
    next_scheduled_start_time = datetime(next_scheduled_start_time, '-30 days') || '.000000',
    idempotency_key = id
"""


def test_serve_again_doubles_nothing_and_runs_one_of_the_missed_nights(project, server, tmp_path):
    project.cli("init")
    deployed = yaml.safe_load(project.read("prefect.yaml"))
    del deployed["deployments"][1]["parameters"]
    extra = deployed["deployments"][0] | {"name": "extra"}
    project.write(
        "prefect.yaml", yaml.safe_dump({"deployments": [*deployed["deployments"], extra]})
    )
    with Serving(project, "--mock", on_terminal=True) as serving:
        assert f"The password is {serving.password} " in serving.said
        assert "the mock" in serving.said
        assert len(until(lambda: serving.runs("nightly"))) > 1
        before = {d["name"]: d["id"] for d in serving.list("deployments") if d["name"] != "extra"}
        assert serving.stop(signal.SIGINT) == 0
    assert "Traceback" not in serving.said
    assert processes_in(project.root) == []
    with (
        closing(sqlite3.connect(project.root / ".promptab/prefect/appsettings/prefect.db")) as db,
        db,
    ):
        db.execute(MISS_THE_NIGHTS)

    project.write("prefect.yaml", yaml.safe_dump(deployed))
    project.configure(Llm={"BaseUrl": server.url, "ModelId": "standin"})
    with Serving(project, "--mock", port=serving.port, on_terminal=True, **CHOSEN) as serving:
        assert serving.password not in serving.said
        assert {d["name"]: d["id"] for d in serving.list("deployments")} == before
        assert sorted(before) == ["evaluate", "improve", "nightly", "on-commit"]
        assert len(serving.list("automations")) == len(serving.list("work_pools")) == 1
        assert serving.finished("nightly")["state_name"] == "Completed"
        states = [run["state_name"] for run in serving.runs("nightly")]
        assert [state for state in states if state != "Scheduled"] == ["Completed"]
        assert server.bodies == []

        # Only `serve` was given the password.
        project.commit()
        project.git("worktree", "add", str(tmp_path / "linked"))
        done = Project(tmp_path / "linked", server.url).cli("hook", "emit")
        assert (done.code, "is being evaluated" in done.err) == (0, True)
        assert serving.finished("on-commit")["state_name"] == "Completed"

        server.script = lambda _: HANG
        start = f"/deployments/{before['evaluate']}/create_flow_run"
        serving.api.post(start, json={"parameters": {"mock": False}})
        until(lambda: server.bodies)
        serving.stop(signal.SIGKILL)
    until(lambda: not processes_in(project.root), 20)
    assert "Last nightly" in project.cli("history").out
