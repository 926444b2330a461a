"""The runner, which gets any plan's calls answered and scored."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from datetime import UTC, datetime
from typing import Self

from promptab.errors import Unanswered
from promptab.inputs.contract.contract import Contract
from promptab.inputs.experiment import Experiment, sampling_of
from promptab.inputs.settings.models import Model
from promptab.inputs.settings.schema import Llm
from promptab.model.backend import Stopped
from promptab.model.cache import CACHE_FILE, Cache
from promptab.model.gaps import CaseError
from promptab.model.meter import Meter, Progress
from promptab.model.providers import provider_named
from promptab.model.retries import retry_until_outage
from promptab.model.session import Session
from promptab.pipeline.backends import backend_for
from promptab.pipeline.evaluation import Options
from promptab.pipeline.judging import Embedder, Grader, Judge
from promptab.records.answer import Answer
from promptab.records.call import Call, Result, grouped
from promptab.records.request import Target
from promptab.records.variant import Variant
from promptab.scoring.embedding import EMBEDDING
from promptab.scoring.judge import JUDGE, VERDICT
from promptab.scoring.scorer import Reading, Scorer
from promptab.store.records import state_folder

# Is handed calls to one model, and returns when each has been answered or given up.
Invoke = Callable[[Sequence[Call]], object]
# Bounds the memory for parsed answers that wait for a judge.
CALLS_SCORED_TOGETHER = 5000


class Runner:
    """Holds a project's connections, cache and budget. Leaving it cancels what is in flight.

    It takes the plans of its own experiment, and of any other with the same project and contract.
    """

    def __init__(
        self, experiment: Experiment, options: Options, meter: Meter | None = None
    ) -> None:
        self.experiment = experiment
        self.options = options
        self.started_at = datetime.now(UTC)
        # The first reason for which calls went unanswered.
        self.failure: Unanswered | None = None
        self._began = time.monotonic()
        self._project = project = experiment.project
        self.scorer = Scorer(experiment.contract, project.settings.experiment.message_column)
        self.meter = meter or Meter(project.settings.budget)
        self._cleanup = ExitStack()
        self._sessions: dict[str | None, Session] = {}
        self.judge = self._grader(Judge, JUDGE, project.settings.judge)
        self.embedder = self._grader(Embedder, EMBEDDING, project.settings.embedding)
        self.graders = [grader for grader in (self.judge, self.embedder) if grader]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stop(self) -> None:
        """From any thread: send nothing more, and let the calls in flight finish."""
        self.failure = self.failure or Stopped()
        for session in [*self._sessions.values(), *(grader.session for grader in self.graders)]:
            session.stop()

    def close(self) -> None:
        self._cleanup.close()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def session(self, variant: Variant) -> Session:
        if variant.model not in self._sessions:
            model, contract = self._project.models[variant.model], self.experiment.contract
            self._sessions[variant.model] = self.open(model, contract, self.options.progress)
        return self._sessions[variant.model]

    def open(self, model: Model, contract: Contract, progress: Progress) -> Session:
        """Return a new session with a model, which is closed with the runner."""
        options, project = self.options, self._project
        backend = backend_for(project, model, contract, options)
        backend.count_with(self.meter.admit)
        open_cache = options.open_cache or (lambda: Cache(state_folder(project) / CACHE_FILE))
        session = Session(
            backend,
            model,
            open_cache(),
            self.meter,
            progress,
            options.fresh,
            options.offline,
            options.is_dry,
        )
        self._cleanup.callback(session.close)
        return session

    def targets(self, variants: list[Variant]) -> dict[str, Target]:
        contract = self.experiment.contract
        with self._noting_failure():
            return {
                variant.id: self.session(variant).target(
                    sampling_of(self._project, variant),
                    contract.schema,
                    variant.tools or contract.tools,
                )
                for variant in variants
            }
        return {}

    def expect(self, calls: Sequence[Call]) -> None:
        """Announce all the calls that may follow, for the progress and for `fresh`."""
        self.options.progress.total = 0
        for together in grouped(calls, _model_of).values():
            requests = [call.request for call in together]
            session = self.session(together[0].variant)
            session.expect(requests)
            # The progress counts every answer so far, also those that the plan no longer needs.
            self.options.progress.total += len(session.answers.keys() | {r.key for r in requests})

    def run(self, calls: Sequence[Call], invoke: Invoke | None = None) -> Iterator[Result]:
        self.send(calls, invoke)
        return self.results(calls)

    def send(self, calls: Sequence[Call], invoke: Invoke | None = None) -> None:
        """Get the calls answered, on all servers side by side."""
        servers: dict[str, list[list[Call]]] = {}
        for together in grouped(calls, lambda c: (_model_of(c), c.request.target.model)).values():
            servers.setdefault(self.session(together[0].variant).backend.location, []).append(
                together
            )
        work = invoke or self.ask_until_outage
        if len(servers) < 2:
            return self._send_in_turn(next(iter(servers.values()), []), work)
        threads = ThreadPoolExecutor(len(servers))
        sending = [
            threads.submit(copy_context().run, self._send_in_turn, models, work)
            for models in servers.values()
        ]
        # An error leaves the runner, which then stops the other servers' calls.
        threads.shutdown(wait=False)
        for done in as_completed(sending):
            done.result()
        return None

    def has_stored(self, calls: Sequence[Call]) -> bool:
        """Whether it is known that these calls can be scored without sending anything."""
        for together in grouped(calls, lambda call: call.variant.id).values():
            session = self.session(together[0].variant)
            session.recall([call.request for call in together])
            if self.graders or any(call.request.key not in session.answers for call in together):
                return False
        return True

    def ask(self, calls: Sequence[Call]) -> None:
        """One round of asking one model for what is still missing."""
        self.session(calls[0].variant).ask([call.request for call in calls])

    def ask_until_outage(self, calls: Sequence[Call]) -> None:
        retry_until_outage(lambda: self.ask(calls))

    def results(self, calls: Sequence[Call]) -> Iterator[Result]:
        """Yield each call with its answer and score, as far as it has them."""
        paid: set[bytes] = set()
        scorer, waiting = self.scorer, iter(calls)
        while some := list(itertools.islice(waiting, CALLS_SCORED_TOGETHER)):
            sessions = [self.session(call.variant) for call in some]
            answers = [s.answers.get(c.request.key) for s, c in zip(sessions, some, strict=True)]
            readings = [a and self.read(a, c) for a, c in zip(answers, some, strict=True)]
            questions = [scorer.questions(reading) if reading else () for reading in readings]
            for grader in self.graders:
                if not self.failure:
                    with self._noting_failure():
                        grader.ask(zip(questions, (call.case.id for call in some), strict=True))
            for call, session, answer, reading, asked in zip(
                some, sessions, answers, readings, questions, strict=True
            ):
                replies = {q: r for g in self.graders for q, r in g.replies(asked).items()}
                is_ready = len(replies) == len(asked)
                score = scorer.score(reading, replies) if reading and is_ready else None
                cost = self.judge.cost_of(asked) if self.judge and is_ready else None
                # Of several calls that make one request, only the first paid for it.
                is_sent = (key := call.request.key) in session.sent and key not in paid
                paid.add(key)
                is_cached = bool(answer) and not is_sent
                yield Result(
                    call.variant,
                    call.case,
                    call.repeat,
                    call.request,
                    answer,
                    is_cached,
                    score,
                    cost,
                )

    def read(self, answer: Answer, call: Call) -> Reading:
        tools = call.case.tools or call.request.target.options.get("tools", ())
        return self.scorer.read(answer, call.case, tools, call.variant.extract)

    def note_gaps(self, calls: Sequence[Call]) -> None:
        """After the last call, name the cases that were given up. Raises for a bad input."""
        for together in grouped(calls, _model_of).values():
            with self._noting_failure():
                gaps = self.session(together[0].variant).gaps
                gaps.require_none([call.request for call in together], is_final=True)
        for grader in self.graders:
            with self._noting_failure():
                grader.require_replies()

    def _grader(self, kind: type[Grader], section: str, llm: Llm | None) -> Grader | None:
        return kind(self.open(Model(section, llm), VERDICT, Progress())) if llm else None

    def _send_in_turn(self, models: list[list[Call]], invoke: Invoke) -> None:
        """A local server evicts one model to load the next, so each gets its calls together."""
        for calls in models:
            model = calls[0].request.target.model
            if model.slots == 1 or not provider_named(model.provider).keeps_many_prefixes:
                calls.sort(key=lambda call: call.variant.id)
            with self._noting_failure():
                with suppress(CaseError):
                    invoke(calls)
                self.session(calls[0].variant).confirm()
                continue
            # Offline, a miss for one model must not hide what is stored for the next.
            if not self.options.offline:
                return

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Unanswered as failure:
            self.failure = self.failure or failure


def _model_of(call: Call) -> str | None:
    return call.variant.model
