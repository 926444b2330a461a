"""Ollama, which cuts a request to its context window and does not say so."""

from typing import Any

from promptab.model.providers.base import Api, Description, Provider, find_named
from promptab.model.reply import as_count, objects
from promptab.model.truncation import least_tokens
from promptab.records.answer import Answer, Failure, Outcome, Overflow
from promptab.records.request import Request, request_body

# Ollama's smallest default, for when the model is not loaded.
DEFAULT_WINDOW = 4096
# More than any chat template adds: in all, and for each message.
TEMPLATE_TOKENS, TOKENS_PER_TURN = 256, 16
# A request of one turn is cut to the window, or by some versions to half of it.
LEAST_SHARE_KEPT = 0.45
_USUAL_WINDOWS = [2**power for power in range(9, 19)]


class Ollama(Provider):
    messages = {
        "malformed": "error parsing tool call: |prediction aborted, token repeat limit reached",
        "unknown_model": "^model .{0,200} not found",
        "overflow": "input length exceeds|longer than the context length",
    }
    keeps_many_prefixes = False
    enforces_any_schema = True

    async def is_at(self, api: Api) -> bool:
        return any("digest" in model for model in await _models(api, "/api/tags"))

    async def describe(self, api: Api, name: str, entry: dict[str, Any]) -> Description:
        digest = find_named(await _models(api, "/api/tags"), "name", name).get("digest")
        facts = Description.of_entry(entry).facts | {"digest": digest}
        return Description(facts, bool(digest) and not _is_remote(name), await _window(api, name))

    def may_have_cut(self, request: Request, answer: Answer) -> bool:
        window, messages = answer.window or DEFAULT_WINDOW, request.messages
        # No token is shorter than a byte.
        most = request.size + TOKENS_PER_TURN * len(messages)
        if most + TEMPLATE_TOKENS < window or _is_remote(request.target.model.name):
            return False
        # Earlier turns are dropped whole, which can leave any count.
        return len(messages) > 2 or (answer.prompt_tokens or window) >= window * LEAST_SHARE_KEPT

    async def check_fit(self, api: Api, request: Request, answer: Answer) -> Outcome:
        name = request.target.model.name
        answer = answer._replace(window=await _window(api, name))
        if not self.may_have_cut(request, answer):
            return answer
        # Only Ollama's own endpoint can be told not to cut. It has the prompt cached by now.
        whole = {"model": name, "truncate": False, "stream": False, "options": {"num_predict": 1}}
        reply = await api.post("/api/chat", request_body(whole, request.messages, request.tools))
        is_refused = reply.is_error and self.cause_of(reply.error) == "overflow"
        # Older versions cannot be told, so the counts must agree too.
        probed = as_count(reply.document.get("prompt_eval_count")) or 0
        if is_refused or _counts_show_cut(request, answer, probed):
            window = f" to its window of {answer.window:,} tokens" if answer.window else ""
            return Overflow(f"Ollama cut the request{window}")
        if reply.is_error and not _counts_show_fit(request, answer):
            return Failure(
                f"Ollama may have cut the request, and /api/chat did not say ({reply.describe()})",
                "Allow calls to /api/chat, or give the model a larger window",
            )
        return answer


def _counts_show_cut(request: Request, answer: Answer, probed: int) -> bool:
    """Whether the request filled the window, or has more tokens than were read."""
    if not (read := answer.prompt_tokens):
        return False
    is_full = answer.window is not None and read >= answer.window
    return is_full or read < max(least_tokens(request), probed - TEMPLATE_TOKENS)


def _counts_show_fit(request: Request, answer: Answer) -> bool:
    """Whether no cut could have left this count of tokens."""
    if not (read := answer.prompt_tokens):
        return False
    lengths = [answer.window, answer.window // 2] if answer.window else _USUAL_WINDOWS
    if any(abs(read - length) <= TOKENS_PER_TURN for length in lengths):
        return False
    # A turn is dropped only if it does not fit beside those that are kept.
    earlier = [len(text.encode()) + TOKENS_PER_TURN for text in request.texts[1:-1]]
    return not earlier or read + max(earlier) < (answer.window or DEFAULT_WINDOW)


async def _models(api: Api, path: str) -> list[dict[str, Any]]:
    return objects((await api.get(path)).get("models"))


async def _window(api: Api, name: str) -> int | None:
    """Known only while the model is loaded."""
    return as_count(find_named(await _models(api, "/api/ps"), "name", name).get("context_length"))


def _is_remote(name: str) -> bool:
    return name.endswith(("-cloud", ":cloud"))


PROVIDER = Ollama()
