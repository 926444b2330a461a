"""No single case sinks a run: the rest are answered, and that case is named."""

import asyncio
import os
import random
import re

import pandas
import pytest

from tests.support.server import DROP, HANG, completion, error

pytestmark = pytest.mark.usefixtures("short_waits")

POISONS = {
    "503 with a wait": error(503, "Try later", {"retry-after-ms": "5"}),
    "503 with a wait of a day": error(503, "Try later", {"retry-after": "86400"}),
    "500": error(500, "Internal error"),
    "400": error(400, "Bad request"),
    "403": (403, b"<html>Blocked by the firewall</html>", {}),
    "dropped": DROP,
    "no reply": HANG,
}


def number_of(body):
    """The number of the request's case, or -1 for a control call."""
    found = re.search(r"Ticket (\d+):", body["messages"][-1]["content"])
    return int(found[1]) if found else -1


def ids(numbers):
    return sorted(f"T-{number:06}" for number in numbers)


def named(done):
    return sorted(set(re.findall(r"T-\d{6}", done.json["failure"])))


def unscored(done):
    results = pandas.read_parquet(done.json["results_path"])
    return sorted(set(results[results.passed.isna()].case_id))


@pytest.mark.parametrize("place", [0, 7, 19])
@pytest.mark.parametrize("poison", POISONS)
def test_one_case_that_always_fails_is_named(project, server, poison, place):
    expected = project.workload(20)
    timeout = 0.3 if POISONS[poison] is HANG else 30
    project.configure(Llm={"OutageSeconds": 0.05, "TimeoutSeconds": timeout})
    server.reply_to(f"Ticket {place}:", POISONS[poison])
    done = project.run()
    assert done.code == 3
    assert named(done) == unscored(done) == done.json["unanswered_cases"] == ids([place])
    server.script = None
    again = project.run()
    assert (again.passed, again.json["calls"]["sent"]) == (expected, 2)


@pytest.mark.parametrize("poison", ["500", "403"])
def test_a_block_of_failing_cases_is_no_outage_on_any_rerun(project, server, poison):
    project.workload(100, skills=[0.9])
    project.configure(Llm={"OutageSeconds": 0.05})
    server.script = lambda body: POISONS[poison] if 10 <= number_of(body) < 40 else None
    for _ in range(2):
        done = project.run()
        assert unscored(done) == done.json["unanswered_cases"] == ids(range(10, 40))


@pytest.mark.parametrize(
    ("place", "reply"),
    [
        (5, error(404, "No endpoints found that support this input")),
        (5, error(429, "Slow down", {"retry-after": "300"})),
        (5, POISONS["400"]),
        (0, error(400, "Rejected by policy. Input: my credit balance is too low")),
        (0, error(400, 'Rejected by a guardrail: "what temperature is the server room"')),
        (0, error(400, "Rejected by policy. Input: Failed to parse input at pos 3")),
    ],
)
def test_an_error_that_one_case_alone_gets_names_it_on_every_run(project, server, place, reply):
    project.workload(10, skills=[1])
    server.reply_to(f"Ticket {place}:", reply)
    for _ in range(2):
        done = project.run()
        assert done.code == 3
        assert named(done) == unscored(done) == ids([place])
        assert "Llm" not in done.err


def test_refused_cases_at_the_head_of_the_set_hold_up_no_others(project, server):
    project.workload(60, skills=[1])
    server.script = lambda body: POISONS["403"] if number_of(body) < 15 else None
    done = project.run()
    assert done.code == 3
    assert named(done) == unscored(done) == ids(range(15))


def test_three_cases_that_always_hang_are_named_on_every_run(project, server):
    project.workload(20, skills=[1])
    project.configure(Llm={"Provider": "vllm", "TimeoutSeconds": 0.1, "OutageSeconds": 0.05})
    server.script = lambda body: HANG if number_of(body) in (5, 10, 15) else None
    for _ in range(2):
        done = project.run()
        assert named(done) == unscored(done) == ids([5, 10, 15])
        assert "ExcludeCases" in done.err


def test_a_refusal_that_sounds_like_a_setting_is_one_cases_once_others_work(project, server):
    project.workload(10)
    server.reply_to("Ticket 7:", error(400, "max_tokens is too large for this input"))
    assert named(project.run()) == ids([7])


