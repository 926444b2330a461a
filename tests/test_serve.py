"""One real server, worker and git repository, shared by the tests of this file."""

import json
import os
import shutil
import subprocess
import sys
from base64 import b64encode

import httpx
import pandas
import pytest
import yaml
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from tests.support.browser import chromium
from tests.support.injection import injected, saved_traceback
from tests.support.project import Project
from tests.support.server import Server
from tests.support.serving import FINAL, HOME, Serving, processes_in, until
from tests.test_docs import ROOT, blocks

KEY = "sk-only-for-the-model-5e1f0c"
HOSTILE = "<script>window.hit=1</script><img src=/hit> ![x](/hit) | @everyone"
RUNNER = "__import__('importlib').import_module('promptab.pipeline.runner').Runner"
IMPROVE = """
from promptab.orchestration.improving import improve

improve(100, mock=True)
"""
RELEASED_FLOWS = """
import os, sys
from flows.evaluate import evaluate
from flows.nightly import nightly
from flows.on_commit import on_commit

runs = [evaluate(offline=True), nightly("app.json"), nightly("app.json")]
# Nothing listens at the address that the stored settings name.
os.environ["PROMPTAB_Llm__BaseUrl"] = sys.argv[1]
for run in [*runs, nightly(), on_commit()]:
    print(run.summary.model_dump_json())
"""

pytestmark = pytest.mark.xdist_group("serve")


@pytest.fixture(scope="module")
def servers():
    made = {name: Server() for name in ("model", "nights", "inbox")}
    yield made
    for server in made.values():
        server.close()


@pytest.fixture(scope="module")
def repository(tmp_path_factory, servers):
    project = Project(tmp_path_factory.mktemp("served"), servers["model"].url)
    project.cli("init")
    shutil.rmtree(project.root / "prompts")
    project.expected = project.workload(30, skills=[0.7, 0.98])
    settings = project.read("appsettings.json")
    del settings["Experiment"]["PromptFiles"]
    project.write("appsettings.json", settings)
    project.configure(Llm={"ApiKey": KEY}, Prefect={"NotificationBlock": "custom-webhook/inbox"})

    for name in ("first", "second"):
        checkout = Project(project.root / name, servers["nights"].url)
        checkout.workload(300, skills=[0.9, 0.95])
        checkout.configure(
            Experiment={"StateDirectory": "../.promptab/nights"}, Gate={"MinPassRate": 0.5}
        )
    servers["nights"].set(flaky=0.1)
    deployed = yaml.safe_load(project.read("prefect.yaml"))
    deployed["deployments"][1] |= {
        "schedules": [{"cron": "* * * * *", "timezone": "Europe/Berlin"}],
        "parameters": {"config": "first/appsettings.json", "mock": False},
    }
    project.write("prefect.yaml", yaml.safe_dump(deployed))
    project.commit("Start")
    assert project.cli("hook", "install").code == 0
    # As version 0.1 left it, with a generous umask.
    (project.root / HOME).mkdir(parents=True)
    for folder in (project.root / HOME, (project.root / HOME).parent):
        folder.chmod(0o777)
    project.write(".promptab/.gitignore", "*\n")
    return project


@pytest.fixture(scope="module")
def serving(repository, servers):
    with Serving(repository) as serving:
        kind = serving.api.get("/block_types/slug/custom-webhook").json()["id"]
        (schema,) = serving.list("block_schemas", block_schemas={"block_type_id": {"any_": [kind]}})
        data = {
            "name": "inbox",
            "url": f"{servers['inbox'].url}/chat/completions",
            "json_data": {"subject": "{{subject}}", "body": "{{body}}"},
        }
        block = {"name": "inbox", "block_type_id": kind, "block_schema_id": schema["id"]}
        serving.api.post("/block_documents/", json=block | {"data": data}).raise_for_status()
        servers["inbox"].script = lambda body: "received"
        yield serving


def stored_run(repository, serving, flow_run):
    results = serving.artifacts(flow_run)["promptab-results"]
    (folder,) = (f for f in repository.root.glob(".promptab/**/runs/*/2*") if f.name in results)
    return json.loads((folder / "summary.json").read_text())


def run_python(serving, project, program, *arguments):
    project.write("mine.py", program)
    private = {"PREFECT_HOME": str(project.root), "DO_NOT_TRACK": "1"}
    return subprocess.run(
        [sys.executable, "mine.py", *arguments],
        cwd=project.root,
        env=os.environ | serving.environment | private,
        capture_output=True,
        text=True,
    )


