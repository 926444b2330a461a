"""Sending calls from Dask workers. They keep nothing: the flow stores what comes back."""

import asyncio
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from pydantic import SecretStr

from promptab.errors import InputError, PromptabError, Unanswered
from promptab.inputs.project import Project, secrets_in_environment
from promptab.inputs.settings.addresses import is_loopback
from promptab.inputs.settings.models import Model
from promptab.model.backend import Backend, Deliver
from promptab.model.loop import wait_for
from promptab.model.retries import retry_until_outage
from promptab.model.server import Server
from promptab.records.answer import Outcome
from promptab.records.request import Request, ServedModel
from promptab.text import excerpt

# What a killed worker or a killed flow can lose, per worker.
LARGEST_BATCH = 200
SECONDS_TO_CONNECT = 15
_LOCAL = {
    "host": "127.0.0.1",
    # With a certificate made for this run, since whoever reaches the scheduler can run code.
    "security": True,
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "worker_dashboard_address": "127.0.0.1:0",
    "threads_per_worker": 1,
    "silence_logs": logging.CRITICAL,
}


class _Returned(NamedTuple):
    outcomes: dict[bytes, Outcome]
    slots: int
    error: PromptabError | None


@contextmanager
def dask_backends(project: Project, address: str) -> Iterator[Callable[[Model], Backend]]:
    if project.is_mock:
        raise InputError("The mock sends no calls, so Dask has nothing to do. Leave out --dask.")
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("--dask needs the dask extra. Install promptab[dask].") from None
    where: dict[str, Any] = (
        {"cluster_kwargs": _LOCAL} if address == "local" else {"address": address}
    )
    with ExitStack() as stack:
        runner = DaskTaskRunner(**where, client_kwargs={"timeout": SECONDS_TO_CONNECT})
        try:
            client = stack.enter_context(runner).client
            client.wait_for_workers(1, timeout=SECONDS_TO_CONNECT)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask worker answers through {address}. Start a scheduler and its workers, "
                "correct the address, or use --dask local."
            ) from error
        is_shared = len(project.settings.models) > 1
        yield lambda model: _Cluster(model, client, is_shared)


class _Cluster(Backend):
    may_change = True

    def __init__(self, model: Model, client: Any, is_shared: bool) -> None:
        """`is_shared` says that other models send from the same workers."""
        self._model, self._llm = model, model.llm
        self.endpoint = model.llm.address
        self._client, self._is_shared = client, is_shared
        self._here = Server(model.llm, model.section)
        threads = client.nthreads()
        self._threads = sum(threads.values())
        # Dask's plain TCP is readable on the way, so distant workers use a key of their own.
        self._carries_key = all(map(is_loopback, [client.scheduler.address, *threads]))
        self._turns: dict[int, asyncio.Semaphore] = {}
        self._slots = 1
        self._stopped: PromptabError | None = None

    async def identify(self, model_id: str | None) -> ServedModel:
        return await self._here.identify(model_id)

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        limit = self._llm.max_concurrency
        ceiling = min(limit, requests[0].target.model.slots or limit)
        senders = min(self._threads, ceiling)
        turns = self._turns.setdefault(senders, asyncio.Semaphore(senders))
        secrets: dict[str, Any] = (
            {"api_key": SecretStr(self._llm.key)}
            if self._carries_key
            else {"api_key": None, "headers": {}}
        )
        llm = self._llm.model_copy(update={"max_concurrency": ceiling // senders, **secrets})
        model = self._model._replace(llm=llm)

        async def send(batch: Sequence[Request]) -> None:
            async with turns:
                if not self._stopped:
                    await self._send(model, batch, deliver)

        size = min(LARGEST_BATCH, math.ceil(len(requests) / senders))
        await asyncio.gather(*[send(requests[n : n + size]) for n in range(0, len(requests), size)])
        if self._stopped:
            raise self._stopped

    async def close(self) -> None:
        await self._here.close()

    async def _send(self, model: Model, batch: Sequence[Request], deliver: Deliver) -> None:
        # In an object, since Dask would search a list, and name a task by its arguments.
        job = _Job(model, batch, self._slots, self._is_shared)
        future = self._client.submit(job, pure=False)
        try:
            returned = await self._result_of(future)
        except Exception as error:
            said = excerpt(repr(error), 200)
            self._stopped = Unanswered(
                f"The Dask cluster failed: {said}. Its workers need this version of promptab."
            )
            return
        finally:
            future.cancel()
        self._slots, self._stopped = returned.slots, self._stopped or returned.error
        for request in batch:
            try:
                if request.key in returned.outcomes:
                    deliver(request, returned.outcomes[request.key])
            except PromptabError as error:
                self._stopped = self._stopped or error

    async def _result_of(self, future: Any) -> _Returned:
        """Dask gives a killed worker's job to another, and would wait for ever if none is left."""
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(done.set))
        while not done.is_set():
            try:
                await asyncio.wait_for(done.wait(), max(1, self._llm.outage_seconds))
            except TimeoutError:
                await asyncio.to_thread(self._client.wait_for_workers, 1, SECONDS_TO_CONNECT)
        returned: _Returned = await asyncio.to_thread(future.result)
        return returned


class _Job:
    """One batch on a worker, asked until it is answered or the client gives up."""

    def __init__(
        self, model: Model, requests: Sequence[Request], slots: int, frees_thread: bool
    ) -> None:
        self.model, self.requests, self.slots = model, requests, slots
        self.frees_thread = frees_thread

    def __call__(self) -> _Returned:
        if self.frees_thread:
            from distributed import secede

            # Else a slow server's batches would take every thread, and hold up the other servers.
            secede()
        llm = self.model.llm
        if llm.api_key is None:
            llm = llm.model_copy(update=secrets_in_environment(self.model))
        server = Server(llm, self.model.section)
        server.pacer.slots = self.slots
        outcomes: dict[bytes, Outcome] = {}

        def ask() -> None:
            missing = [request for request in self.requests if request.key not in outcomes]
            wait_for(server.answer(missing, lambda r, outcome: outcomes.update({r.key: outcome})))

        try:
            retry_until_outage(ask)
        except PromptabError as error:
            return _Returned(outcomes, server.pacer.slots, error)
        finally:
            wait_for(server.close())
        return _Returned(outcomes, server.pacer.slots, None)