@pytest.mark.parametrize("place", [0, 7, 19])
@pytest.mark.parametrize("provider", ["vllm", "compatible"])
def test_those_that_wait_behind_a_slow_case_are_not_blamed(project, server, provider, place):
    project.workload(20)
    project.configure(Llm={"Provider": provider, "TimeoutSeconds": 0.25, "OutageSeconds": 0.1})
    slot = asyncio.Lock()

    async def one_slot_that_never_cancels(body):
        async with slot:
            await asyncio.sleep(0.75 if number_of(body) == place else 0)
        return "{}"

    server.script = one_slot_that_never_cancels
    done = project.run()
    assert named(done) == unscored(done) == ids([place])
    assert "Raise TimeoutSeconds" in done.err


@pytest.mark.parametrize("place", [0, 9])
@pytest.mark.parametrize("finish", ["stop", "length"])
def test_an_empty_reply_to_one_case_is_a_wrong_answer(project, server, finish, place):
    project.workload(10, skills=[1])
    project.configure(Llm={"MaxTokens": 20})
    server.reply_to(f"Ticket {place}:", completion("", finish))
    assert project.run().passed == {"triage_v1": 9}
    assert project.run().json["calls"]["sent"] == 0


@pytest.mark.parametrize(("empty", "cached"), [(3, 0), (3, 10), (40, 10)])
def test_empty_replies_are_answers_if_a_control_call_gets_text(project, server, empty, cached):
    project.workload(10 + empty, skills=[1])
    project.configure(Llm={"MaxConcurrency": 1})
    if cached:
        project.configure(Experiment={"ExcludeCases": ids(range(10, 10 + empty))})
        project.run()
        project.configure(Experiment={"ExcludeCases": []})
    server.script = lambda body: completion("") if number_of(body) >= 10 else None
    done = project.run()
    assert done.passed == {"triage_v1": 10}
    assert done.json["calls"] == {"sent": 10 + empty - cached, "cached": cached}
    controls = len(server.take()) - 10 - 2 * empty
    assert controls == (1 if empty == 3 else 3)


def test_a_filtered_verdict_names_its_case_and_the_rest_are_judged(project, server):
    project.workload(10, skills=[1])
    project.write("r.yaml", "name: r\ncriteria: [{name: calm, check: judge, question: Is it calm}]")
    project.configure(Contract={"Rubrics": ["r.yaml"]}, Judge={"BaseUrl": server.url})

    def judge(body):
        if "You grade" not in body["messages"][0]["content"]:
            return None
        is_filtered = number_of(body) == 2
        return completion("", "content_filter") if is_filtered else '{"verdict": "yes"}'

    server.script = judge
    done = project.run()
    assert named(done) == unscored(done) == done.json["unanswered_cases"] == ids([2])
    assert "The judge" in done.err


def test_a_race_goes_on_past_a_failing_case(project, server):
    project.workload(60, skills=[0.9, 0.88])
    server.reply_to("Ticket 5:", POISONS["400"])
    assert unscored(project.run("--race")) == ids([5])


def test_the_flow_answers_the_rest_too(project, server):
    project.workload(12)
    project.configure(Llm={"OutageSeconds": 0.2})
    poisons = {0: POISONS["403"], 5: POISONS["503 with a wait"]}
    server.script = lambda body: poisons.get(number_of(body))
    done = project.shell("run", "--json")
    assert done.code == 3
    assert named(done) == unscored(done) == ids(poisons)


def swap_at(server, call, between=None):
    """From that call on, other weights answer, and get every case wrong."""

    def script(_):
        if len(server.bodies) <= call:
            return None
        server.set(size=2, forgets=1)
        return between if len(server.bodies) <= call + 3 else None

    server.script = script


@pytest.mark.parametrize("between", [None, error(503, "unavailable")], ids=["silent", "503"])
@pytest.mark.parametrize("call", [30, 199])
def test_weights_that_change_during_a_run_leave_no_answer_behind(project, server, call, between):
    expected = project.workload(200, skills=[0.9])
    swap_at(server, call, between)
    done = project.run()
    assert (done.code, done.out) == (2, "")
    assert "other weights" in done.err
    server.script = None
    assert project.run().passed == {"triage_v1": 0}
    server.set(size=1, forgets=0)
    assert project.run().passed == expected


