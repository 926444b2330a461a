"""The flow on an embedded Prefect server, and on Dask."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import httpx
import pandas
import psutil
import pytest

from tests.support.serving import HOME, free_port, processes_in, until

VARYING = ["run_id", "latency_ms", "cached", "queued"]


def results(done):
    return pandas.read_parquet(done.json["results_path"]).drop(columns=VARYING)


def recorded(project, query):
    with closing(sqlite3.connect(project.root / HOME / "prefect.db")) as db:
        return db.execute(query).fetchall()


@pytest.mark.parametrize(("cases", "invocations"), [(5, 10), (1000, 8)])
def test_the_flow_and_direct_give_the_same_exact_results(project, server, cases, invocations):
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


def test_the_embedded_server_needs_a_password_and_ctrl_c_ends_it_keeping_the_answers(
    project, server
):
    expected = project.workload(20)
    server.set(latency_ms=500, slots=1)
    with project.start("run") as process:
        until(lambda: server.counts["answered"] >= 3)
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
    done = project.run()
    assert (done.passed, done.json["calls"]["cached"] >= 2) == (expected, True)


def test_a_prefect_server_that_is_not_there_is_named(project):
    project.workload()
    address = f"http://127.0.0.1:{free_port()}/api"
    done = project.shell("run", PREFECT_API_URL=address)
    assert (done.code, address in done.err, "--direct" in done.err) == (2, True, True)


def test_a_local_dask_cluster_gives_the_same_results(project, server):
    expected = project.workload(150)
    project.configure(Llm={"MaxConcurrency": 6})
    server.set(fail=0.1, latency_ms=20)
    done = project.shell("run", "--json", "--dask", "local")
    assert (done.code, done.passed) == (0, expected), done.err
    assert all("calls answered" in line for line in done.err.splitlines()[1:])
    assert 1 < server.counts["peak_in_flight"] <= 6
    assert project.run().json["calls"] == {"sent": 0, "cached": 300}
    assert processes_in(project.root) == []


def test_a_killed_dask_workers_batch_is_sent_again(project, server, tmp_path):
    expected = project.workload(100)
    server.set(latency_ms=300)
    address = f"tcp://127.0.0.1:{free_port()}"
    alone = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *alone]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        dask("scheduler", "--host", address)
        doomed = dask(*worker)
        with project.start("run", "--json", "--dask", address) as process:
            until(lambda: server.counts["answered"] >= 5 or process.poll())
            doomed.kill()
            server.set(latency_ms=0)
            dask(*worker)
            _, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert server.counts["requests"] > 200
    done = project.run()
    assert (done.passed, done.json["calls"]["sent"]) == (expected, 0)
