"""Getting a text's embedding, from a server's `/embeddings` or from a stand-in.

A request's one message is the text. The answer's text is the vector, scaled to length 1, as base64
of little-endian 32-bit floats.
"""

import asyncio
import base64
import math
import re
import struct
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from promptab.errors import InputError
from promptab.inputs.settings.schema import Llm
from promptab.model.backend import Backend, Deliver
from promptab.model.faults import Fault
from promptab.model.identity import ServerApi
from promptab.model.reply import Reply, as_count, as_object, first_object
from promptab.model.server import Server
from promptab.model.server_errors import raise_if_transient, read_error
from promptab.model.truncation import truncation
from promptab.records.answer import Answer, Failure, Outcome, Overflow
from promptab.records.request import Request, ServedModel
from promptab.text import excerpt, fold, storable

# Windows are multiples of this, and a server's count may leave out two special tokens.
WINDOW_STEP, SPECIAL_TOKENS = 128, 2
MOCK_DIMENSIONS = 256
_TOO_LONG = re.compile(
    "too large to process|larger than the max context|maximum (context|input) length"
    "|exceeds the (maximum )?context length|must have less than [0-9]+ tokens"
)


class EmbeddingServer(Server):
    """Paces, retries and identifies as for chat. Only the call itself differs."""

    def __init__(self, llm: Llm, section: str) -> None:
        super().__init__(llm, section)
        self._api = _EmbeddingApi(self._connection, llm, section)

    async def _exchange(self, request: Request, seconds: float, is_queued: bool) -> Outcome:
        (text,), began = request.texts, time.perf_counter()
        reply = await self._embed(request, text, seconds)
        latency_ms = round((time.perf_counter() - began) * 1000, 3)
        if reply.is_error:
            return self._read_error(reply, text)
        vector = _packed(first_object(reply.document.get("data")).get("embedding"))
        if not vector:
            raise Fault(f"a reply with no usable embedding in it ({reply.describe()})")
        tokens = _tokens(reply)
        if loss := truncation(request, tokens) or await self._cut(request, tokens, seconds):
            return _too_long(text, loss)
        model = storable(self._provider.answering_model(reply))
        return Answer(vector, "complete", model, tokens, 0, latency_ms, is_queued)

    async def _embed(self, request: Request, text: str, seconds: float) -> Reply:
        body = request.target.options | {"input": [text]}
        return await self._connection.post(f"{self.endpoint}/embeddings", body, seconds)

    async def _cut(self, request: Request, tokens: int | None, seconds: float) -> str | None:
        """Some servers cut a text without a word. A longer text then gets the same count."""
        if not tokens or -tokens % WINDOW_STEP > SPECIAL_TOKENS:
            return None
        reply = await self._embed(request, request.texts[0] + " and so on" * 4, seconds)
        if not _says_too_long(reply):
            raise_if_transient(reply, self._provider)
        return f"the server cut it to {tokens:,} tokens" if _tokens(reply) == tokens else None

    def _read_error(self, reply: Reply, text: str) -> Outcome:
        if _says_too_long(reply):
            return _too_long(text, reply.describe())
        if self._provider.cause_of(reply.error) == "no_endpoint":
            raise InputError(
                f"{self.endpoint}/embeddings gives no embeddings ({reply.describe()}). Turn them "
                f"on in the server, or correct {self._section}.BaseUrl or {self._section}.ModelId."
            )
        outcome = read_error(reply, self._provider, self._section)
        if isinstance(outcome, Answer):
            return Failure(reply.describe(), "Correct those cases")
        return _too_long(text, outcome.detail) if isinstance(outcome, Overflow) else outcome


class _EmbeddingApi(ServerApi):
    def _only_model(self, listed: list[dict[str, Any]]) -> str:
        embedding = [entry for entry in listed if "embed" in str(entry["id"]).casefold()]
        return super()._only_model(embedding or listed)


class MockEmbeddings(Backend):
    """Counts runs of three letters, so texts are near if they are spelled alike."""

    endpoint = "mock"
    kind = "mock"

    async def identify(self, model_id: str | None) -> ServedModel:
        return ServedModel("mock-embedding", "trigrams")

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        for request in requests:
            text, counts = f"  {fold(request.texts[0])}  ", [0] * MOCK_DIMENSIONS
            for start in range(len(text) - 2):
                counts[zlib.crc32(text[start : start + 3].encode()) % MOCK_DIMENSIONS] += 1
            deliver(request, Answer(_packed(counts), "complete", "", len(text) // 4, 0))
            await asyncio.sleep(0)


def _packed(vector: Any) -> str:
    """Empty unless it is a list of finite numbers, not all zero."""
    with suppress(TypeError, OverflowError):
        if isinstance(vector, list) and 0 < (length := math.hypot(*vector)) < math.inf:
            scaled = struct.pack(f"<{len(vector)}f", *[number / length for number in vector])
            return base64.b64encode(scaled).decode()
    return ""


def _tokens(reply: Reply) -> int | None:
    usage = as_object(reply.document.get("usage"))
    return as_count(usage.get("prompt_tokens", usage.get("total_tokens")))


def _says_too_long(reply: Reply) -> bool:
    return reply.is_error and bool(_TOO_LONG.search(reply.error.message))


def _too_long(text: str, detail: str) -> Overflow:
    return Overflow(f'"{excerpt(text, 60)}" is too long to embed: {detail}')
