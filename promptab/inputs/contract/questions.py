"""A question for the judge, as a template that each case fills."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from promptab.inputs.prompts.templates import (
    Template,
    TemplateError,
    compile_template,
)
from promptab.inputs.prompts.values import Sources
from promptab.records.case import Case
from promptab.text import excerpt, squash

_OUTPUT = re.compile(r"\{\{[-+]?(.*?)-?\}\}", re.DOTALL)


class Filled(NamedTuple):
    """A question for one case."""

    text: str
    # With `<name>` in place of each value, so that it holds only its author's words.
    outline: str


def fill_question(question: str, case: Case, message_column: str | None) -> Filled:
    """Raises `TemplateError`."""
    whole, outline, bare = question_templates(question)
    if not whole:
        return Filled(question, question)
    values = question_values(case, message_column)
    return Filled(whole.fill(values), outline.fill(values) if outline else bare)


def question_values(case: Case, message_column: str | None) -> dict[str, Any]:
    """What a question can be filled with, by squashed name."""
    values = case.values
    if case.sources and values["sources"] is case.sources:
        values["sources"] = Sources(case.sources)
    if case.message and message_column:
        values[squash(message_column)] = case.message
    if (reference := case.column("Reference")) is not None:
        values["reference"] = reference
    if case.expected:
        values["expected"] = case.expected
    return values | {f"expected{squash(name)}": value for name, value in case.expected.items()}


class Templates(NamedTuple):
    # Each is None if it has nothing to fill.
    whole: Template | None
    outline: Template | None
    outline_text: str


@lru_cache(maxsize=1024)
def question_templates(question: str) -> Templates:
    text = _OUTPUT.sub(lambda found: f"<{found[1].strip()}>", question)
    try:
        return Templates(compile_template(question, None), compile_template(text, None), text)
    except TemplateError as error:
        # The rest of its message is a remedy for prompts.
        said = str(error).partition(". To send")[0]
        raise ValueError(
            f'"{excerpt(question)}" is {said}. To send braces as they are, put them between '
            "{% raw %} and {% endraw %}"
        ) from None
