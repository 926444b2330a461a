"""A prompt taken apart: its settings, tools and messages, and the sentences of a long line."""

import re
from dataclasses import dataclass
from typing import Any

from promptab.inputs.prompts.rendering import Renderer, awaits_answer
from promptab.inputs.prompts.templates import has_jinja
from promptab.records.case import Case, Message, Tool
from promptab.records.variant import Variant

# A line with more characters than this is taken apart into its sentences.
LONG_LINE = 100
# Each match is text that holds no end of a sentence, or else the group is such an end.
_SENTENCE_END = re.compile(
    r"""\{\{[^{}]*\}\} | \{%[^{}]*%\} | ^\s*\d+\. | \b(?:e\.g|i\.e|vs|cf)\.
    | ( [.!?]["')\]*\u201d]{0,3}(?=\s+\S) | [\u3002\uff01\uff1f](?=\s*\S) )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Parts:
    """All that decides a variant's requests, and how their answers are read."""

    # By their keys in front matter.
    settings: dict[str, Any]
    tools: tuple[Tool, ...]
    messages: tuple[Message, ...]
    # An entry of `Models`, or None for `Llm`.
    model: str | None


def parts_of(prompt: Variant, case: Case) -> Parts:
    """A text file is one message, in the role that it has for the case."""
    settings = {"model" if k == "model_id" else k: v for k, v in prompt.overrides.items()}
    if prompt.extract is not None:
        settings["extract"] = prompt.extract
    # A text without braces has no variables, whether or not it says so.
    if prompt.variables is not None and (prompt.variables or has_jinja(prompt.text)):
        settings["variables"] = list(prompt.variables)
    role = "user" if Renderer(prompt).uses_message or not awaits_answer(case) else "system"
    messages = prompt.messages or ({"role": role, "content": prompt.text},)
    return Parts(settings, prompt.tools, messages, prompt.model)


def sentences(line: str) -> list[str]:
    """Each has the space before it, so that they join to give the line."""
    ends = [found.end() for found in _SENTENCE_END.finditer(line) if found[1]]
    return [line[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
