"""Asking one backend through the cache, from any thread. No request is paid for twice."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from promptab.errors import InputError, Unanswered
from promptab.inputs.settings.models import Model
from promptab.inputs.settings.schema import Price, Sampling
from promptab.model.answering import AnsweringModels
from promptab.model.backend import Backend, Stopped
from promptab.model.cache import Cache
from promptab.model.confirmation import Confirmation
from promptab.model.gaps import Gaps
from promptab.model.handover import Handover, coming
from promptab.model.loop import wait_for
from promptab.model.meter import Meter, Progress, cost_of
from promptab.model.providers import provider_named
from promptab.model.retries import retry_until_outage
from promptab.records.answer import Answer, Failure, Outcome
from promptab.records.case import Tool
from promptab.records.request import Request, ServedModel, Target
from promptab.text import counted

SECONDS_TO_CLOSE = 2


@dataclass
class Session:
    backend: Backend
    model: Model
    cache: Cache
    meter: Meter
    progress: Progress
    fresh: bool = False
    offline: bool = False
    # With `offline`: a model that was never seen is taken to be as the settings say.
    is_dry: bool = False
    # Returns why an answer must not be kept, if it must not.
    vet: Callable[[Answer], Failure | None] | None = None
    # Is given the key of each answer as it arrives, or is found in the cache.
    on_answer: Callable[[bytes], None] | None = None

    def __post_init__(self) -> None:
        self.answers: dict[bytes, Answer] = {}
        self.sent: set[bytes] = set()
        self._answering = AnsweringModels()
        self.gaps = Gaps(self.model.subject)
        self._confirmation = Confirmation(self.backend, self.cache)
        self._models: dict[str | None, ServedModel] = {}
        self._unrecorded: dict[str | None, ServedModel] = {}
        self._prices: dict[str, Price | None] = {}
        self._unenforced: set[str] = set()
        self._outdated: list[bytes] = []
        self._asking: dict[bytes, asyncio.Task[Any]] = {}
        self._is_stopped = False
        self._handover = Handover()

    @property
    def provider(self) -> str:
        return self.backend.kind or self.model.llm.provider

    def answering(self, asked: ServedModel) -> str:
        """The name of the model that answered."""
        return self._answering.name_of(asked)

    @property
    def remarks(self) -> list[str]:
        """What a reader of the run should know of how its answers were got."""
        remarks = [
            f"ResponseFormat is json_schema, but the schema is not enforced on {name} unless its "
            "server enforces any schema. Strict mode needs each object to require all its "
            "properties, and to set additionalProperties to false."
            for name in sorted(self._unenforced)
        ]
        if damaged := self.cache.damaged:
            remarks.append(
                f"{counted(damaged, 'cached answer')} failed a checksum and went unused."
            )
        return remarks

    def served_model(self, model_id: str | None) -> ServedModel:
        if model_id not in self._models:
            model = retry_until_outage(lambda: wait_for(self._identify(model_id)), self._report)
            self.progress.trouble = ""
            self._models[model_id] = model
        return self._models[model_id]

    def target(
        self, sampling: Sampling, schema: dict[str, Any], tools: Sequence[Tool] = ()
    ) -> Target:
        model = self.served_model(sampling.model_id)
        provider = provider_named(model.provider)
        if sampling.response_format == "json_schema" and not provider.enforces(schema):
            self._unenforced.add(model.name)
        options = provider.parameters(sampling, schema, model)
        options = _merged(options | {"tools": list(tools) or None}, sampling.extra_body or {})
        given = {name: value for name, value in options.items() if value is not None}
        return Target(self.backend.endpoint, model, given)

    def ask(self, requests: Sequence[Request]) -> None:
        """One round: afterwards `answers` has every request's key, or this raises."""
        wait_for(self._ask(requests))

    def recall(self, requests: Sequence[Request]) -> None:
        """Add to `answers` what the cache holds for these requests, and send nothing."""
        wait_for(self._recall(requests))

    def confirm(self) -> None:
        """Raise unless the answers so far are from the model as it was identified."""
        retry_until_outage(lambda: wait_for(self._confirmation.confirm()), self._report)

    def expect(self, requests: Iterable[Request]) -> None:
        """Under `fresh`, the first new answer drops the stored answers to all of these.

        Else the run after an interrupted one would mix the old answers with the new.
        """
        if self.fresh:
            self._outdated += [r.key for r in requests if r.key not in self.answers]

    def cost_of(self, requests: Iterable[Request]) -> float | None:
        """What these answered requests cost, cached or not. None if that is unknown."""
        costs = [
            cost_of([self.answers[r.key]], self._prices[r.target.model.name]) for r in requests
        ]
        return None if None in costs or not self.model.llm.prices else sum(filter(None, costs))

    def forget_unidentified(self, requests: Iterable[Request]) -> None:
        """Drop the stored answers to those of the requests whose model may have changed unseen."""
        self.cache.forget([r.key for r in requests if not r.target.model.is_exact])

    def stop(self) -> None:
        """Send nothing more. The answers to the calls in flight are still stored."""
        wait_for(self._stop())

    def close(self) -> None:
        wait_for(self._close())

    async def _stop(self) -> None:
        if not self._is_stopped:
            # A late answer must not drop those that a later session has stored meanwhile.
            self._is_stopped, self._outdated = True, []
            self._handover.offer(self.backend.stop())

    async def _close(self) -> None:
        self._is_stopped = True
        for task in (asking := set(self._asking.values())):
            task.cancel()
        await asyncio.gather(*asking, return_exceptions=True)
        await self._confirmation.close(SECONDS_TO_CLOSE)
        self._handover.withdraw()
        await self.backend.close()
        self.cache.close()

    async def _identify(self, model_id: str | None) -> ServedModel:
        endpoint = self.backend.endpoint
        # The mock and its judge share an address, so the one last seen there may be the other.
        is_mock = self.backend.kind == "mock"
        if not self.offline or is_mock or (self.is_dry and not self.backend.may_change):
            model = self.cache.admit(endpoint, await self.backend.identify(model_id))
        elif last_seen := self.cache.last_model(endpoint, model_id):
            model = last_seen
        elif self.is_dry:
            model = ServedModel(model_id or "(the model that the server lists)")
        else:
            raise Unanswered(f"Nothing is stored for {endpoint} yet. Run once without --offline.")
        model = model._replace(provider=model.provider or self.model.llm.provider)
        if not self.offline:
            self._unrecorded[model_id] = model
        self._prices[model.name] = price = self.model.llm.price_of(model.name)
        is_priced = price or (self.is_dry and self.model.llm.prices)
        if self.meter.budget.max_cost is not None and not is_priced:
            raise InputError(
                f"Budget.MaxCost: {model.name} has no price. Add it to {self.model.section}.Prices."
            )
        return model

    async def _ask(self, requests: Sequence[Request]) -> None:
        # The same request may be on its way for another task.
        while others := {self._asking[r.key] for r in requests if r.key in self._asking}:
            await asyncio.wait(others)
        if self._is_stopped:
            raise Stopped
        missing = await self._recall(requests)
        awaited = coming(request.key for request in missing)
        if unsent := [request for request in missing if request.key not in awaited]:
            await self._send(unsent)
        if awaited:
            await asyncio.wait(awaited.values())
            for request in (request for request in missing if request.key in awaited):
                if (answer := awaited[request.key].result()) and request.key not in self.answers:
                    self._accept(request, answer)
            return await self._ask(requests)
        return self.gaps.require_none(requests)

    async def _recall(self, requests: Sequence[Request]) -> list[Request]:
        """Return the distinct requests that are still open."""
        missing = {r.key: r for r in requests if not self._is_settled(r.key)}
        if not self.fresh:
            for key, answer in self.cache.find(missing, self.offline).items():
                self._accept(missing.pop(key), answer)
        return list(missing.values())

    async def _send(self, requests: list[Request]) -> None:
        if self.offline:
            raise Unanswered("Some answers are not stored. Run without --offline to get them.")
        granted = requests[: self.meter.reserve(len(requests))]
        task = asyncio.current_task()
        assert task
        self._asking |= dict.fromkeys((request.key for request in granted), task)
        try:
            if granted:
                await self.backend.answer(granted, self._receive)
        except Unanswered as error:
            self._report(error)
            # A budget that ends with the last answer has stopped nothing.
            if not all(self._is_settled(request.key) for request in granted):
                raise
        finally:
            for request in granted:
                del self._asking[request.key]
            self.meter.release(sum(not self._is_settled(request.key) for request in granted))
        if len(granted) < len(requests):
            raise self.meter.spent("MaxCalls", f"{self.meter.budget.max_calls:,} calls")

    def _report(self, trouble: Unanswered) -> None:
        self.progress.trouble = str(trouble)

    def _is_settled(self, key: bytes) -> bool:
        return key in self.answers or key in self.gaps.found

    def _receive(self, request: Request, outcome: Outcome) -> None:
        self.progress.trouble = ""
        if not isinstance(outcome, Answer):
            return self.gaps.add(request, outcome)
        model = request.target.model
        if self.vet and (failure := self.vet(outcome)):
            self.gaps.add(request, failure)
        else:
            batch = self._confirmation.batch_for(model)
            self._accept(request, outcome)
            if self._outdated:
                self.cache.forget(self._outdated)
                self._outdated = []
            self.cache.store(request, outcome, batch)
            self.sent.add(request.key)
            self._handover.deliver(request.key, outcome)
        return self.meter.charge(outcome, self._prices[model.name])

    def _accept(self, request: Request, answer: Answer) -> None:
        self._answering.check(request.target.model, answer.model)
        self.answers[request.key] = answer
        self.gaps.note_answer(request)
        self.progress.done += 1
        if self.on_answer:
            self.on_answer(request.key)
        if self._unrecorded:
            self._record(request.target.model)

    def _record(self, model: ServedModel) -> None:
        """Only once it has an answer, so that a run with a bad key cannot spoil `--offline`."""
        for model_id in [asked for asked, found in self._unrecorded.items() if found == model]:
            self.cache.remember_model(self.backend.endpoint, model_id, model)
            del self._unrecorded[model_id]


def _merged(ours: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """Objects under one key are joined, so that `chat_template_kwargs` keeps the effort."""
    both = [k for k in extra if isinstance(extra[k], dict) and isinstance(ours.get(k), dict)]
    return ours | extra | {key: ours[key] | extra[key] for key in both}
