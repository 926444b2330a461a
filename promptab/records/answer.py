"""What comes back for a request: an answer, or the reason why there is none."""

from typing import Literal, NamedTuple

Ending = Literal["complete", "cut_off", "blocked", "malformed", "reasoning_only"]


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
    # As JSON: a list of {"name": ..., "arguments": ...}. Empty if the model called no tool.
    tool_calls: str = ""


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
