"""A prompt's instructions, and the checks on a new text for them, which take no call."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from promptab.errors import InputError
from promptab.inputs.prompts.rendering import Renderer
from promptab.inputs.prompts.templates import PLACEHOLDER, TemplateError, compile_template
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.text import fold, squash
from promptab.tuning.improve.rewrite.feedback import expected_of, inputs_of
from promptab.tuning.improve.search import Search

# The text of each message that may be rewritten, by its place in the prompt. It is gepa's form.
Candidate = Mapping[str, str]
Phrase = tuple[str, ...]

LEAST_LENGTH_ALLOWED = 2000
# A user turn with fewer words is only a frame for the case, such as "Message: {{ text }}".
LEAST_WORDS_IN_A_TURN = 8
# A copy is so many words in a row, or all of an input that has at least the smaller number.
COPIED_WORDS, LEAST_COPIED_WORDS = 8, 3
# Thai, Japanese and Chinese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+")


class Dropped(Exception):
    """A proposal that is not tried. The text completes "It ...", for the report."""


class Instructions:
    """The system messages, and the user turns that instruct. Example turns stay as they are."""

    def __init__(self, search: Search) -> None:
        self._search, self._messages = search, search.parts.messages
        self._prompts: dict[tuple[str, ...], Variant] = {}
        self.renderer = Renderer(search.parent)
        self.original = {str(n): self._messages[n]["content"] for n in self._places()}
        if not self.original:
            raise InputError(
                f"{search.parent.file}: has no instructions to rewrite. Add a system message."
            )
        self._prompts[(*self.original.values(),)] = search.parent
        self._own = _phrases(search.parent.text)
        answers = Counter(text for case in search.cases for text in expected_of(case).values())
        self._labels = {text for text, count in answers.items() if count > 1}
        self._of_cases = {phrase[:COPIED_WORDS] for phrase in self._texts(search.cases)}

    def prompt(self, candidate: Candidate) -> Variant:
        if (key := (*candidate.values(),)) not in self._prompts:
            messages = tuple(
                message | {"content": candidate[str(n)]} if str(n) in candidate else message
                for n, message in enumerate(self._messages)
            )
            self._prompts[key] = self._search.prompt(replace(self._search.parts, messages=messages))
        return self._prompts[key]

    def longest(self, place: str) -> int:
        stated = self._search.project.settings.experiment.max_rewrite_length
        return stated or max(2 * len(self.original[place]), LEAST_LENGTH_ALLOWED)

    def variables(self, text: str) -> dict[str, str]:
        """Return the names that it uses as written, by their squashed form."""
        if "variables" in self._search.parts.settings:
            return {squash(name): name.strip() for name in PLACEHOLDER.findall(text)}
        template = compile_template(text, None)
        return {key: name.written for key, name in template.names.items()} if template else {}

    def note_shown(self, cases: Iterable[Case]) -> None:
        """Refuse any part of these from now on. Of other cases, only the opening is known."""
        for words in self._texts(cases):
            self._of_cases.update(_runs(words, COPIED_WORDS))

    def check(self, candidate: Candidate, place: str, text: str) -> None:
        """Raise `Dropped` if this text may not take that place."""
        if not text:
            raise Dropped("had no text")
        if len(text) > (most := self.longest(place)):
            raise Dropped(f"had over {most:,} characters (Experiment.MaxRewriteLength)")
        if (_phrases(text) - self._own) & self._of_cases:
            raise Dropped("copied from a case")
        try:
            old, new = self.variables(self.original[place]).keys(), self.variables(text).keys()
            if old != new:
                raise Dropped("lost a variable" if old - new else "added a variable")
            proposed = self.prompt({**candidate, place: text})
        except (TemplateError, InputError):
            raise Dropped("broke the template") from None
        if text == candidate[place].strip() or proposed is self.prompt(candidate):
            raise Dropped("changed nothing")

    def _places(self) -> list[int]:
        roles = [message["role"] for message in self._messages] + [None]
        places, frames = list[int](), list[int]()
        for n, message in enumerate(self._messages):
            text = message.get("content") or ""
            if roles[n] in ("system", "developer"):
                places.append(n)
            elif roles[n] == "user":
                is_asking = "user" not in roles[n + 1 :] and self._is_filled(text)
                if is_asking or roles[n + 1] != "assistant":
                    is_long = len(_words(PLACEHOLDER.sub("", text))) >= LEAST_WORDS_IN_A_TURN
                    (places if is_long else frames).append(n)
        return places or frames[-1:]

    def _is_filled(self, text: str) -> bool:
        template = compile_template(text, self._search.parent.variables)
        return bool(template and template.names)

    def _texts(self, cases: Iterable[Case]) -> Iterable[Phrase]:
        """Yield the words of each input, and of each expected answer that is long and no label."""
        for case in cases:
            yield from map(_words, inputs_of(self.renderer, case).values())
            for text in {*expected_of(case).values()} - self._labels:
                if len(words := _words(text)) >= COPIED_WORDS:
                    yield words


def _words(text: str) -> Phrase:
    return tuple(_WORD.findall(fold(text)))


def _runs(words: Phrase, length: int) -> Iterable[Phrase]:
    return (words[start : start + length] for start in range(len(words) - length + 1))


def _phrases(text: str) -> set[Phrase]:
    words = _words(text)
    return {run for n in range(LEAST_COPIED_WORDS, COPIED_WORDS + 1) for run in _runs(words, n)}
