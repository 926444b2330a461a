"""Finding a server's width. The pacer runs in virtual time, so the machine's load is no matter."""

import heapq
import random
from collections import deque
from statistics import fmean

import pandas
import pytest

from promptab.inputs.project import open_project
from promptab.model.backend import Backend
from promptab.model.pacer import Pacer
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from promptab.records.answer import Answer
from promptab.records.request import ServedModel

SEEDS = range(10)


def steady(dice):
    return dice.uniform(0.99, 1.01)


def slow_tail(dice):
    return 10 if dice.random() < 0.1 else 1


def noisy(dice):
    return dice.lognormvariate(0, 0.5)


class Simulation:
    """A server with so many slots and a queue, which finishes even a call that timed out."""

    def __init__(self, slots, seconds=steady, seed=0, ceiling=256, timeout=100):
        self.pacer = Pacer(1, ceiling, timeout)
        self.seconds, self.timeout = seconds, timeout
        self.now = self.work = 0
        self.timeouts = self.peak = 0
        self.filled_at = None
        # The waits of the calls that the pacer took for unqueued.
        self.hidden_waits = []
        self._free_at = [0] * slots
        self._dice = random.Random(seed)
        self._replies = []

    def run(self, calls):
        while calls or self._replies:
            while calls and self.pacer.has_room:
                calls -= 1
                self._send()
            self.now, _, ticket, latency = heapq.heappop(self._replies)
            if latency > self.timeout:
                self.timeouts += 1
                calls += 1
                self.pacer.back_off(ticket)
            self.pacer.finish(ticket, None if latency > self.timeout else latency)
        return self

    @property
    def times_the_limit(self):
        return self.now / (self.work / len(self._free_at))

    def _send(self):
        ticket, seconds = self.pacer.start(), self.seconds(self._dice)
        wait = max(0, self._free_at[0] - self.now)
        heapq.heapreplace(self._free_at, self.now + wait + seconds)
        self.work += seconds
        ends_at = self.now + min(wait + seconds, self.timeout)
        heapq.heappush(self._replies, (ends_at, self.work, ticket, wait + seconds))
        if not ticket.is_queued:
            self.hidden_waits.append(wait)
        self.peak = max(self.peak, self.pacer.in_flight)
        if self.filled_at is None and self.peak >= len(self._free_at):
            self.filled_at = self.now


def test_64_slots_are_filled_within_four_rounds():
    simulation = Simulation(64).run(2000)
    assert simulation.filled_at < 4.1
    assert simulation.times_the_limit < 1.2


@pytest.mark.parametrize("slots", [1, 2, 8, 24, 48, 200])
def test_any_number_of_slots_is_kept_full_with_little_hidden_queueing(slots):
    simulation = Simulation(slots).run(100 * slots)
    assert simulation.times_the_limit < 1.1
    assert fmean(simulation.hidden_waits) < 0.2


@pytest.mark.parametrize("seconds", [slow_tail, noisy])
def test_uneven_latency_does_not_keep_a_wide_server_idle(seconds):
    runs = [Simulation(64, seconds, seed).run(2000) for seed in SEEDS]
    assert fmean(run.times_the_limit for run in runs) < 1.6


@pytest.mark.parametrize("seconds", [slow_tail, noisy])
def test_uneven_latency_is_not_taken_for_free_slots(seconds):
    runs = [Simulation(1, seconds, seed).run(300) for seed in SEEDS]
    assert fmean(wait for run in runs for wait in run.hidden_waits) < 0.25
    assert sum(run.timeouts for run in runs) == 0


@pytest.mark.parametrize("typical", [5, 20, 45, 75])
def test_one_slow_slot_is_not_flooded_into_timeouts(typical):
    def seconds(dice):
        return typical * dice.uniform(0.7, 1.3)

    assert sum(Simulation(1, seconds, seed).run(100).timeouts for seed in SEEDS) == 0


def test_a_first_call_that_loads_the_model_is_not_taken_for_its_latency():
    loading = iter([60])
    simulation = Simulation(1, lambda dice: next(loading, 1)).run(100)
    assert simulation.peak <= 4
    assert simulation.pacer.slots == 1


