"""Reading a server's error as the model's own failure, a passing fault, or a reason to stop."""

import re

from promptab.errors import InputError, Unanswered
from promptab.model.faults import Busy, Crowded, Fault, RateLimited
from promptab.model.providers import Provider
from promptab.model.reply import Reply
from promptab.records.answer import Answer, Failure, Outcome, Overflow

LONGEST_RETRY_AFTER = 120
_SETTINGS = {
    "response_format|json_schema": "ResponseFormat",
    "max_(completion_)?tokens": "MaxTokens",
    "temperature": "Temperature (null sends none)",
    "top_p": "TopP",
    r"\bseed\b": "Seed",
    "reasoning|support thinking": "ReasoningEffort",
}


def read_error(reply: Reply, provider: Provider, section: str) -> Outcome:
    error, detail = reply.error, reply.describe()
    match cause := provider.cause_of(error):
        case "malformed" | "blocked" | "cut_off":
            return Answer(detail, cause)
        case "overflow":
            return Overflow(detail)
        case "crowded":
            raise Crowded(detail)
        case "bad_key":
            raise InputError(
                f"The server refused the API key ({detail}). Correct {section}.ApiKey."
            )
        case "unknown_model":
            raise InputError(
                f"The server has no such model ({detail}). Load it, or correct {section}.ModelId."
            )
        case "no_endpoint":
            raise InputError(
                f"No chat endpoint, or no such model, is at that address ({detail}). "
                f"Correct {section}.BaseUrl, which usually ends in /v1, or {section}.ModelId."
            )
    if cause == "no_quota" or (error.status == 402 and reply.retry_after is None):
        raise Unanswered(f"The account is out of quota ({detail}). Add credit, or wait.")
    if error.status >= 500 and (too_long := _too_long_a_wait(reply)):
        return Failure(too_long, "Run again later")
    raise_if_transient(reply, provider)
    if error.status < 300:
        raise Fault(detail)
    if error.status == 403:
        return Failure(detail, f"Check what {section}.ApiKey may do", is_refusal=True)
    for pattern, key in _SETTINGS.items():
        if re.search(pattern, f"{error.param} {error.message}"):
            return Failure(detail, f"Correct {section}.{key}", is_refusal=True, is_conclusive=True)
    return Failure(detail, f"Correct the settings under {section}", is_refusal=True)


def raise_if_transient(reply: Reply, provider: Provider) -> None:
    if not reply.is_error:
        return
    status, wait = reply.error.status, reply.retry_after
    if too_long := _too_long_a_wait(reply):
        raise Unanswered(f"The server sent {too_long}.")
    if status == 429 or provider.cause_of(reply.error) == "loading":
        raise RateLimited(reply.describe(), 1 if wait is None else wait)
    if wait is not None:
        raise Busy(reply.describe(), wait)
    if status in (408, 409) or (status >= 500 and status != 501):
        raise Fault(reply.describe())


def _too_long_a_wait(reply: Reply) -> str | None:
    wait = reply.retry_after or 0
    return f"a wait of {wait:,.0f} s ({reply.describe()})" if wait > LONGEST_RETRY_AFTER else None
