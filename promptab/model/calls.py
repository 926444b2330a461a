"""Request and response types."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Protocol

from pydantic_core import to_json

from promptab.inputs.cases import Message

Ending = Literal["complete", "cut_off", "blocked", "malformed", "reasoning_only"]


class ServedModel(NamedTuple):
    name: str
    # What tells these weights from others of the same name. Empty if the server says nothing.
    identity: str = ""
    window: int | None = None
    slots: int | None = None
    aliases: tuple[str, ...] = ()
    # The kind of server that it turned out to be, which may not be the one that the settings name.
    provider: str = ""
    # Whether the identity pins the weights, so that stored answers need no second look.
    is_exact: bool = False
    # The values of ReasoningEffort that reach the model. None if any may.
    efforts: tuple[str, ...] | None = None
    # The identity under which its answers are cached, where an earlier release chose another.
    cached_as: str | None = None


@dataclass(frozen=True, eq=False)
class Target:
    """A model, with all of a request's body but the messages."""

    endpoint: str
    model: ServedModel
    options: dict[str, Any]

    def request(
        self, system: str, turns: tuple[Message, ...], case_id: str, repeat: int = 0
    ) -> "Request":
        # Cached answers are found by this key, so it must never change.
        key = hashlib.sha256(_key_prefix(self, system) + to_json((turns, repeat))).digest()
        return Request(key, self, system, turns, case_id)


@lru_cache(maxsize=256)
def _key_prefix(target: Target, system: str) -> bytes:
    options = sorted(target.options.items())
    model = target.model
    identity = model.identity if model.cached_as is None else model.cached_as
    parts = to_json((target.endpoint, identity, options, system))
    return hashlib.sha256(parts).digest()


class Request(NamedTuple):
    key: bytes
    target: Target
    system: str
    turns: tuple[Message, ...]
    # For naming a case in an error. No model sees it.
    case_id: str

    @property
    def messages(self) -> list[Message]:
        return [{"role": "system", "content": self.system}, *self.turns]

    @property
    def size(self) -> int:
        """The bytes of all its text."""
        texts = [message["content"] for message in self.messages]
        return sum([len(text) if text.isascii() else len(text.encode()) for text in texts])


class Answer(NamedTuple):
    text: str
    ending: Ending = "complete"
    model: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    latency_ms: float = 0.0
    # Sent beyond the slots known to be free, so its latency may include a wait.
    queued: bool = False
    # The context window at the time.
    window: int | None = None


class Overflow(NamedTuple):
    """In place of an answer: the request does not fit the model's context window."""

    detail: str


class Failure(NamedTuple):
    """In place of an answer: this request is given up, while others may still be answered."""

    detail: str
    remedy: str
    # The server called the request wrong, so if it answers no other, the settings are at fault.
    is_refusal: bool = False
    # The refusal names a setting, so one is enough to tell.
    is_conclusive: bool = False
    # No request has been answered since, so the cause may be the server's and not the case's.
    may_be_outage: bool = False


Outcome = Answer | Overflow | Failure
Deliver = Callable[[Request, Outcome], None]


class Backend(Protocol):
    """Something that answers requests. Its methods all run on one event loop."""

    endpoint: str
    # Whether other weights can take a model's place during a run.
    may_change: bool = False

    async def identify(self, model_id: str | None) -> ServedModel: ...

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        """Deliver each outcome as it arrives, then raise if any is missing."""

    async def close(self) -> None:
        return None
