"""The interface of everything that answers requests."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from promptab.errors import Unanswered
from promptab.records.answer import Outcome
from promptab.records.request import Request, ServedModel

Deliver = Callable[[Request, Outcome], None]


class Stopped(Unanswered):
    def __init__(self, message: str = "The run was stopped.") -> None:
        super().__init__(message)


class Backend(Protocol):
    """Something that answers requests. Its methods all run on one event loop."""

    endpoint: str
    # Whether other weights can take a model's place during a run.
    may_change: bool = False
    # What reports call it, if it is no server.
    kind: str | None = None

    @property
    def location(self) -> str:
        """Backends in one location take turns, and all others work side by side."""
        return self.endpoint

    async def identify(self, model_id: str | None) -> ServedModel: ...

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        """Deliver each outcome as it arrives, then raise if any is missing."""

    def count_with(self, admit: Callable[[], None]) -> None:
        """Have `admit` called before each request to the model, retries and probes included."""
        return

    def stop(self) -> Collection[bytes]:
        """Send nothing more. Return the keys of the calls in flight, which are still delivered."""
        return ()

    async def close(self) -> None:
        return None
