"""The live client: one queue of calls to an OpenAI-compatible server, paced and retried."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from promptab.errors import Unanswered
from promptab.inputs.settings.schema import Llm
from promptab.model.backend import Backend, Deliver, Stopped
from promptab.model.backlog import Backlog
from promptab.model.connection import Connection
from promptab.model.faults import Busy, Crowded, Empty, Fault, TimedOut, Unreachable
from promptab.model.identity import ServerApi
from promptab.model.outage import History, Liveness, Outage
from promptab.model.pacer import Pacer, Ticket
from promptab.model.providers import provider_named
from promptab.model.queue import Queue
from promptab.model.replies import is_empty, read_reply
from promptab.model.retries import jittered
from promptab.records.answer import Answer, Failure, Outcome, Overflow
from promptab.records.request import Request, ServedModel

BRIEF_DELAYS = [0.05, 0.25]
FAILURES_THAT_END_A_ROUND = 12
# With no more requests untried than this, timeouts may be those of the only cases that are slow.
FEW_UNTRIED = 12


@dataclass
class _Batch:
    deliver: Deliver
    open: int
    has_missed: bool = False
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    def settle(self, is_missed: bool = False) -> None:
        self.has_missed |= is_missed
        self.open -= 1
        if not self.open:
            self.settled.set()


_Job = tuple[Request, _Batch]


class Server(Backend):
    may_change = True

    def __init__(self, llm: Llm, section: str = "Llm") -> None:
        self.endpoint = llm.address
        self._provider = provider_named(llm.provider)
        self.pacer = Pacer(self._provider.least_slots, llm.max_concurrency, llm.timeout_seconds)
        self._llm = llm
        self._section = section
        self._connection = Connection(llm)
        self._api = ServerApi(self._connection, llm, section)
        self._outage = Outage(llm.outage_seconds)
        self._lookups = Outage(llm.outage_seconds)
        self._backlog = Backlog()
        self._liveness = Liveness(self._gets_text)
        self._model: ServedModel | None = None
        self._queue = Queue[_Job]()
        self._slow_cases: dict[str, Failure] = {}
        # Each with its request's key.
        self._running: dict[asyncio.Task[None], bytes] = {}
        self._pause: asyncio.TimerHandle | None = None
        self._was_seen = False
        self._last_fault = ""
        self._stopped: Exception | None = None

    async def identify(self, model_id: str | None) -> ServedModel:
        try:
            model = await self._api.identify(model_id)
        except Fault as fault:
            if isinstance(fault, Unreachable | TimedOut) and not self._was_seen:
                raise Unanswered(
                    f"No model server answers at {self.endpoint} ({fault}). "
                    f"{self._llm.server.how_to_start}, correct {self._section}.BaseUrl, "
                    "or try the pipeline without a model: `promptab run --mock`."
                ) from None
            self._was_seen = True
            self._lookups.note_fault(fault)
            remedy = fault.remedy if self._lookups.is_too_long else None
            raise self._failing(str(fault), remedy) from None
        self._was_seen = True
        self._lookups.note_answer()
        return model

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        if self._stopped:
            # A thousand tasks may meet this one error, and each would add to its traceback.
            raise self._stopped.with_traceback(None)
        self._turn_to(requests[0].target.model)
        batch, histories = _Batch(deliver, len(requests)), self._outage.histories
        self._queue.new.extend((r, batch) for r in requests if r.key not in histories)
        if histories:
            tried = (request for request in requests if request.key in histories)
            least_tried_first = sorted(tried, key=lambda request: histories[request.key].tries)
            self._queue.failed.extend((request, batch) for request in least_tried_first)
        self._dispatch()
        try:
            await batch.settled.wait()
        except asyncio.CancelledError:
            self._abandon(Stopped())
            raise
        if batch.has_missed:
            raise self._stopped or self._failing(self._last_fault)

    def count_with(self, admit: Callable[[], None]) -> None:
        self._connection.admit = admit

    def stop(self) -> list[bytes]:
        self._stopped = self._stopped or Stopped()
        self._dispatch()
        return [key for task, key in self._running.items() if not task.done()]

    async def close(self) -> None:
        self._abandon(Stopped())
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._connection.close()

    def _turn_to(self, model: ServedModel) -> None:
        if model != self._model:
            self._model, self._provider = model, provider_named(model.provider)
            self._liveness = Liveness(self._gets_text)
            ceiling = min(self._llm.max_concurrency, model.slots or self._llm.max_concurrency)
            slots = model.slots or max(self.pacer.slots, self._provider.least_slots)
            self.pacer = Pacer(slots, ceiling, self._llm.timeout_seconds, bool(model.slots))

    def _dispatch(self) -> None:
        if self._stopped:
            self._end_round()
        while self.pacer.has_room and not self._pause:
            if not (job := self._queue.take(is_idle=not self.pacer.in_flight)):
                break
            task = asyncio.create_task(self._attempt(job, self.pacer.start()))
            self._running[task] = job[0].key
            task.add_done_callback(self._running.pop)

    async def _attempt(self, job: _Job, ticket: Ticket) -> None:
        (request, batch), latency = job, None
        is_alone = self._queue.is_alone(job)
        number, patience = self._backlog.note_sent(), self._backlog.patience
        outcome: Outcome | None
        try:
            try:
                outcome = await self._call(request, patience, ticket.is_queued or patience > 1)
                latency = outcome.latency_ms / 1000 if isinstance(outcome, Answer) else None
                if isinstance(outcome, Failure):
                    self._queue.jump()
                else:
                    self._outage.note_answer()
                    self._backlog.note_answer(number)
            except Empty:
                outcome = None
                self._queue.failed.append(job)
            except Crowded as fault:
                outcome = self._uncrowd(fault, job, ticket)
            except TimedOut as fault:
                self._backlog.note_timeout(number)
                outcome = await self._defer(fault, job, ticket, is_alone)
            except Fault as fault:
                outcome = self._recover(fault, job, ticket)
            if outcome:
                batch.deliver(request, outcome)
                batch.settle()
        except asyncio.CancelledError:
            batch.settle(is_missed=True)
        except Exception as error:
            # Nothing more is sent. Calls in flight are paid for already, so they may finish.
            self._stopped = self._stopped or error
            batch.settle(is_missed=True)
        finally:
            self.pacer.finish(ticket, latency)
            self._dispatch()

    async def _call(self, request: Request, patience: int, is_queued: bool) -> Outcome:
        # One call of a case is enough to show that the case is slow.
        if request.case_id in self._slow_cases and request.key in self._outage.histories:
            return self._slow_cases[request.case_id]
        return await self._exchange(request, self._llm.timeout_seconds * patience, is_queued)

    async def _exchange(self, request: Request, seconds: float, is_queued: bool) -> Outcome:
        body, began = request.body, time.perf_counter()
        reply = await self._connection.chat(body, seconds)
        latency_ms = round((time.perf_counter() - began) * 1000, 3)
        outcome = read_reply(reply, request, self._provider, self._section)
        if not isinstance(outcome, Answer):
            return outcome
        # The name may come from a header, which the connection has not redacted.
        model, window = self._connection.redact_answer(outcome.model), request.target.model.window
        answer = outcome._replace(
            model=model, latency_ms=latency_ms, queued=is_queued, window=window
        )
        outcome = await self._provider.check_fit(self._api, request, answer)
        if isinstance(outcome, Answer) and is_empty(reply, outcome):
            await self._check_empty_reply(request)
        elif isinstance(outcome, Answer) and not reply.is_error:
            self._liveness.note_text(request, began)
        return outcome

    async def _check_empty_reply(self, request: Request) -> None:
        """Raise unless an empty reply is the model's answer: it repeats, while others get text."""
        is_repeat = self._liveness.was_empty(request)
        if await self._liveness.is_stuck_on_empty(request):
            raise self._failing("a reply with no text", Empty.remedy)
        if not is_repeat:
            raise Empty

    async def _gets_text(self, control: Request) -> bool:
        """Make a control call, whose reply is neither delivered nor stored."""
        number = self._backlog.note_sent()
        try:
            reply = await self._connection.chat(control.body, self._llm.timeout_seconds)
        except TimedOut:
            return False
        outcome = read_reply(reply, control, self._provider, self._section)
        if reply.is_error or not isinstance(outcome, Answer) or is_empty(reply, outcome):
            return False
        self._outage.note_answer()
        self._backlog.note_answer(number)
        return True

    def _uncrowd(self, fault: Crowded, job: _Job, ticket: Ticket) -> Overflow | None:
        if ticket.ceiling == 1:
            return Overflow(str(fault))
        self.pacer.halve_ceiling(ticket)
        self._queue.new.appendleft(job)
        return None

    async def _defer(
        self, fault: TimedOut, job: _Job, ticket: Ticket, was_alone: bool
    ) -> Failure | None:
        """Put a request that timed out last, or give it up if it did so when tried alone."""
        request, outage, self._last_fault = job[0], self._outage, str(fault)
        outage.note_failed_call(fault, request)
        self.pacer.back_off(ticket)
        self._queue.note_timeout()
        self._queue.jump()
        if outage.is_silent_too_long:
            await self._require_life()
        is_suspect = self._backlog.is_stuck and outage.is_server_down(fault)
        if is_suspect and not await self._answers_others(request):
            raise self._failing(str(fault), fault.remedy)
        if was_alone:
            self._slow_cases[request.case_id] = Failure(str(fault), fault.remedy)
            return self._slow_cases[request.case_id]
        self._queue.timed_out.append(job)
        return None

    async def _answers_others(self, request: Request) -> bool:
        """Whether few requests are left untried, and the server answers a control call."""
        if len(self._queue.new) <= FEW_UNTRIED and not self._stopped:
            with suppress(Fault):
                return await self._liveness.has_text_since(time.perf_counter(), request)
        return False

    def _recover(self, fault: Fault, job: _Job, ticket: Ticket) -> Outcome | None:
        """Return what becomes of the request, or None if it is to be asked again."""
        outage, self._last_fault = self._outage, str(fault)
        history = outage.note_failed_call(fault, job[0])
        if outage.is_server_down(fault):
            raise self._failing(str(fault), fault.remedy)
        if isinstance(fault, Busy):
            self.pacer.back_off(ticket)
            self._pause_for(fault.seconds + jittered(0.02))
        if outage.failures > 1 or outage.is_too_long:
            self._queue.jump()
        if outage.is_hopeless(history):
            is_alone = outage.has_answered_since(history) or len(outage.cases) == 1
            return Failure(str(fault), fault.remedy, may_be_outage=not is_alone)
        self._retry(fault, history, job)
        return None

    def _retry(self, fault: Fault, history: History, job: _Job) -> None:
        outage = self._outage
        is_widespread = bool(outage.cases) and outage.failures >= FAILURES_THAT_END_A_ROUND
        if isinstance(fault, Busy) or outage.is_too_long:
            self._queue.failed.append(job)
        elif is_widespread or history.tries > len(BRIEF_DELAYS):
            job[1].settle(is_missed=True)
            if is_widespread:
                self._end_round()
        else:
            delay = jittered(BRIEF_DELAYS[history.tries - 1])
            asyncio.get_running_loop().call_later(delay, self._requeue, job)

    async def _require_life(self) -> None:
        """A server that cannot even list its models is frozen, not slow."""
        try:
            await self._connection.get(f"{self.endpoint}/models")
        except Fault:
            frozen = f"The model server at {self.endpoint} is frozen: {self._last_fault}."
            self._abandon(error := Unanswered(f"{frozen} Restart it, and run again."))
            raise error from None

    def _requeue(self, job: _Job) -> None:
        self._queue.failed.append(job)
        self._dispatch()

    def _pause_for(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._pause:
            seconds = max(seconds, self._pause.when() - loop.time())
            self._pause.cancel()
        self._pause = loop.call_later(seconds, self._resume)

    def _resume(self) -> None:
        self._pause = None
        self._dispatch()

    def _end_round(self) -> None:
        for _, batch in self._queue.drain():
            batch.settle(is_missed=True)

    def _abandon(self, error: Exception) -> None:
        self._stopped = self._stopped or error
        for task in self._running:
            # A task that is cancelled before its first step would never settle its call.
            asyncio.get_running_loop().call_soon(task.cancel)

    def _failing(self, fault: str, remedy: str | None = None) -> Unanswered:
        """With a remedy the error is final, and without one the next round may succeed."""
        message = f"The model server at {self.endpoint} is failing: {fault}."
        return Unanswered(f"{message} {remedy}." if remedy else message, retryable=not remedy)
