"""A user's async function in place of the model, so that a whole application can be evaluated."""

import asyncio
import inspect
import json
import time
import uuid
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from functools import wraps
from typing import Any

from promptab.errors import InputError
from promptab.inputs.functions import UserFunction
from promptab.inputs.settings.models import Model
from promptab.model.backend import Backend, Deliver, Stopped
from promptab.model.fingerprint import fingerprint
from promptab.model.reply import as_object
from promptab.model.tool_calls import tool_calls_in
from promptab.records.answer import Answer, Failure
from promptab.records.case import Message
from promptab.records.request import Request, ServedModel
from promptab.text import excerpt, storable

# Takes the messages, and the tools as `tools` if it has such a parameter.
ModelFunction = Callable[..., Coroutine[Any, Any, str | Message]]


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
    kind = "function"

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(
                f"`model` should be an async function, not {type(self.function).__name__}. "
                'To name a served model, pass settings={"Llm": {"ModelId": ...}}.'
            )
        if self.concurrency < 1:
            raise InputError("concurrency must be 1 or more.")
        self._takes_tools = "tools" in inspect.signature(self.function).parameters
        self._is_stopped = False
        self._in_flight: set[bytes] = set()
        self._admit: Callable[[], None] = lambda: None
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
                        if self._is_stopped:
                            raise Stopped
                        self._admit()
                        self._in_flight.add(request.key)
                        outcome = await self._call(request)
                    deliver(request, outcome)
                except Exception as error:
                    errors.append(error)
                self._in_flight.discard(request.key)

        await asyncio.gather(*[work() for _ in range(min(self.concurrency, len(requests)))])
        if errors:
            raise errors[0]

    def count_with(self, admit: Callable[[], None]) -> None:
        self._admit = admit

    def stop(self) -> set[bytes]:
        self._is_stopped = True
        return self._in_flight

    async def _call(self, request: Request) -> Answer | Failure:
        began, deadline = time.perf_counter(), asyncio.timeout(self.timeout_seconds)
        try:
            call = self._start(request)
            if not asyncio.iscoroutine(call):
                raise InputError("The model function must be defined with `async def`.")
            loop = self.loop or asyncio.get_running_loop()
            work = asyncio.run_coroutine_threadsafe(_without_exit(call), loop)
            async with deadline:
                reply = await asyncio.wrap_future(work)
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
        message = {"content": reply} if isinstance(reply, str) else as_object(reply)
        text, calls = message.get("content"), tool_calls_in(message)
        if not (isinstance(text, str) or calls):
            raise InputError(
                "The model function must return text, or an assistant's message as a dict, "
                f"not {type(reply).__name__} as it did for the case {request.case_id}."
            )
        latency_ms = (time.perf_counter() - began) * 1000
        return Answer(storable(str(text or "")), latency_ms=latency_ms, tool_calls=calls)

    def _start(self, request: Request) -> Any:
        body = deepcopy(request.body) if self._takes_tools else {}
        tools = {"tools": body["tools"]} if "tools" in body else {}
        # Messages are shared between calls, and the function may change what it is given.
        messages = [deepcopy(m) if "tool_calls" in m else dict(m) for m in request.messages]
        return self.function(messages, **tools)


class ProjectFunction(Application):
    """A function that the settings name. Its identity is its code and its `Version`."""

    def __init__(self, function: UserFunction, model: Model) -> None:
        super().__init__(
            _made_async(function.load(), model.concurrency),
            concurrency=model.concurrency,
            timeout_seconds=model.llm.timeout_seconds,
        )
        facts = {"code": function.code_hash, "version": model.llm.version}
        self._model = ServedModel(
            f"{function.file}:{function.name}",
            json.dumps(facts),
            provider="compatible",
            is_exact=True,
            # Without a version, nothing says that all that it calls is the same as before.
            cached_as=None if model.llm.version else self._revision,
        )

    @property
    def location(self) -> str:
        return self._model.name

    async def identify(self, model_id: str | None) -> ServedModel:
        return self._model


def _made_async(function: Callable[..., Any], concurrency: int) -> ModelFunction:
    if inspect.iscoroutinefunction(function):
        return function
    threads = ThreadPoolExecutor(concurrency)

    @wraps(function)
    async def in_thread(*args: Any, **kwargs: Any) -> Any:
        result = await asyncio.wrap_future(threads.submit(function, *args, **kwargs))
        return await result if inspect.isawaitable(result) else result

    return in_thread


async def _without_exit(call: Coroutine[Any, Any, Any]) -> Any:
    """`sys.exit` would stop the loop, and leave the run waiting for ever."""
    try:
        return await call
    except SystemExit as error:
        raise RuntimeError(f"it called sys.exit({error.code!r})") from error
