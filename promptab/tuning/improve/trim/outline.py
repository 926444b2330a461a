"""The parts of a prompt that may be removed, and the prompt that keeps only some of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from promptab.inputs.prompts.templates import compile_template
from promptab.records.case import Message
from promptab.records.variant import Variant
from promptab.tuning.differences import Subset
from promptab.tuning.improve.trim.layout import Line, Sentence, lines_of
from promptab.tuning.parts import Parts


class Removal(NamedTuple):
    place: str
    text: str


class Outline:
    def __init__(self, parts: Parts, prompt: Variant) -> None:
        self._parts = parts
        self._first_line = None if prompt.messages else prompt.header.count("\n") + 1
        # By the message's position: the lines of an instruction, and the example that a turn is of.
        self._lines: dict[int, list[Line]] = {}
        self._examples: dict[int, Sentence] = {}
        texts = [message["content"] or "" for message in parts.messages]
        templates = [compile_template(text, prompt.variables) for text in texts]
        # An example with escaped braces is a template, but the same for every case.
        has_variable = [bool(template and template.names) for template in templates]
        found = []
        for turns in _exchanges(parts.messages):
            # A turn with a variable, and then the start of its answer, is no example.
            if len(turns) > 1 and not (turns[-1] == len(texts) - 1 and has_variable[turns[0]]):
                text = " / ".join(filter(None, (texts[at] for at in turns)))
                found.append(Sentence(text, any(has_variable[at] for at in turns)))
                self._examples |= dict.fromkeys(turns, found[-1])
            elif parts.messages[at := turns[0]]["role"] in ("system", "developer", "user"):
                self._lines[at] = lines_of(texts[at], bool(templates[at]))
                found += [s for line in self._lines[at] if not line.opener for s in line.sentences]
        self._fixed = [each for each in found if each.is_fixed]
        # In the order of the prompt. A `Subset` holds positions in this list.
        self.removable = [each for each in found if not (each.is_fixed or each.is_heading)]

    def keeping(self, kept: Subset) -> Parts | None:
        """None if that leaves a user's turn, or the whole prompt, empty."""
        shown, messages = self._shown(kept), []
        for at, message in enumerate(self._parts.messages):
            if lines := self._lines.get(at):
                if text := _text(message["content"], lines, shown):
                    messages.append(message | {"content": text})
                elif message["role"] == "user":
                    return None
            elif at not in self._examples or self._examples[at] in shown:
                messages.append(message)
        return replace(self._parts, messages=tuple(messages)) if messages else None

    def removals(self, kept: Subset) -> Iterator[Removal]:
        shown = self._shown(kept)
        for at in range(len(self._parts.messages)):
            example = self._examples.get(at)
            if example and example not in shown and example is not self._examples.get(at - 1):
                yield Removal(f"the example at message {at + 1}", example.text)
            message = "" if self._first_line else f"message {at + 1}, "
            for line in (line for line in self._lines.get(at, ()) if not line.opener):
                first, more = (self._first_line or 1) + line.number, line.text.count("\n")
                place = message + (f"lines {first} to {first + more}" if more else f"line {first}")
                gone = [(n, s) for n, s in enumerate(line.sentences, 1) if s not in shown]
                if len(gone) == len(line.sentences):
                    yield Removal(place, line.text)
                else:
                    yield from (Removal(f"{place}, sentence {n}", s.text) for n, s in gone)

    def _shown(self, kept: Subset) -> set[Sentence]:
        shown, added = set[Sentence](), {*self._fixed, *(self.removable[part] for part in kept)}
        while added:
            shown |= added
            added = {each.parent for each in added if each.parent} - shown
        return shown


def _exchanges(messages: tuple[Message, ...]) -> list[list[int]]:
    """Group each user's turn with the replies to it. Any other message stands alone."""
    groups: list[list[int]] = []
    for at, message in enumerate(messages):
        is_reply = message["role"] in ("assistant", "tool")
        if is_reply and groups and messages[groups[-1][0]]["role"] == "user":
            groups[-1].append(at)
        else:
            groups.append([at])
    return groups


def _text(whole: str, lines: list[Line], shown: set[Sentence]) -> str:
    """Where lines are removed, the widest of the gaps around them stays."""
    if all(each in shown for line in lines if not line.opener for each in line.sentences):
        return whole
    kept, gap = list[str](), 0
    for line in lines:
        gap = max(gap, line.blank_lines_before)
        if text := "".join(s.text for s in line.sentences if (line.opener or s) in shown):
            has_gap = kept and (line.blank_lines_before or not line.opener)
            kept += [""] * (gap if has_gap else 0) + [line.indent + text.lstrip()]
            gap = 0
    return "\n".join(kept) + whole[len(whole.rstrip("\n")) :] if kept else ""
