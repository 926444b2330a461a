"""Reading a chat completion as the model's answer."""

import json
from contextlib import suppress

from promptab.model.faults import Fault
from promptab.model.providers import Provider
from promptab.model.reply import Reply, as_object, objects
from promptab.model.server_errors import read_error
from promptab.model.tool_calls import tool_calls_in
from promptab.model.truncation import truncation
from promptab.records.answer import Answer, Ending, Outcome, Overflow
from promptab.records.request import Request
from promptab.text import storable


def read_reply(reply: Reply, request: Request, provider: Provider, section: str) -> Outcome:
    """Raises a `Fault` if asking again may help. `section` names the settings, for errors."""
    if reply.is_error:
        return read_error(reply, provider, section)
    finish = reply.choice.get("finish_reason")
    if not reply.choice or finish in ("error", "abort"):
        raise Fault(f"a reply with no answer in it ({reply.describe()})")

    prompt_tokens, completion_tokens = provider.token_counts(as_object(reply.document.get("usage")))
    if loss := truncation(request, prompt_tokens):
        return Overflow(loss)
    text, ending = _read_message(reply, wants_json="response_format" in request.target.options)
    if finish in ("length", "repetition") and ending != "blocked":
        ending = "cut_off"
    model = storable(provider.answering_model(reply))
    calls = tool_calls_in(as_object(reply.choice.get("message")))
    return Answer(storable(text), ending, model, prompt_tokens, completion_tokens, tool_calls=calls)


def is_empty(reply: Reply, answer: Answer) -> bool:
    """Whether the model gave nothing at all: no text, reasoning, refusal or tool call."""
    return (
        not (answer.text.strip() or answer.tool_calls)
        and _read_message(reply, wants_json=False)[1] == "complete"
    )


def _read_message(reply: Reply, wants_json: bool) -> tuple[str, Ending]:
    message = as_object(reply.choice.get("message"))
    content = message.get("content")
    parts = [{"text": content}] if isinstance(content, str) else objects(content)
    spoken = [part for part in parts if part.get("type", "text") in ("text", "output_text")]
    text = "".join([str(part.get("text") or "") for part in spoken])
    if message.get("refusal") or str(reply.choice.get("finish_reason")).startswith(
        "content_filter"
    ):
        return text or str(message.get("refusal") or ""), "blocked"
    if text.strip() or tool_calls_in(message):
        return text, "complete"
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "")
    # Held to JSON from its first token, a model never closes its reasoning, so the answer is there.
    if wants_json and _is_object(reasoning):
        return reasoning, "complete"
    # OpenAI shows no reasoning, and only counts it.
    usage = as_object(reply.document.get("usage"))
    hidden = as_object(usage.get("completion_tokens_details")).get("reasoning_tokens")
    if reasoning or hidden or len(spoken) < len(parts):
        return text, "reasoning_only"
    return text, "malformed" if message.get("tool_calls") else "complete"


def _is_object(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict)
    return False
