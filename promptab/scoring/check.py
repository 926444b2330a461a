"""The interface that every check implements."""

from typing import NamedTuple

from promptab.records.case import Message


class Question(NamedTuple):
    """A model call that a check needs. Equal questions share one reply."""

    # The section of the settings that names the model to ask.
    section: str
    # The role and the content of each message.
    turns: tuple[tuple[str, str], ...]

    @property
    def messages(self) -> list[Message]:
        return [{"role": role, "content": content} for role, content in self.turns]
