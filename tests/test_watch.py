"""`run --watch`, as a process beside an editor."""

import asyncio
import json
import signal
import threading
import time
from contextlib import contextmanager

import pytest

import promptab
from promptab.pipeline.watch import MOST_STOPPED_PASSES
from tests.support import known
from tests.support.server import completion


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


@contextmanager
def holding(server, is_held):
    """Keep back the reply to some requests, until the yielded event is set."""
    answer, arrivals, release = server.script, threading.Semaphore(0), threading.Event()

    async def hold(body):
        if is_held(*(message["content"] for message in body["messages"])):
            arrivals.release()
            while not release.is_set():
                await asyncio.sleep(0.01)
        return answer(body)

    server.script = hold
    try:
        yield arrivals, release
    finally:
        release.set()


def test_a_newer_save_cancels_what_is_unsent_and_waits_for_nothing_in_flight(project, server):
    project.configure(Llm={"MaxConcurrency": 1})
    held = holding(server, lambda prompt, case: "miss" in prompt and case == "Ticket 2")
    with held as (arrivals, release), watching(project) as process:
        # A result is shown while the run is still under way.
        until(process.stdout, "T0")
        assert arrivals.acquire(timeout=120)
        project.write("prompts/v1.txt", "Good.")
        until(process.stdout, "Gate passed")
        assert len(server.take()) == 3 + 60

        # Back to the first text, whose call is still in flight, and is not sent again.
        project.write("prompts/v1.txt", "miss=50-52")
        until(process.stdout, "T51")
        release.set()
        until(process.stdout, "Gate passed")
        assert sorted(asked(server.take())) == [*range(3, 60)]
    assert len(promptab.load_runs(project.root)) == 2
    assert project.run().json["calls"]["sent"] == 0


def test_calls_that_hang_stop_neither_later_saves_nor_ctrl_c(project, server):
    project.configure(Llm={"MaxConcurrency": 1})
    held = holding(server, lambda prompt, _: "Good" not in prompt)
    with held as (arrivals, _), watching(project, "--limit", "2") as process:
        for number in range(MOST_STOPPED_PASSES + 2):
            assert arrivals.acquire(timeout=120)
            project.write("prompts/v1.txt", "Hang." + "!" * number)
        assert arrivals.acquire(timeout=120)
        project.write("prompts/v1.txt", "Good.")
        until(process.stdout, "Trial passed")


def test_a_slow_judge_holds_up_no_save_and_is_not_asked_twice(project, server):
    project.write("cases.json", known.numbered(range(1), Criteria="Is it polite?"))
    project.configure(Judge={"Provider": "compatible", "BaseUrl": project.url, "ModelId": "twin"})
    answer = server.script
    verdict = completion('{"reason": "Fine.", "verdict": "yes"}', model="twin")
    server.script = lambda body: verdict if body["model"] == "twin" else answer(body)
    held = holding(server, lambda *texts: "Is it polite?" in " ".join(texts))
    with held as (arrivals, release), watching(project, "--json") as process:
        assert arrivals.acquire(timeout=120)
        project.write("prompts/v1.txt", "Another text, with the same answer.")
        until(process.stderr, "Saved prompts/v1.txt")
        while sum(body["model"] == "big" for body in server.bodies) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        release.set()
        assert json.loads(process.stdout.readline())["winner"] == "v1"
    judged = [json.dumps(body) for body in server.take() if body["model"] == "twin"]
    assert len(judged) == len(set(judged))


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
