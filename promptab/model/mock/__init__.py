"""A deterministic stand-in for a model, which only matches words.

It sees the request and the contract's schema, even if the request does not carry the schema. So
its answers have the right form whatever the prompt says. It never sees what a case expects.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from promptab.inputs.contract.contract import Contract
from promptab.model.backend import Backend, Deliver
from promptab.model.mock.answers import write_answer
from promptab.model.mock.conversation import read_conversation
from promptab.model.mock.tools import call_tool
from promptab.records.answer import Answer
from promptab.records.request import Request, ServedModel
from promptab.text import digest

# Yielding to the event loop takes about as long as an answer does.
ANSWERS_PER_YIELD = 64


class Mock(Backend):
    endpoint = "mock"
    kind = "mock"

    def __init__(self, contract: Contract) -> None:
        self._contract = contract

    async def identify(self, model_id: str | None) -> ServedModel:
        # Its answers change with its code, as a model's do with its weights.
        code = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
        return ServedModel("mock", digest([code, self._contract.hash])[:12])

    async def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        for number, request in enumerate(requests):
            deliver(request, self._answer(request))
            if number % ANSWERS_PER_YIELD == 0:
                await asyncio.sleep(0)

    def _answer(self, request: Request) -> Answer:
        body, texts = request.body, request.texts
        roles = [message["role"] for message in request.messages]
        rules, message = read_conversation(roles, texts, self._contract)
        may_call = body.get("tools") and body.get("tool_choice") != "none" and roles[-1] != "tool"
        calls = call_tool(body["tools"], message) if may_call else ""
        text = "" if calls else write_answer(rules, message, self._contract)
        read, written = sum(map(len, texts)) // 4, len(text or calls) // 4
        return Answer(text, "complete", "mock", read, written, tool_calls=calls)
