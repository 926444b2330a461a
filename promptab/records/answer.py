"""What comes back for a request: an answer, or the reason why there is none."""

from typing import Literal, NamedTuple

from promptab.errors import PromptabError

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
    # Set if the server called the request wrong: the remedy if it answers no other either.
    settings_remedy: str = ""
    # If nothing has been answered, so many cases in a row show that the cause is not in them.
    cases_to_tell: int = 12
    # What ends the run if so, where the reply gives a cause that would apply to every request.
    error: PromptabError | None = None
    # No request has been answered since, so the cause may be the server's and not the case's.
    may_be_outage: bool = False


Outcome = Answer | Overflow | Failure