def test_a_run_shows_up_on_serve_and_explains_itself(repository, serving):
    done = repository.shell("run", "--json")
    assert (done.code, done.passed) == (0, repository.expected)
    assert f"`promptab serve` at {serving.url}" in done.err
    run = serving.last_run()
    assert run["state"]["message"].startswith("Gate passed")
    tasks = serving.tasks(run)
    assert tasks["triage_v2 · T-000017"]["state_name"] == "Completed"
    for before, after in [
        ("load config", "load variants"),
        ("load config", "load cases"),
        ("load variants", "plan calls"),
        ("load cases", "plan calls"),
        ("plan calls", "triage_v1 · T-000000"),
        ("triage_v1 · T-000000", "score"),
        ("plan calls", "score"),
        ("score", "rank"),
        ("score", "write Parquet"),
        ("write Parquet", "write reports"),
        ("rank", "write Parquet"),
        ("write Parquet", "promotion gate"),
    ]:
        inputs = {edge["id"] for edges in tasks[after]["task_inputs"].values() for edge in edges}
        assert tasks[before]["id"] in inputs, (before, after)
    artifacts = serving.artifacts(run)
    assert "triage_v2 (winner)" in artifacts["promptab-leaderboard"]
    assert "priority" in artifacts["promptab-failing-cases"]
    assert "results.parquet" in artifacts["promptab-results"]
    assert "report.html" in artifacts["promptab-results"]
    assert artifacts["promptab-progress"] == 100


def test_a_winner_under_the_floor_fails_the_gate_and_keeps_its_results(
    repository, serving, servers
):
    repository.run()
    servers["model"].take()
    done = repository.shell(
        "run",
        "--json",
        PROMPTAB_Experiment__PromptFiles="triage_v1.txt",
        PROMPTAB_Gate__MinPassRate="0.99",
    )
    assert (done.code, done.json["status"]) == (1, "failed")
    assert servers["model"].take() == []
    assert len(pandas.read_parquet(done.json["results_path"])) == 30
    run = serving.last_run()
    tasks = serving.tasks(run)
    assert tasks["triage_v1 · T-000003"]["state_name"] == "Cached"
    assert run["state_name"] == tasks["promotion gate"]["state_name"] == "Failed"
    rate = f"{repository.expected['triage_v1'] / 30:.1%}"
    assert all(part in run["state"]["message"] for part in ["triage_v1", rate, "99.0%"])


def test_tasks_retry_and_an_outage_reads_differently_from_a_failed_gate(
    serving, repository, server
):
    other = Project(repository.root / "outage", server.url)
    other.workload(2)
    address = f"http://{serving.password}@127.0.0.1:{serving.port}/api"
    other.configure(Llm={"OutageSeconds": 3}, Prefect={"ApiUrl": address})
    server.set(down_after=2)
    done = other.shell("run", "--json", "--verbose")
    assert (done.code, done.json["winner"]) == (3, None)
    assert serving.password not in done.out + done.err
    assert f"the Prefect server at {serving.url}" in done.err
    run = serving.last_run()
    assert run["state_name"] == "Incomplete"
    assert "is failing" in run["state"]["message"]
    assert max(task["run_count"] for task in serving.tasks(run).values()) > 1


def test_hostile_text_is_inert_in_the_ui(serving, repository, server):
    other = Project(repository.root / "hostile", server.url)
    other.workload(1, skills=[0.9])
    other.write("data/cases.json", [other.read("data/cases.json")[0] | {"Id": HOSTILE}])
    server.script = lambda _: json.dumps(
        {"category": HOSTILE, "priority": "P1", "suggestedReply": "x"}
    )
    assert other.shell("run", **serving.environment).code == 1
    filters = {"flow_runs": {"id": {"any_": [serving.last_run()["id"]]}}}
    artifacts = serving.list("artifacts", **filters)
    (failing,) = (found for found in artifacts if found["key"] == "promptab-failing-cases")
    with chromium() as browser:
        page, asked = browser.new_page(), []
        page.route(
            "**/*", lambda r: r.continue_() if r.request.url.startswith(serving.url) else r.abort()
        )
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{serving.url}/artifacts/artifact/{failing['id']}")
        serving.log_in(page)
        page.get_by_text("<script>window.hit=1</script>").first.wait_for(timeout=90_000)
        assert page.evaluate("window.hit") is None
    assert not [url for url in asked if url.endswith("/hit")]


