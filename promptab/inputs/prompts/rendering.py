"""The messages that a prompt sends for a case."""

from collections.abc import Mapping
from typing import Any

from promptab.errors import InputError
from promptab.inputs.prompts.templates import MissingValue, Name, TemplateError, compile_template
from promptab.inputs.prompts.values import Sources
from promptab.records.case import Case, Message
from promptab.records.prompt import Prompt
from promptab.text import squash

MESSAGE = "usermessage"


class RenderError(Exception):
    """A template failed for one case. The message names the file and the line."""

    def __init__(self, place: str, cause: TemplateError) -> None:
        super().__init__(f"{place}: {cause}")
        self.place, self.reason = place, str(cause)
        self.is_missing_value = isinstance(cause, MissingValue)


def awaits_answer(case: Case) -> bool:
    """Whether the case's own turns end in something for the model to answer."""
    return bool(case.message or (case.history and case.history[-1]["role"] in ("user", "tool")))


class Renderer:
    def __init__(self, prompt: Prompt, file: str | None = None) -> None:
        """Compile the templates. `file` names the prompt in errors."""
        self._prompt = prompt
        self._file = file or prompt.file
        self._messages = prompt.messages or ({"role": "system", "content": prompt.text},)
        self._templates = {}
        # Each name that is used, by its squashed form, with the place of its first use.
        self.names: dict[str, tuple[str, str]] = {}
        for number, message in enumerate(self._messages):
            try:
                template = compile_template(message.get("content") or "", prompt.variables)
            except TemplateError as error:
                raise InputError(f"{self._place(number, error.line)}: {error}.") from None
            if template:
                self._templates[number] = template
                self._add_names(number, template.names)
        self._alias = squash(prompt.message_column or MESSAGE)
        self.uses_message = MESSAGE in self.names or self._alias in self.names

    def messages(self, case: Case) -> list[Message]:
        """Raises `RenderError`."""
        messages = self._filled(case) if self._templates else list(self._messages)
        if not self._prompt.messages and (self.uses_message or not awaits_answer(case)):
            messages[0] = {"role": "user", "content": messages[0]["content"]}
        if case.message and not self.uses_message:
            return [*messages, *case.turns]
        if not case.history:
            return messages
        asked = [place for place, message in enumerate(messages) if message["role"] == "user"]
        # A history that ends in a question or a tool's result follows a prompt that asks nothing.
        is_last = not asked or (
            awaits_answer(case) and not case.message and messages[-1]["role"] != "user"
        )
        place = len(messages) if is_last else asked[-1]
        return [*messages[:place], *case.history, *messages[place:]]

    def values(self, case: Case) -> dict[str, Any]:
        """What the templates can be filled with, by squashed name."""
        values = case.values
        if case.sources and "sources" in self.names and values["sources"] is case.sources:
            values["sources"] = Sources(case.sources)
        if MESSAGE in values:
            values[self._alias] = values[MESSAGE]
        return values

    def _filled(self, case: Case) -> list[Message]:
        messages, values = list(self._messages), self.values(case)
        for number, template in self._templates.items():
            try:
                messages[number] = messages[number] | {"content": template.fill(values)}
            except TemplateError as error:
                raise RenderError(self._place(number, error.line), error) from None
        return messages

    def _add_names(self, number: int, names: Mapping[str, Name]) -> None:
        for key, name in names.items():
            self.names.setdefault(key, (name.written, self._place(number, name.line)))

    def _place(self, number: int, line: int) -> str:
        if number >= len(self._prompt.starts):
            return f"{self._file}, message {number + 1}, line {line}"
        start, is_verbatim = self._prompt.starts[number]
        return f"{self._file}, line {start + (line - 1) * is_verbatim}"
