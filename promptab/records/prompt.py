"""A prompt file, as it was read."""

from typing import Any

from pydantic import BaseModel

from promptab.records.case import Message, Tool
from promptab.text import digest


# Unknown keys are kept, since the promotion record seals those that a later release wrote.
class Prompt(BaseModel, frozen=True, extra="allow"):
    file: str
    # A text file's front matter.
    header: str = ""
    # A text file's template. For a list of messages, all of them as one text to read.
    text: str
    owner: str | None = None
    date: str | None = None
    notes: str | None = None
    # The prompt that `improve` made it from, and how.
    parent: str | None = None
    method: str | None = None
    # The keys of the cases that its examples were taken from, and of their groups.
    cases_shown: tuple[str, ...] = ()
    # The only names to fill. None if the templates are Jinja.
    variables: tuple[str, ...] | None = ()
    # Sampling settings, by their names in Python.
    overrides: dict[str, Any] = {}
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    # Overrides the contract's `Extract`. Empty takes the whole answer.
    extract: str | None = None
    # The name that the cases' file gives to UserMessage, if the prompt uses it.
    message_column: str | None = None
    # Other tools' front matter.
    metadata: dict[str, Any] = {}
    # All of a YAML or JSON file.
    document: str | None = None
    # For errors: the line on which each template starts, and whether its lines are the file's.
    starts: tuple[tuple[int, bool], ...] = ()

    @property
    def hash(self) -> str:
        return digest(self.text)

    @property
    def source(self) -> str:
        return self.document or f"{self.header}{self.text}\n"

    @property
    def content(self) -> list[Any]:
        """All that decides what is sent and read. Stored keys hold it, so it only ever grows."""
        later = [self.variables is None, self.messages, self.tools, self.message_column]
        first = [self.hash, sorted(self.variables or ()), *([digest(later)] if any(later) else [])]
        return first if self.extract is None else [*first, ["extract", self.extract]]