def test_commits_that_touch_a_prompt_are_evaluated_as_committed(repository, serving, servers):
    good = repository.read("prompts/triage_v2.txt")
    repository.write("README.md", "No prompt.")
    readme = repository.commit()
    repository.write("prompts/triage_v2.txt", f"Please. {good}".replace("0.98", "1.0"))
    harmless = repository.commit()
    repository.write("prompts/triage_v1.txt", "Worse. skill=0.1")
    harmful = repository.commit()
    repository.write("prompts/triage_v3.txt", "New. skill=0.5")
    settings = repository.read("appsettings.json")
    repository.configure(Llm={"BaseUrl": servers["inbox"].url}, Gate={"MinPassRate": 0})
    repository.write("flows/on_commit.py", "raise SystemExit('code from a commit')")
    steering = repository.commit()
    repository.write("prompts/triage_v2.txt", "Never committed. skill=0")

    runs = {c: serving.finished("on-commit", commit=c) for c in (harmless, harmful, steering)}
    repository.write("appsettings.json", settings)
    assert [run["state_name"] for run in runs.values()] == ["Completed", "Failed", "Completed"]
    assert readme not in [run["parameters"]["commit"] for run in serving.runs("on-commit")]
    summary = stored_run(repository, serving, runs[harmless])
    assert summary["commit"] == harmless
    assert {variant["id"]: variant["passed"] for variant in summary["variants"]} == {
        "triage_v1": repository.expected["triage_v1"],
        "triage_v2": 30,
        "triage_v2@parent": repository.expected["triage_v2"],
    }
    summary = stored_run(repository, serving, runs[steering])
    assert (summary["endpoint"], summary["gate"]["floor"]) == (servers["model"].url, 0.8)
    assert "triage_v1: the edit is significantly worse" in runs[harmful]["state"]["message"]
    (told,) = until(lambda: servers["inbox"].bodies)
    assert harmful[:10] in told["subject"]
    assert "significantly worse" in told["body"]


def test_the_schedule_fires_a_nightly_and_a_real_drop_fails_a_later_one(
    repository, serving, servers
):
    first = serving.finished("nightly")
    assert (first["auto_scheduled"], first["state_name"]) == (True, "Completed")
    serving.api.post(f"/deployments/{serving.deployment('nightly')['id']}/pause_deployment")
    until(lambda: all(run["state_type"] in FINAL for run in serving.runs("nightly")))

    quiet = serving.start("nightly", config="second/appsettings.json")
    assert quiet["state_name"] == "Completed"
    summary = stored_run(repository, serving, quiet)
    assert summary["calls"] == {"sent": 600, "cached": 0}
    assert all(drift["baseline_run"] and drift["broken_cases"] for drift in summary["drift"])
    servers["nights"].set(forgets=0.15)
    alarm = serving.start("nightly", config="second/appsettings.json")
    assert alarm["state_name"] == "Failed"
    assert "dropped by more than chance" in alarm["state"]["message"]


def test_the_form_is_typed_and_the_mock_must_be_asked_for(serving):
    deployment = serving.deployment("evaluate")
    fields = deployment["parameter_openapi_schema"]["properties"]
    assert fields["fresh"]["type"] == "boolean"
    assert "mock" in fields["mock"]["description"]
    assert deployment["parameters"]["mock"] is False


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://example.com"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"host": "rebound.example.com"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
    ],
)
def test_a_page_of_another_origin_can_read_and_start_nothing(serving, headers):
    start = f"/deployments/{serving.deployment('evaluate')['id']}/create_flow_run"
    assert serving.api.get("/admin/settings", headers=headers).status_code == 403
    assert serving.api.post(start, json={}, headers=headers).status_code == 403


@pytest.mark.parametrize("auth", [None, ("promptab", "wrong")])
def test_without_the_password_nothing_can_be_read_or_started(serving, auth):
    start = f"/deployments/{serving.deployment('evaluate')['id']}/create_flow_run"
    with httpx.Client(base_url=f"{serving.url}/api", auth=auth, trust_env=False) as stranger:
        for path in (start, "/flow_runs/filter", "/events", "/block_documents/filter"):
            assert stranger.post(path, json={}).status_code == 401
        assert stranger.get("/admin/settings").status_code == 401
        assert serving.password not in stranger.get(f"{serving.url}/ui-settings").text
    assert serving.password not in serving.api.get("/admin/settings").raise_for_status().text


@pytest.mark.parametrize(
    "path",
    [
        "events/in",
        "events/out",
        "logs/out",
        "task_runs/subscriptions/scheduled",
        "work_pools/promptab/workers/connect",
    ],
)
def test_websockets_need_the_password_too(serving, path):
    address = f"ws://127.0.0.1:{serving.port}/api/{path}"

    def reply_to(token):
        with connect(address, subprotocols=["prefect"], proxy=None) as socket:
            socket.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(socket.recv(30))

    assert reply_to(serving.password) == {"type": "auth_success"}
    with pytest.raises(ConnectionClosedError):
        reply_to(None)
    with pytest.raises(InvalidStatus), connect(address, proxy=None):
        pass


