"""A user's async function in place of the model, so that a whole application can be evaluated."""

import asyncio
import time
import uuid
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from promptab.errors import InputError
from promptab.model.backend import Backend, Deliver
from promptab.model.fingerprint import fingerprint
from promptab.records.answer import Answer, Failure
from promptab.records.case import Message
from promptab.records.request import Request, ServedModel
from promptab.text import excerpt, storable

ModelFunction = Callable[[list[Message]], Coroutine[Any, Any, str]]


@dataclass
class Application(Backend):
    """An async function from chat messages to the answer's text.

    Its answers are reused only under a `version`, since we cannot see its code change.
    """

    function: ModelFunction
    version: str | None = None
    concurrency: int = 8
    timeout_seconds: float = 100
    # The loop that the function's own clients belong to, if not ours.
    loop: asyncio.AbstractEventLoop | None = None
    endpoint: str = "function"

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(
                f"`model` should be an async function, not {type(self.function).__name__}. "
                'To name a served model, pass settings={"Llm": {"ModelId": ...}}.'
            )
        if self.concurrency < 1:
            raise InputError("concurrency must be 1 or more.")
        self._slots = asyncio.Semaphore(self.concurrency)
        # Read once for a run, since the function's state may change as it answers.
        state = fingerprint(self.function) if self.version else uuid.uuid4().hex
        self._revision = " ".join(str(part) for part in (self.version, state) if part)

    async def identify(self, model_id: str | None) -> ServedModel:
        function = getattr(self.function, "func", self.function)
        named = function if hasattr(function, "__qualname__") else type(function)
        return ServedModel(named.__qualname__, f"{named.__module__} {self._revision}")

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        waiting = iter(requests)
        errors: list[Exception] = []

        async def work() -> None:
            while not errors and (request := next(waiting, None)):
                try:
                    async with self._slots:
                        outcome = await self._call(request)
                    deliver(request, outcome)
                except Exception as error:
                    errors.append(error)

        await asyncio.gather(*[work() for _ in range(min(self.concurrency, len(requests)))])
        if errors:
            raise errors[0]

    async def _call(self, request: Request) -> Answer | Failure:
        began, deadline = time.perf_counter(), asyncio.timeout(self.timeout_seconds)
        try:
            call = self.function([dict(message) for message in request.messages])
            if not asyncio.iscoroutine(call):
                raise InputError("The model function must be defined with `async def`.")
            loop = self.loop or asyncio.get_running_loop()
            work = asyncio.run_coroutine_threadsafe(_without_exit(call), loop)
            async with deadline:
                text = await asyncio.wrap_future(work)
        except InputError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            # A cancellation that nobody asked of this task came from within the function.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if deadline.expired():
                late = f"no answer within timeout_seconds ({self.timeout_seconds:g})"
                return Failure(late, "Raise timeout_seconds")
            return Failure(excerpt(repr(error), 300), "Fix the model function")
        if not isinstance(text, str):
            raise InputError(f"The model function must return text, not {type(text).__name__}.")
        return Answer(storable(text), latency_ms=(time.perf_counter() - began) * 1000)


async def _without_exit(call: Coroutine[Any, Any, str]) -> str:
    """`sys.exit` would stop the loop, and leave the run waiting for ever."""
    try:
        return await call
    except SystemExit as error:
        raise RuntimeError(f"it called sys.exit({error.code!r})") from error
