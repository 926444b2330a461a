"""The middle stages: every variant is asked about every case, and the answers are scored."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from promptab.errors import InputError, Unanswered
from promptab.inputs.contract.contract import Contract
from promptab.inputs.experiment import Experiment, Trigger
from promptab.inputs.settings.schema import Llm
from promptab.model.backend import Backend
from promptab.model.cache import CACHE_FILE, Cache
from promptab.model.gaps import CaseError
from promptab.model.meter import Meter, Progress
from promptab.model.mock import Mock
from promptab.model.providers import provider_named
from promptab.model.retries import retry_until_outage
from promptab.model.session import Session
from promptab.records.answer import Answer
from promptab.records.call import Call, grouped
from promptab.records.request import Request, Target
from promptab.scoring.judge import VERDICT, lacks_verdict
from promptab.scoring.scorer import Question, Reading, Scorer
from promptab.store.records import state_folder

Invoke = Callable[[Sequence[Call]], object]


@dataclass(frozen=True)
class Options:
    trigger: Trigger = "manual"
    fresh: bool = False
    offline: bool = False
    race: bool = False
    # Stands in for the model that the settings name.
    backend: Backend | None = None
    progress: Progress = field(default_factory=Progress)
    # Stands in for the project's cache.
    open_cache: Callable[[], Cache] | None = None

    def __post_init__(self) -> None:
        if self.fresh and self.offline:
            raise InputError("--fresh asks the model again and --offline never asks. Choose one.")


class Evaluation:
    """One run in progress. Leaving it cancels what is in flight."""

    def __init__(self, experiment: Experiment, options: Options) -> None:
        self.experiment = experiment
        self.options = options
        self.started_at = datetime.now(UTC)
        self.began = time.monotonic()
        self.calls: list[Call] = []
        self.targets: dict[str, Target] = {}
        self.judge_target: Target | None = None
        self.failure: Unanswered | None = None
        self._cleanup = ExitStack()
        self._scorer = Scorer(experiment.contract)
        self._paid: set[bytes] = set()
        self._judge_requests: list[Request] = []
        settings = experiment.project.settings
        self._meter = Meter(settings.budget)
        self.model = self._open("Llm", settings.llm, experiment.contract, options.backend)
        self.model.progress = options.progress
        self.judge = self._open("Judge", settings.judge, VERDICT) if settings.judge else None
        if self.judge:
            self.judge.vet = lacks_verdict

    @property
    def remarks(self) -> list[str]:
        return [*self.model.remarks, *(self.judge.remarks if self.judge else [])]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def collect(self, invoke: Invoke) -> None:
        """Get the answers. `invoke` is handed calls to one model, and sees them answered."""
        try:
            self._plan()
            if self.options.race:
                self._race(invoke)
            self._invoke_by_model(invoke, self.calls)
        except Unanswered as failure:
            self.failure = failure

    def ask(self, calls: Sequence[Call]) -> None:
        """One round of asking for what is still missing."""
        self.model.ask([call.request for call in calls])

    def ask_until_outage(self, calls: Sequence[Call]) -> None:
        retry_until_outage(lambda: self.ask(calls))

    def score(self) -> None:
        """Score what was answered. If anything was not, `failure` then says why."""
        try:
            self._score(self.calls)
            self.model.gaps.require_none((call.request for call in self.calls), is_final=True)
            if self.judge:
                self.judge.gaps.require_none(self._judge_requests, is_final=True)
        except Unanswered as failure:
            self.failure = self.failure or failure

    def _open(
        self, section: str, llm: Llm, contract: Contract, backend: Backend | None = None
    ) -> Session:
        project, options = self.experiment.project, self.options
        open_cache = options.open_cache or (lambda: Cache(state_folder(project) / CACHE_FILE))
        if backend is None and project.is_mock:
            backend = Mock(contract)
        elif backend is None:
            from promptab.model.server import Server

            backend = Server(llm, section)
        subject = "The judge" if section == "Judge" else "The model"
        session = Session(
            backend, llm, open_cache(), self._meter, subject, options.fresh, options.offline
        )
        self._cleanup.callback(session.close)
        return session

    def _plan(self) -> None:
        experiment, llm = self.experiment, self.model.llm
        variants, cases = experiment.lineup.variants, experiment.dataset.cases
        for variant in variants:
            sampling = variant.sampling(llm.sampling)
            self.targets[variant.id] = self.model.target(sampling, experiment.contract.schema)
        for case in cases:
            turns = case.turns
            for variant in variants:
                messages = [{"role": "system", "content": variant.system_message(case)}, *turns]
                for repeat in range(experiment.repeats):
                    request = self.targets[variant.id].request(messages, case.id, repeat)
                    self.calls.append(Call(variant, case, repeat, request))
        self.model.expect(call.request for call in self.calls)
        self._count_calls()

    def _count_calls(self) -> None:
        self.options.progress.total = len({call.request.key for call in self.calls})

    def _invoke_by_model(self, invoke: Invoke, calls: Sequence[Call]) -> None:
        """A local server evicts one model to load the next, so each gets its calls together."""
        providers = (provider_named(target.model.provider) for target in self.targets.values())
        if not all(provider.keeps_many_prefixes for provider in providers):
            calls = sorted(calls, key=_variant_of)
        unasked = (call for call in calls if call.answer is None)
        # Offline, a miss for one model must not hide what is stored for the next.
        by_model = grouped(unasked, lambda c: "" if self.options.offline else _model_of(c))
        for together in by_model.values():
            with suppress(CaseError):
                invoke(together)
            self.model.confirm()

    def _race(self, invoke: Invoke) -> None:
        from promptab.decision.racing import CASES_PER_LOOK, Race

        lineup = self.experiment.lineup
        by_case = grouped(self.calls, lambda call: call.case.id)
        order = sorted(by_case)
        random.Random(self.experiment.project.settings.experiment.race_seed).shuffle(order)
        racers = [variant.id for variant in lineup.variants if variant.role == "variant"]
        race = Race(racers, len(order), protected=lineup.protected)
        for start in range(0, len(order), CASES_PER_LOOK):
            if not race.is_open:
                break
            some = (c for case in order[start : start + CASES_PER_LOOK] for c in by_case[case])
            calls = [call for call in some if call.variant.id in race.running]
            self._invoke_by_model(invoke, calls)
            self._score(calls)
            unscored = {call.case.id for call in calls if not call.score}
            by_variant = grouped((c for c in calls if c.case.id not in unscored), _variant_of)
            running = len(race.running)
            race.look({variant: _shares(by_variant[variant]) for variant in race.running})
            if len(race.running) < running:
                dropped = set(racers).difference(race.running)
                self.calls = [c for c in self.calls if c.score or c.variant.id not in dropped]
                self._count_calls()

    def _score(self, calls: Sequence[Call]) -> None:
        answers, sent = self.model.answers, self.model.sent
        answered = [(c, a) for c in calls if not c.score and (a := answers.get(c.request.key))]
        for call, answer in answered:
            key = call.request.key
            # Of several calls that make one request, only the first paid for it.
            call.answer, call.is_cached = answer, key not in sent or key in self._paid
            self._paid.add(key)
        if not self.judge:
            for call, answer in answered:
                call.score = self._scorer.score(self._scorer.read(answer, call.case), {})
        elif not self.failure:
            self._score_with_judge(self.judge, answered)

    def _score_with_judge(self, judge: Session, answered: Sequence[tuple[Call, Answer]]) -> None:
        readings = [self._scorer.read(answer, call.case) for call, answer in answered]
        asked = [self._questions(judge, reading) for reading in readings]
        requests = [request for each in asked for request in each.values()]
        self._judge_requests += requests
        judge.expect(requests)
        with suppress(CaseError):
            retry_until_outage(lambda: judge.ask(requests))
        judge.confirm()
        for (call, _), reading, each in zip(answered, readings, asked, strict=True):
            replies = {q: reply for q, r in each.items() if (reply := judge.answers.get(r.key))}
            if len(replies) == len(each):
                call.judge_cost = judge.cost_of(each.values())
                call.score = self._scorer.score(reading, replies)

    def _questions(self, judge: Session, reading: Reading) -> dict[Question, Request]:
        requests = {}
        for question in self._scorer.questions(reading):
            self.judge_target = self.judge_target or judge.target(judge.llm, VERDICT.schema)
            requests[question] = self.judge_target.request(question.messages, reading.case.id)
        return requests


def _variant_of(call: Call) -> str:
    return call.variant.id


def _model_of(call: Call) -> str:
    return call.request.target.model.name


def _shares(calls: Sequence[Call]) -> list[float]:
    cases = grouped(calls, lambda call: call.case.id).values()
    return [sum(bool(c.score and c.score.passed) for c in each) / len(each) for each in cases]
