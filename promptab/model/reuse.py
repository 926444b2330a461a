"""Whether a stored answer is still the one that the server would give."""

from promptab.model.providers import provider_named
from promptab.model.truncation import truncation
from promptab.records.answer import Answer
from promptab.records.request import Request


def is_reusable(answer: Answer, request: Request, version: int, is_offline: bool) -> bool:
    """`version` is that of the cache when the answer was stored."""
    if version == 1 and _may_be_misread(answer, request):
        return False
    window, prompt = request.target.model.window, answer.prompt_tokens or 0
    if is_offline:
        return True
    has_outgrown = answer.window and prompt + (answer.completion_tokens or 0) > answer.window
    if has_outgrown or (answer.ending == "cut_off" and not _has_reached_cap(answer, request)):
        # The window shaped this answer, so it holds only while that is known to be the same.
        return window is not None and window == answer.window
    return window is None or prompt <= window


def _has_reached_cap(answer: Answer, request: Request) -> bool:
    options = request.target.options
    cap = options.get("max_tokens") or options.get("max_completion_tokens")
    # LM Studio counts one token short at the cap.
    return cap is not None and (answer.completion_tokens or cap) >= cap - 1


def _may_be_misread(answer: Answer, request: Request) -> bool:
    """Version 1 missed some requests that were cut, and some answers in the reasoning field."""
    model = request.target.model
    if answer.ending == "reasoning_only" and "response_format" in request.target.options:
        return True
    seen = answer._replace(window=answer.window or model.window)
    may_be_cut = provider_named(model.provider).may_have_cut(request, seen)
    return may_be_cut or bool(truncation(request, answer.prompt_tokens))
