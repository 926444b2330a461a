"""The flow on an embedded Prefect server, and on Dask."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial

import httpx
import pandas
import psutil
import pytest

from tests.support.server import HANG, Server, error
from tests.support.serving import HOME, free_port, processes_in, until

VARYING = ["run_id", "latency_ms", "cached", "queued"]
FEW_SHOT = """
messages:
  - {role: system, content: "Triage for {{ Team }}. skill=0.9"}
  - {role: user, content: "The site is down"}
  - {role: assistant, content: '{"category": "incident"}'}
  - {role: user, content: "{{ UserMessage }}"}
"""
APPLICATION = """
import json

def reply(messages):
    category, priority, keywords = messages[-1]["content"].split("[[")[1][:-2].split("|")
    return json.dumps({"category": category, "priority": priority, "suggestedReply": keywords})
"""
# The command, with a cluster on this machine taken for one that is not.
AS_IF_DISTANT = """
from promptab.cli import main
from promptab.orchestration import cluster

cluster.is_loopback = lambda _: False
main()
"""
SECRETS = {name: [f"sk-key-of-{name}", f"header-of-{name}"] for name in ("one", "two")}


@pytest.fixture
def servers(server):
    second = Server()
    yield {"one": server, "two": second}
    second.close()


def write_grid(project, servers, cases):
    """A few-shot template on two servers, each with its own secrets, and on a function."""
    project.workload(cases)
    rows = project.read("data/cases.json")
    project.write("data/cases.json", [row | {"Team": "{{ ops }}"} for row in rows])
    project.write("prompts/shots.yaml", FEW_SHOT)
    project.write("app.py", APPLICATION)
    one, two = ({"ApiKey": key, "Headers": {"X-Team": team}} for key, team in SECRETS.values())
    project.configure(
        Experiment={"PromptFiles": ["shots.yaml"]},
        Llm=one,
        Models={
            "one": {},
            "two": two | {"BaseUrl": servers["two"].url, "ModelId": "standin"},
            "app": {"Function": "app.py:reply", "Version": "1"},
        },
    )


def hold_until_all_are_asked(servers):
    """A barrier: a run that asked one server after the other would never end."""

    async def later(server, body):
        while not all(each.bodies for each in servers.values()):
            await asyncio.sleep(0.02)
        return await server.chat(body)

    for server in servers.values():
        server.script = partial(later, server)


def secrets_seen(server, candidates):
    heads = "".join(head for head in server.heads if head.startswith("POST /v1/chat"))
    return [secret for secret in candidates if secret in heads]


def assert_secrets_stayed_with_their_servers(project, servers, done):
    everything = [*SECRETS["one"], *SECRETS["two"]]
    for name, server in servers.items():
        assert [secret for secret in everything if secret in "".join(server.heads)] == SECRETS[name]
    files = [path for path in (project.root / ".promptab").rglob("*") if path.is_file()]
    assert {"prefect.db", "server.log", "report.html"} <= {path.name for path in files}
    kept = b"".join([(done.out + done.err).encode(), *(path.read_bytes() for path in files)])
    assert [secret for secret in everything if secret.encode() in kept] == []


def results(done):
    return pandas.read_parquet(done.json["results_path"]).drop(columns=VARYING)


def recorded(project, query):
    with closing(sqlite3.connect(project.root / HOME / "prefect.db")) as db:
        return db.execute(query).fetchall()


def test_the_flow_in_batches_and_direct_give_the_same_exact_results(project, server):
    cases, invocations = 1000, 8
    expected = project.workload(cases, skills=[0.7, 0.99])
    server.set(fail=0.2)
    flow = project.shell("run", "--json", PREFECT_PROFILE="no-such-profile")
    assert (flow.code, flow.passed) == (0, expected)
    assert "embedded" in flow.err.splitlines()[0]
    assert all("calls answered" in line for line in flow.err.splitlines()[1:])
    assert processes_in(project.root) == []
    states = recorded(project, "SELECT state_name FROM task_run WHERE task_key LIKE 'invoke%'")
    assert states == [("Completed",)] * invocations
    assert recorded(project, "SELECT state_name FROM task_run WHERE name = 'promotion gate'") == [
        ("Completed",)
    ]

    assert project.run().json["calls"] == {"sent": 0, "cached": 2 * cases}
    direct = project.run("--fresh")
    pandas.testing.assert_frame_equal(results(flow), results(direct))
    assert flow.json["comparisons"] == direct.json["comparisons"]


def test_a_template_runs_on_two_servers_side_by_side_and_on_a_function(project, servers):
    write_grid(project, servers, 5)
    project.write("checks.py", "open('loads', 'a').write('x')\ndef fine(answer, case): return True")
    project.configure(Contract={"Checks": ["checks.py:fine"]})
    hold_until_all_are_asked(servers)
    flow = project.shell("run", "--json", "--verbose")
    assert (flow.code, flow.passed["shots+app"]) == (0, 5), flow.err
    assert project.read("loads") == "x"
    states = recorded(project, "SELECT state_name FROM task_run WHERE task_key LIKE 'invoke%'")
    assert states == [("Completed",)] * 15
    assert_secrets_stayed_with_their_servers(project, servers, flow)

    def take_bodies():
        return [sorted(server.take(), key=str) for server in servers.values()]

    sent = take_bodies()
    assert sent[1][0]["messages"][0]["content"] == "Triage for {{ ops }}. skill=0.9"
    direct = project.run("--fresh")
    assert take_bodies() == sent
    pandas.testing.assert_frame_equal(results(flow), results(direct))


def test_one_servers_outage_leaves_the_others_answers_stored(project, servers):
    write_grid(project, servers, 3)
    project.configure(Llm={"OutageSeconds": 1})
    servers["one"].script = lambda _: error(503, f"No backend for {' '.join(SECRETS['one'])}")
    done = project.shell("run", "--json", "--verbose")
    assert (done.code, done.json["winner"]) == (3, None), done.err
    assert_secrets_stayed_with_their_servers(project, servers, done)
    servers["one"].script = None
    assert project.run().json["calls"] == {"sent": 3, "cached": 6}


def test_the_embedded_server_needs_a_password_and_ctrl_c_ends_it_keeping_the_answers(
    project, server, servers
):
    write_grid(project, servers, 20)
    project.configure(Llm={"MaxConcurrency": 4})
    server.set(latency_ms=500, slots=1)
    servers["two"].script = lambda _: HANG
    with project.start("run") as process:
        until(lambda: server.counts["answered"] >= 3 and servers["two"].bodies)
        children = psutil.Process(process.pid).children()
        (port,) = (c.laddr.port for p in children for c in p.net_connections() if not c.raddr)
        reply = httpx.post(f"http://127.0.0.1:{port}/api/flow_runs/filter", trust_env=False)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert reply.status_code == 401
    assert (process.returncode, "Traceback" in err) == (130, False)
    assert err.endswith("The answers so far are kept.\n")
    assert processes_in(project.root) == []
    server.set(latency_ms=0)
    servers["two"].script = None
    server.take()
    done = project.run()
    assert done.passed["shots+one"] == done.passed["shots+two"]
    assert len(server.bodies) <= 18


def test_a_prefect_server_that_is_not_there_is_named(project):
    project.workload()
    address = f"http://127.0.0.1:{free_port()}/api"
    done = project.shell("run", PREFECT_API_URL=address)
    assert (done.code, address in done.err, "--direct" in done.err) == (2, True, True)


def test_a_local_dask_cluster_gives_the_same_results(project, server, servers):
    write_grid(project, servers, 150)
    project.configure(Llm={"MaxConcurrency": 6})
    server.set(fail=0.1, latency_ms=20)
    done = project.shell("run", "--json", "--dask", "local")
    assert (done.code, done.passed["shots+app"]) == (0, 150), done.err
    assert_secrets_stayed_with_their_servers(project, servers, done)
    assert all("calls answered" in line for line in done.err.splitlines()[1:])
    assert 1 < server.counts["peak_in_flight"] <= 6
    assert project.run().json["calls"] == {"sent": 0, "cached": 450}
    assert processes_in(project.root) == []
    server.set(fail=0, latency_ms=0)
    pandas.testing.assert_frame_equal(results(done), results(project.run("--fresh")))


def test_distant_workers_use_their_own_secrets_and_a_killed_ones_batch_is_sent_again(
    project, server, servers, tmp_path
):
    write_grid(project, servers, 100)
    hold_until_all_are_asked(servers)
    server.set(latency_ms=300, slots=4)
    own = {
        "PROMPTAB_Llm__ApiKey": "sk-workers-llm",
        "PROMPTAB_Llm__Headers": '{"X-Team": "workers-llm-header"}',
        "PROMPTAB_Models__two__ApiKey": "sk-workers-two",
        "PROMPTAB_Models__other__Headers": '{"X-Team": "workers-other-header"}',
    }
    address = f"tcp://127.0.0.1:{free_port()}"
    alone = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *alone]
            process = stack.enter_context(
                subprocess.Popen(
                    command, cwd=tmp_path, env=os.environ | own, stderr=subprocess.DEVNULL
                )
            )
            stack.callback(process.kill)
            return process

        dask("scheduler", "--host", address)
        doomed = dask(*worker)
        command = [sys.executable, "-c", AS_IF_DISTANT, "run", "--dask", address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = stack.enter_context(
            subprocess.Popen(command, cwd=project.root, text=True, **pipes)
        )
        stack.callback(process.kill)
        until(lambda: server.counts["answered"] >= 5 or process.poll())
        doomed.kill()
        server.set(latency_ms=0)
        dask(*worker)
        _, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert server.counts["requests"] > 100
    candidates = ["sk-workers-llm", "workers-llm-header", "sk-workers-two", "workers-other-header"]
    candidates += [*SECRETS["one"], *SECRETS["two"]]
    assert secrets_seen(server, candidates) == ["sk-workers-llm", "workers-llm-header"]
    assert secrets_seen(servers["two"], candidates) == ["sk-workers-two"]
    done = project.run()
    assert (done.passed["shots+one"], done.json["calls"]["sent"]) == (done.passed["shots+two"], 0)
