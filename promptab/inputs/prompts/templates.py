"""One message's text, with places to fill."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from promptab.inputs.prompts.values import for_template, printed
from promptab.text import squash

MAX_CHARACTERS = 8_000_000
TOO_LONG = f"renders more than {MAX_CHARACTERS:,} characters. Make it shorter"
PLACEHOLDER = re.compile(r"\{\{( *\w[^{}\n]*)\}\}")
_JINJA = re.compile(r"\{[{%#]")


class TemplateError(Exception):
    """`line` counts within the template."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class MissingValue(TemplateError):
    def __init__(self, name: str, line: int) -> None:
        remedy = "Give it under Variables, or in a column of that name"
        super().__init__(f"{name} has no value. {remedy}", line)


class Name(NamedTuple):
    written: str
    line: int


class Template(NamedTuple):
    # By squashed name, as are the values that it is filled with.
    names: Mapping[str, Name]
    fill: Callable[[Mapping[str, Any]], str]


def has_jinja(text: str) -> bool:
    return bool(_JINJA.search(text))


def compile_template(text: str, variables: Sequence[str] | None) -> Template | None:
    """With `variables`, only those are filled. None if there is nothing to fill."""
    if variables is None and has_jinja(text):
        from promptab.inputs.prompts.jinja import compile_jinja

        return compile_jinja(text)
    declared, names = set(map(squash, variables or ())), {}
    for found in PLACEHOLDER.finditer(text) if declared else ():
        if (name := squash(found[1])) in declared and name not in names:
            names[name] = Name(found[1].strip(), text.count("\n", 0, found.start()) + 1)

    def fill(values: Mapping[str, Any]) -> str:
        if missing := next((names[name] for name in names if name not in values), None):
            raise MissingValue(*missing)
        texts = {name: printed(for_template(values[name])) for name in names}
        filled = PLACEHOLDER.sub(lambda found: texts.get(squash(found[1]), found[0]), text)
        if len(filled) > MAX_CHARACTERS:
            raise TemplateError(TOO_LONG, 1)
        return filled

    return Template(names, fill) if names else None
