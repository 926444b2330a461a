"""Writing a case and its answer as turns of the parent prompt."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from promptab.inputs.prompts.rendering import Renderer, awaits_answer
from promptab.inputs.prompts.templates import PLACEHOLDER, compile_template, has_jinja
from promptab.records.answer import Answer
from promptab.records.case import Case, Message
from promptab.reports.wording import value_text
from promptab.text import digest
from promptab.tuning.improve.search import Search
from promptab.tuning.parts import Parts

# A brace that would open a tag, and the line endings that a template does not keep.
_READ_BY_JINJA = re.compile(r"\{(?=[{%#\r]|\n\Z)|\r|\n\Z")
# Servers refuse a call without a result, and some a result without a reply.
_RESULT, _REPLY = "OK", "Done."


class Turns:
    """Examples go after the parent's instructions and its own examples, and before the question."""

    def __init__(self, search: Search) -> None:
        self._parts, self._renderer = search.parts, Renderer(search.parent)
        self._variables = search.parts.settings.get("variables")
        roles = [message["role"] for message in search.parts.messages]
        self._place = len(roles)
        asks = self._renderer.uses_message or not all(map(awaits_answer, search.cases))
        if asks and "user" in roles:
            self._place -= roles[::-1].index("user") + 1
        while self._place and roles[self._place - 1] == "user":
            self._place -= 1
        self._shared = set(self._opening_lines(search.cases[0]))
        for case in search.cases if self._renderer.names else ():
            self._shared &= set(self._opening_lines(case))

    def question(self, case: Case) -> list[Message] | None:
        """Return the turns that put this case, or None if they cannot stand within a prompt."""
        turns = self._renderer.messages(case)[self._place :]
        while turns and turns[-1]["role"] == "assistant":
            turns.pop()
        roles = [turn["role"] for turn in turns]
        if "user" not in roles or {"system", "developer"}.intersection(roles):
            return None
        # An answer makes no sense without what the case puts into the instructions.
        if own := [line for line in self._opening_lines(case) if line not in self._shared]:
            asking = turns[first := roles.index("user")]
            turns[first] = asking | {"content": "\n".join([*own, "", asking["content"]])}
        return self._as_text(turns)

    def answer(self, case: Case, answer: Answer) -> list[Message] | None:
        """Return the turns that give this answer, or None if they cannot be kept as text."""
        if not answer.tool_calls:
            return self._as_text([{"role": "assistant", "content": answer.text}])
        calls = [
            {
                # Mistral takes no other length.
                "id": digest([case.id, number])[:9],
                "type": "function",
                "function": {"name": call["name"], "arguments": value_text(call["arguments"])},
            }
            for number, call in enumerate(json.loads(answer.tool_calls))
        ]
        return self._as_text(
            [
                {"role": "assistant", "content": answer.text or None, "tool_calls": calls},
                *({"role": "tool", "content": _RESULT, "tool_call_id": c["id"]} for c in calls),
                {"role": "assistant", "content": _REPLY},
            ]
        )

    def parent_with(self, turns: Sequence[Message]) -> Parts:
        messages, place = self._parts.messages, self._place
        return replace(self._parts, messages=(*messages[:place], *turns, *messages[place:]))

    def _opening_lines(self, case: Case) -> list[str]:
        opening = self._renderer.messages(case)[: self._place] if self._renderer.names else []
        return [line for m in opening for line in (m["content"] or "").splitlines() if line.strip()]

    def _as_text(self, turns: list[Message]) -> list[Message] | None:
        """Escape the turns, so that none is filled as a template. None if that cannot be done."""
        if self._variables is not None:
            is_filled = any(compile_template(t["content"] or "", self._variables) for t in turns)
            return None if is_filled else turns
        if PLACEHOLDER.search(json.dumps([t.get("tool_calls") for t in turns], ensure_ascii=False)):
            return None
        return [t | {"content": t["content"] and _escaped(t["content"])} for t in turns]


def _escaped(text: str) -> str:
    if not has_jinja(text):
        return text
    return _READ_BY_JINJA.sub(lambda found: f"{{{{ {json.dumps(found[0])} }}}}", text)
