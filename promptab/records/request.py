"""A request, and the model that it is for."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import to_json

from promptab.records.case import Message, Tool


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
        self, messages: Sequence[Message], case_id: str, repeat: int = 0, tools: Sequence[Tool] = ()
    ) -> "Request":
        # Cached answers are found by this key, so it must never change.
        first = messages[0]
        system = first["content"] if first["role"] == "system" and len(first) == 2 else None
        turns = messages if system is None else messages[1:]
        rest = to_json((turns, repeat, tools) if tools else (turns, repeat))
        key = hashlib.sha256(_key_prefix(self, system, bool(tools)) + rest).digest()
        return Request(key, self, messages, case_id, tools)


@lru_cache(maxsize=256)
def _key_prefix(target: Target, system: str | None, has_own_tools: bool) -> bytes:
    options = sorted(o for o in target.options.items() if not (has_own_tools and o[0] == "tools"))
    model = target.model
    identity = model.identity if model.cached_as is None else model.cached_as
    parts = to_json((target.endpoint, identity, options, system))
    return hashlib.sha256(parts).digest()


class Request(NamedTuple):
    key: bytes
    target: Target
    messages: Sequence[Message]
    # For naming a case in an error. No model sees it.
    case_id: str
    # A case's own, in place of any among the target's options.
    tools: Sequence[Tool] = ()

    @property
    def body(self) -> dict[str, Any]:
        return request_body(self.target.options, self.messages, self.tools)

    @property
    def texts(self) -> list[str]:
        return [message.get("content") or "" for message in self.messages]

    @property
    def size(self) -> int:
        """The bytes of all its text."""
        return sum([len(text) if text.isascii() else len(text.encode()) for text in self.texts])


def request_body(
    options: dict[str, Any], messages: Sequence[Message], tools: Sequence[Tool]
) -> dict[str, Any]:
    return options | {"messages": list(messages)} | ({"tools": list(tools)} if tools else {})