def test_answers_that_a_dying_server_could_not_vouch_for_are_dropped_after_a_swap(project, server):
    expected = project.workload(6, skills=[0.9])
    project.configure(Llm={"OutageSeconds": 0.05})

    def swap_and_hide(_):
        server.set(size=2, forgets=1)
        server.pages["/v1/models"] = lambda: error(500, "Down")

    server.script = swap_and_hide
    assert project.run().code == 3
    assert project.run("--offline").code == 3
    server.script, server.pages = None, {}
    assert project.run().passed == {"triage_v1": 0}
    server.set(size=1, forgets=0)
    assert project.run().passed == expected


@pytest.mark.parametrize(
    "reply",
    [error(404, "Not found"), error(401, "No key"), (200, {"data": [{"id": "standin"}]}, {})],
)
def test_a_lookup_that_fails_during_a_run_is_no_change_of_weights(project, server, reply):
    expected = project.workload(4, skills=[0.9])
    project.configure(Llm={"OutageSeconds": 0.05})
    server.script = lambda _: server.pages.update({"/v1/models": lambda: reply})
    done = project.run()
    assert done.code == 3 and "other weights" not in done.err
    server.script, server.pages = None, {}
    again = project.run()
    assert (again.passed, again.json["calls"]["sent"]) == (expected, 0)


def test_a_lookup_that_fails_once_is_tried_again(project, server):
    expected = project.workload(4, skills=[0.9])

    def fail_once():
        server.script, server.pages = None, {}
        return error(404, "Not found")

    server.script = lambda _: server.pages.update({"/v1/models": fail_once})
    assert project.run().passed == expected


class Storm:
    """Poison cases, slow cases, an outage and a swap of weights, each there or not by chance."""

    def __init__(self, server, seed, cases):
        dice = random.Random(seed)
        self.server = server
        quick = [poison for poison in POISONS.values() if poison is not HANG]
        chosen = dice.sample(range(cases), dice.choice([0, 0, 1, 2, 5]))
        self.poisons = {number: dice.choice(quick) for number in chosen}
        self.slow = set(dice.sample(range(cases), dice.choice([0, 0, 0, 1]))) - set(chosen)
        start = dice.randrange(2 * cases)
        self.outage = range(start, start + dice.choice([0, 3, 8, 10**6]))
        self.swap = dice.randrange(2 * cases) if dice.random() < 0.3 else None
        self.fault = dice.choice([error(503, "unavailable"), DROP])

    def __call__(self, body):
        call, number = len(self.server.bodies) - 1, number_of(body)
        if call == self.swap:
            self.server.set(size=2, forgets=1)
        if call in self.outage:
            return self.fault
        return HANG if number in self.slow else self.poisons.get(number)

    @property
    def has_swapped(self):
        return self.server.flags.size == 2


@pytest.mark.parametrize("seed", range(int(os.environ.get("STORM_SEEDS", 25))))
def test_whatever_the_faults_a_run_is_exact_or_names_what_is_missing(project, server, seed):
    expected = project.workload(40, seed=seed)
    project.configure(Llm={"OutageSeconds": 0.25, "TimeoutSeconds": 0.25})
    server.script = storm = Storm(server, seed, 40)
    done, bad = project.run(), ids({*storm.poisons, *storm.slow})

    is_down = len(storm.outage) > 100 and len(server.bodies) > storm.outage.start
    if done.code == 2:
        assert storm.has_swapped and "other weights" in done.err
    elif done.code == 3:
        assert done.json["variants"] == []
        assert set(bad) <= set(unscored(done)) == set(done.json["unanswered_cases"])
        assert is_down or named(done) == unscored(done) == bad
    else:
        assert (done.passed, bad) == (expected, [])

    server.script = None
    project.configure(Llm={"TimeoutSeconds": 30})
    if storm.has_swapped:
        assert set(project.run().passed.values()) == {0}
        server.set(size=1, forgets=0)
    assert project.run().passed == expected
