"""The interface that every check implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from promptab.records.answer import Answer
from promptab.records.case import Case, Message, Tool
from promptab.records.check_result import CheckResult
from promptab.scoring.reading import Fault


@dataclass(slots=True)
class Reading:
    """An answer as checks see it."""

    answer: Answer
    case: Case
    # The parsed answer. None if there is a fault, or if tool calls stand in place of text.
    fields: dict[str, Any] | None = None
    # The text of the contract's text field.
    text: str = ""
    # Why the answer is unreadable. Checks of its text then fail with no reason of their own.
    fault: Fault | None = None
    # The tools that the request offered.
    tools: Sequence[Tool] = ()
    # The prompt's own pattern for its answer, which overrides the contract's `Extract`.
    extract: str | None = None


class Question(NamedTuple):
    """A model call that a check needs. Equal questions share one reply."""

    # The section of the settings that names the model to ask.
    section: str
    # The role and the content of each message.
    turns: tuple[tuple[str, str], ...]
    # The same question as an earlier release put it. A cached reply to that still counts.
    earlier: "Question | None" = None

    @property
    def messages(self) -> list[Message]:
        return [{"role": role, "content": content} for role, content in self.turns]


class Judged(NamedTuple):
    """One of the project's questions, as the judge gets it for one answer."""

    # The criterion's name. All of the cases' own criteria share one.
    name: str
    # As its author wrote it, and as this case fills it.
    template: str
    text: str
    question: Question
    # Whether it asks for correctness, if its author has said.
    correctness: bool | None


Replies = Mapping[Question, Answer]


class Check(ABC):
    """One way to judge answers. It is built once per run, and does no I/O."""

    # The section of the settings whose model `questions` are for. None if there never are any.
    asks: str | None = None

    @abstractmethod
    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        """Judge an answer, given a reply to each question. Empty if the check does not apply."""

    def needs_text(self, case: Case) -> bool:
        """Whether an answer to this case fails if it holds only tool calls."""
        return False

    def questions(self, reading: Reading) -> Sequence[Question]:
        """The model calls that `results` needs for this answer."""
        return ()

    def most_questions(self, case: Case) -> int:
        """How many questions an answer to this case can need."""
        return 0
