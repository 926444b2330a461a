"""Reading a server's error as the model's own failure, a passing fault, or a reason to stop."""

import re

from promptab.errors import InputError, PromptabError, Unanswered
from promptab.model.faults import Busy, Crowded, Fault, RateLimited
from promptab.model.providers import Provider
from promptab.model.providers.base import Cause
from promptab.model.reply import ErrorBody, Reply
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
# What stands before a parameter's name in a message that is about it, and does not just quote it.
_ABOUT = (
    "(^|(invalid|unknown|unrecognized|unsupported|does not( support)?)"
    "( (name|parameter|argument|field|value|type|for))*:? )['\"`]?"
)
_CORRECT_CASES = "Correct those cases"


def read_error(reply: Reply, provider: Provider, section: str) -> Outcome:
    """Raises a `Fault` if asking again may help, and an error if no request can succeed."""
    error, detail = reply.error, reply.describe()
    match cause := provider.cause_of(error):
        case "malformed" | "blocked" | "cut_off":
            return Answer(detail, cause)
        case "overflow":
            return Overflow(detail)
        case "crowded":
            raise Crowded(detail)
    is_unpaid = error.status == 402 and reply.retry_after is None
    if fatal := _fatal_error("no_quota" if is_unpaid and not cause else cause, detail, section):
        # A status or a code cannot be a quotation of the case, as a message can.
        if is_unpaid or provider.cause_of(error._replace(message="")) in ("bad_key", "no_quota"):
            raise fatal
        return Failure(detail, "Run again, correct those cases", error=fatal)
    if too_long := _too_long_a_wait(reply):
        fatal = None if error.status >= 500 else Unanswered(f"The server sent {too_long}.")
        return Failure(too_long, "Run again later", error=fatal)
    raise_if_transient(reply, provider)
    if error.status < 300:
        raise Fault(detail)
    return _refusal(error, detail, section)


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


def _fatal_error(cause: Cause | None, detail: str, section: str) -> PromptabError | None:
    """Return the error for a cause that would apply to every request."""
    match cause:
        case "bad_key":
            return InputError(
                f"The server refused the API key ({detail}). Correct {section}.ApiKey."
            )
        case "unknown_model":
            return InputError(
                f"The server has no such model ({detail}). Load it, or correct {section}.ModelId."
            )
        case "no_endpoint":
            return InputError(
                f"No chat endpoint, or no such model, is at that address ({detail}). "
                f"Correct {section}.BaseUrl, which usually ends in /v1, or {section}.ModelId."
            )
        case "no_quota":
            return Unanswered(f"The account is out of quota ({detail}). Add credit, or wait.")
    return None


def _refusal(error: ErrorBody, detail: str, section: str) -> Failure:
    if error.status == 403:
        return Failure(detail, _CORRECT_CASES, f"Check what {section}.ApiKey may do")
    remedies = {pattern: f"Correct {section}.{key}" for pattern, key in _SETTINGS.items()}
    for pattern, remedy in remedies.items():
        if re.search(pattern, error.param) or re.search(f"{_ABOUT}({pattern})", error.message):
            return Failure(detail, remedy, remedy, cases_to_tell=1)
    for pattern, remedy in remedies.items():
        if re.search(pattern, error.message):
            return Failure(detail, _CORRECT_CASES, remedy, cases_to_tell=2)
    return Failure(detail, _CORRECT_CASES, f"Correct the settings under {section}")


def _too_long_a_wait(reply: Reply) -> str | None:
    wait = reply.retry_after or 0
    return f"a wait of {wait:,.0f} s ({reply.describe()})" if wait > LONGEST_RETRY_AFTER else None