def test_a_width_that_was_set_too_high_is_taken_back():
    simulation = Simulation(1).run(50)
    simulation.pacer.slots = 8
    assert simulation.run(400).pacer.slots == 1


def test_small_steps_after_a_refusal_do_not_creep_into_the_queue():
    simulation = Simulation(32)
    simulation.pacer.back_off(refused := simulation.pacer.start())
    simulation.pacer.finish(refused, None)
    assert simulation.run(6000).pacer.slots == pytest.approx(32, abs=2)


def test_under_a_rate_limit_few_requests_are_refused():
    """An instant server takes 50 calls, then refuses all in flight until the client pauses."""
    pacer, flying, refused = Pacer(1, 256, 100), deque(), 0
    for _ in range(20):
        for _ in range(50):
            while pacer.has_room:
                flying.append(pacer.start())
            pacer.finish(flying.popleft(), 0.002)
        while flying:
            refused += 1
            pacer.back_off(flying[0])
            pacer.finish(flying.popleft(), None)
    assert refused < 100


def test_calls_that_come_one_by_one_prove_no_slots():
    simulation = Simulation(1)
    for _ in range(200):
        simulation.run(1)
    assert simulation.pacer.slots == 1


@pytest.mark.parametrize(("refused", "slots"), [(1, 40), (11, 30), (60, 15)])
def test_the_more_of_a_burst_is_refused_the_narrower_the_next(refused, slots):
    pacer = Pacer(60, 256, 100)
    for ticket in [pacer.start() for _ in range(60)][:refused]:
        pacer.back_off(ticket)
    assert pacer.slots == slots


def test_max_concurrency_is_a_ceiling(project, server):
    assert Simulation(64, ceiling=10).run(500).peak == 10
    project.workload(20)
    project.configure(Llm={"Provider": "vllm", "MaxConcurrency": 3})
    server.set(latency_ms=5)
    project.run()
    assert server.counts["answered"] == 40
    assert server.counts["peak_in_flight"] <= 3


def test_a_server_that_names_its_slots_gets_no_more(project, server):
    project.workload(20)
    project.configure(Llm={"Provider": "llamacpp"})
    server.pages["/props"] = {"total_slots": 2}
    server.set(latency_ms=5)
    project.run()
    assert server.counts["answered"] == 40
    assert server.counts["peak_in_flight"] <= 2


def test_a_server_with_one_slot_gets_one_prompt_at_a_time(project, server):
    project.workload(3)
    project.configure(Llm={"Provider": "llamacpp"})
    server.pages["/props"] = {"total_slots": 1}
    project.run()
    versions = [body["messages"][0]["content"][:9] for body in server.take()]
    assert versions == ["Version 1"] * 3 + ["Version 2"] * 3


def test_time_spent_queueing_does_not_decide_a_tie(project):
    project.workload(12, skills=[1.0, 1.0])

    class Timed(Backend):
        """The second prompt is faster, but half of its calls stood in the queue."""

        endpoint = "timed"

        async def identify(self, model_id):
            return ServedModel("timed")

        async def answer(self, requests, deliver):
            for request in requests:
                is_second = "Version 2" in request.texts[0]
                is_queued = is_second and int(request.case_id[-1]) % 2 == 0
                latency = 900 if is_queued else 100 if is_second else 200
                deliver(request, Answer("{}", latency_ms=latency, queued=is_queued))

    experiment = load_experiment(open_project(project.root))
    with Runner(experiment, Options(backend=Timed())) as runner:
        first, second = run_direct(runner).ranking
    assert first.id == "triage_v2"
    assert first.average_latency_ms > second.average_latency_ms


def test_the_first_call_may_have_waited_for_the_model_to_load(project):
    project.workload(2, skills=[1.0])
    project.configure(Llm={"MaxConcurrency": 1})
    assert list(pandas.read_parquet(project.run().json["results_path"]).queued) == [True, False]
