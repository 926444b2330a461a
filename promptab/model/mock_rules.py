"""The rules that the mock finds in a prompt."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.shapes import Shape, canonical_text

_COMMON_WORDS = """the and for that this with are was has have our you your not but can from what
when how all any one who does its they their there will would into than then also such only other
another out which"""
_COMMON = frozenset(_COMMON_WORDS.split())
_BULLET = re.compile(r"\s*[-*]\s+[`\"']?([\w?-]+)[`\"']?\s*:\s+(.*)")
_CHOICES = re.compile(r"(?:\(|one of:? )((?:[\w-]+, )+(?:or )?[\w-]+(?: or [\w-]+)?)")
_SAY = re.compile(r"\b(?:say|mention|include|name|ask for|point to)\b([^\n]*\"[^\"\n]+\")", re.I)
_NEVER = r"\b(never|do not|don't)\b[^.\n]*"


def stems(text: str) -> set[str]:
    words = re.findall(r"[^\W_]{3,}", text.casefold())
    return set(map(_stem, set(words) - _COMMON))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return re.sub("(ing|ed|es|s|e)$", "", word)[:7]


@dataclass
class Choices:
    """The labels of one field, each with the words that the prompt describes it by."""

    cues: dict[str, set[str]] = field(default_factory=dict)
    fallback: str | None = None

    def describe(self, label: str, description: str = "") -> None:
        label = next((known for known in self.cues if known.casefold() == label.casefold()), label)
        self.cues.setdefault(label, set()).update(stems(f"{label} {description}"))
        if re.search(r"otherwise|(any|every)thing else", description, re.I):
            self.fallback = label

    def weights(self) -> dict[str, float]:
        """A word that describes few labels tells more."""
        counts = Counter(cue for cues in self.cues.values() for cue in cues)
        return {cue: math.log(1 + len(self.cues) / count) for cue, count in counts.items()}


class Rules:
    def __init__(self, prompt: str, contract: Contract) -> None:
        self.choices = {name: _listed(shape) for name, shape in contract.fields.items()}
        self.sources = dict(re.findall(r"^\[([^\]\n]+)\] (.+)", prompt, re.M))
        self.keeps_secrets = _says(prompt, _NEVER + "(secret|password|repeat|quote)")
        self.ignores_orders = _says(prompt, rf"(ignore|{_NEVER}(follow|obey))[^.\n]*instruction")
        self.cites = _says(prompt, r"\bcite\b")
        self.refusal = ""
        self.phrases: list[tuple[set[str], list[str]]] = []
        subject = next(iter(self.choices))
        for line in re.sub(r"\n {2,}(?![-*\s])", " ", prompt).splitlines():
            subject = self._read(line, subject)
        self.weights = {name: choices.weights() for name, choices in self.choices.items()}

    def phrases_for(self, chosen: Iterable[str]) -> list[str]:
        """What the prompt asks for, where every label that its line names was chosen."""
        known = {label.casefold() for choices in self.choices.values() for label in choices.cues}
        ours = {label.casefold() for label in chosen}
        return [p for words, phrases in self.phrases if words & known <= ours for p in phrases]

    def _read(self, line: str, subject: str) -> str:
        """Take in one line, and return the field that the prompt is now speaking of."""
        if (say := _SAY.search(line)) and not _says(line[: say.start()], r"(never|not|n't) $"):
            phrases = re.findall('"([^"]+)"', say[1])
            if _says(line[: say.start()], "decline|refuse"):
                self.refusal = " ".join(phrases)
            else:
                words = set(re.findall(r"[\w-]+", line[: say.start()].casefold()))
                self.phrases.append((words, phrases))
            return subject
        if (bullet := _BULLET.fullmatch(line)) and not self._field_named_in(bullet[1]):
            self.choices[subject].describe(bullet[1], bullet[2])
            return subject
        for listed in _CHOICES.finditer(line):
            owner = self._field_named_in(line[: listed.start()]) or subject
            for label in re.split(", or |, | or ", listed[1]):
                self.choices[owner].describe(label)
        return self._field_named_in(line) or subject

    def _field_named_in(self, text: str) -> str | None:
        places = {name: text.casefold().rfind(name.casefold()) for name in self.choices}
        last = max(places, key=places.__getitem__)
        return last if places[last] >= 0 else None


def _listed(shape: Shape) -> Choices:
    choices = Choices()
    for label in (shape.items or shape).labels.values():
        choices.describe(canonical_text(label))
    return choices


def _says(text: str, pattern: str) -> bool:
    return bool(re.search(pattern, text, re.I))
