"""`run --watch`, as a process beside an editor."""

import asyncio
import json
import signal
import threading
from contextlib import contextmanager

import pytest

import promptab
from tests.support import known


@pytest.fixture(autouse=True)
def answered(project, server):
    known.Known(server)
    known.set_up(project)
    project.write("prompts/v1.txt", "miss=50-52")


@contextmanager
def watching(project, *flags):
    with project.start("run", "--watch", *flags) as process:
        deadline = threading.Timer(120, process.kill)
        deadline.start()
        try:
            yield process
            process.send_signal(signal.SIGINT)
            rest = process.stderr.read()
            assert (process.wait(), "Traceback" in rest) == (130, False)
        finally:
            deadline.cancel()
            process.kill()


def until(stream, words):
    """Return what is printed up to a line with these words."""
    text = ""
    for line in stream:
        text += line
        if words in line:
            return text
    raise AssertionError(text)


def asked(bodies):
    return [int(body["messages"][1]["content"].split()[1]) for body in bodies]


def test_each_save_says_what_broke_and_asks_the_likely_cases_first(project, server):
    project.configure(Llm={"MaxConcurrency": 1})
    with watching(project) as process:
        until(process.stdout, "Gate passed")
        server.take()
        project.write("prompts/.v1.txt.swp", "An editor's own.")
        project.write("v1.tmp", "miss=51-52 miss=30-31").replace(project.root / "prompts/v1.txt")
        said = until(process.stdout, "Gate passed")
        lines = [line.split()[:4] for line in said.splitlines()]
        assert ["fixed", "v1", "T50"] in lines
        assert ["still", "fails", "v1", "T51"] in lines
        assert ["broke", "v1", "T30", "category:"] in lines
        assert asked(server.take())[:2] == [50, 51]

        project.write("prompts/v1.txt", "Good.")
        until(process.stdout, "Gate passed")
        assert asked(server.take())[:3] == [30, 50, 51]
    last, *earlier = promptab.load_runs(project.root)
    assert (len(earlier), last.summary.edits[0].fixed_cases) == (2, ["T30", "T51"])


def test_a_newer_save_cancels_what_is_unsent_and_keeps_what_is_in_flight(project, server):
    project.configure(Llm={"MaxConcurrency": 1})
    answer, is_held, release = server.script, threading.Event(), threading.Event()

    async def hold(body):
        if len(server.bodies) == 3:
            is_held.set()
            await asyncio.to_thread(release.wait, 120)
        return answer(body)

    server.script = hold
    with watching(project) as process:
        # A result is shown while the run is still under way.
        until(process.stdout, "T0")
        assert is_held.wait(120)
        project.write("prompts/v1.txt", "Good.")
        until(process.stderr, "A newer save stopped")
        release.set()
        until(process.stdout, "Gate passed")
    assert (len(server.take()), len(promptab.load_runs(project.root))) == (3 + 60, 1)
    project.write("prompts/v1.txt", "miss=50-52")
    assert project.run().json["calls"]["cached"] == 3


def test_every_input_is_watched_and_a_bad_save_ends_nothing(project):
    cases = known.numbered(range(4))
    cases[0]["UserMessage"] = {"File": "first.txt"}
    project.write("first.txt", "Ticket 0")
    project.write("cases.json", cases)
    project.write("helper.py", "OK = True")
    project.write("check.py", "from helper import OK\ndef fine(answer, case):\n    return OK")
    project.configure(Contract={"Checks": ["check.py:fine"]})
    settings = project.read("appsettings.json")
    with watching(project, "--json", "--fresh", "--limit", "3") as process:

        def passed():
            summary = json.loads(process.stdout.readline())
            assert summary["trial"]
            return [variant["passed"] for variant in summary["variants"]], summary["calls"]["sent"]

        assert passed() == ([3], 3)
        project.write("first.txt", "Ticket 50")
        assert passed() == ([2], 1)
        project.write("prompts/v2.txt", "Good.")
        assert passed() == ([3, 2], 3)
        for name, bad, good in [
            ("prompts/v2.txt", "{{ unknown }}", "Good."),
            ("cases.json", "[{", cases),
            ("appsettings.json", "{", settings),
        ]:
            project.write(name, bad)
            assert name in until(process.stderr, "promptab: ").splitlines()[-1]
            project.write(name, good)
            assert passed() == ([3, 2], 0)
        project.write("helper.py", "OK = False")
        assert passed() == ([0, 0], 0)
    assert len(promptab.load_runs(project.root)) == 7


def test_failed_cases_stay_in_view_once_fixed_under_a_race_too(project):
    assert "no scored run" in project.cli("run", "--watch", "--failed").err
    project.run()
    with watching(project, "--failed", "--race") as process:
        until(process.stdout, "Trial failed on 2 of 60")
        for text in ("Good.", "Good again."):
            project.write("prompts/v1.txt", text)
            until(process.stdout, "Trial passed on 2 of 60")