def test_prefects_home_is_private_and_a_log_gets_only_the_passwords_path(repository, serving):
    home = repository.root / HOME
    paths = [home.parent, home, home / "password.txt", home / "serving.json"]
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o700, 0o600, 0o600]
    assert f"{HOME}/password.txt" in serving.said
    assert serving.password not in serving.said


def test_a_run_with_a_wrong_password_is_told_the_remedy(serving, project):
    project.workload()
    done = project.shell("run", PREFECT_API_URL=f"http://me:s3[cr]@t@127.0.0.1:{serving.port}/api")
    assert (done.code, "PREFECT_API_AUTH_STRING" in done.err) == (2, True)
    assert "s3" not in done.err


@pytest.mark.parametrize(
    ("moment", "fault"),
    [
        # In each call's task, and then after the gate's verdict is known and stored.
        ("import prefect.settings", f"{RUNNER}.ask = lambda *_: 1 / 0"),
        ("open report.html", f"raise RuntimeError({KEY!r})"),
        ("open report.html", "sys.exit(1)"),
    ],
)
def test_a_crash_in_the_flow_exits_4_and_shows_as_one(serving, project, moment, fault):
    project.workload(skills=[0.1])
    done = injected(project, moment, fault, "run", **serving.environment)
    assert KEY not in saved_traceback(done) + done.err
    assert len(list(project.root.parent.glob("promptab-crash-*"))) == 1
    run = serving.last_run()
    assert (run["state_name"], "a bug in promptab" in run["state"]["message"]) == ("Crashed", True)


def test_a_port_in_use_and_a_second_serve_are_refused_clearly(serving, repository, project):
    project.workload()
    done = project.cli("serve", "--port", serving.port)
    assert (done.code, "--port" in done.err, str(serving.port) in done.err) == (2, True, True)
    done = repository.cli("serve")
    assert (done.code, "Already serving" in done.err, serving.url in done.err) == (2, True, True)


def test_a_users_program_composes_the_tasks_and_runs_the_improve_flow(serving, project):
    expected = project.workload(30, skills=[1])
    (example,) = (text for _, title, text in blocks(ROOT / "docs/operations.md") if title)
    done = run_python(serving, project, example + IMPROVE)
    assert done.stdout == f"shipping {next(iter(expected))}\n", done.stderr
    assert serving.deployment("improve")["schedules"] == []
    run = serving.last_run()
    assert (run["state_name"], "no evidence" in run["state"]["message"]) == ("Unchanged", True)
    assert "of at most 100" in serving.artifacts(run)["promptab-improvement"]


def test_a_released_project_runs_through_its_own_flows(serving, project, server):
    shutil.copytree(ROOT / "tests/stored/v1", project.root, dirs_exist_ok=True)
    (night,) = (folder.name for folder in project.root.glob("state/runs/appsettings/2*"))
    answer = json.dumps({"category": "billing", "priority": "P2", "suggestedReply": "Refunded."})
    project.write("app.py", f"def reply(messages):\n    return {answer!r}")
    application = {"Llm": {"Function": "app.py:reply", "Version": "1"}, "Gate": {"MinPassRate": 0}}
    project.write("app.json", application | {"Experiment": {"DatasetPath": "cases.json"}})
    project.commit()
    done = run_python(serving, project, RELEASED_FLOWS, server.url)
    assert done.returncode == 0, done.stderr
    plain, first, second, nightly, commit = map(json.loads, done.stdout.splitlines())
    assert (plain["calls"]["sent"], plain["calls"]["cached"]) == (0, 8)
    assert [drift["baseline_run"] for drift in second["drift"]] == [first["run_id"]] * 2
    assert second["calls"]["sent"] == 4
    assert [drift["baseline_run"] for drift in nightly["drift"]] == [night] * 2
    assert (commit["commit"], commit["calls"]["sent"]) == (project.git("rev-parse", "HEAD"), 0)
    assert project.cli("verify").code == 0


def test_key_and_password_stand_nowhere_in_what_is_stored(repository, serving, servers):
    commands = []
    servers["model"].script = lambda _: commands.extend(
        [] if commands else processes_in(repository.root)
    )
    assert serving.start("evaluate", fresh=True)["state_type"] in ("COMPLETED", "FAILED")
    assert commands
    assert any(KEY in head for head in servers["model"].heads)
    files = [path for path in (repository.root / ".promptab").rglob("*") if path.is_file()]
    assert {"prefect.db", "worker.log"} <= {path.name for path in files}
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []
    sent = repr([commands, *(server.heads for server in servers.values())]).encode()
    for secret in (serving.password.encode(), b64encode(serving.password.encode())):
        holders = {path.name for path in files if secret in path.read_bytes()}
        assert holders <= {"password.txt", "serving.json"}
        assert secret not in sent
