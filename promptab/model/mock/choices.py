"""The labels of one field, and the choice among them by shared words."""

import math
import re
import zlib
from collections import Counter
from functools import cached_property

from promptab.inputs.contract.shapes import Shape, canonical_text
from promptab.model.mock.words import stems

# One example's words are partly chance, so each counts less than a word of a description.
EXAMPLE_STRENGTH = 1 / 3
_CATCH_ALL = re.compile(r"otherwise|(any|every)thing else", re.I)


class Choices:
    """The labels of one field, each with the words that describe it or that its examples use."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        allowed = [canonical_text(label) for label in (shape.items or shape).labels.values()]
        self.cues = {label: dict.fromkeys(stems(label), 1.0) for label in allowed}
        self.fallback: str | None = None
        self._is_closed = bool(allowed)
        self._spellings = {_key(label): label for label in allowed}

    def copy(self) -> "Choices":
        other = Choices(self.shape)
        other.cues, other._spellings = dict(self.cues), dict(self._spellings)
        other.fallback = self.fallback
        return other

    def knows(self, label: str) -> bool:
        return _key(label) in self._spellings

    def learn(self, label: str, text: str, strength: float = EXAMPLE_STRENGTH) -> str | None:
        """Tie the text's words to the label, and return its spelling. None if it is not allowed."""
        if self._is_closed and not self.knows(label):
            return None
        label = self._spellings.setdefault(_key(label), label)
        cues = self.cues.get(label) or dict.fromkeys(stems(label), 1.0)
        # A new dict, since a copy of these choices shares the old one.
        self.cues[label] = cues | {w: min(cues.get(w, 0) + strength, 1) for w in stems(text)}
        return label

    def describe(self, label: str, description: str = "") -> bool:
        """Learn a label from its description. False if it is not allowed."""
        known = self.learn(label, description, strength=1)
        if known and (_CATCH_ALL.search(description) or known.casefold() == "other"):
            self.fallback = known
        return bool(known)

    def best(self, words: set[str], message: str) -> str:
        """The label that shares most with the words; else the fallback, or a repeatable guess."""
        weights, scores = self._weights, dict.fromkeys(self.cues, 0.0)
        # Sorted, since the order of a sum of floats can decide a tie.
        shared = sorted(weights.keys() & words)
        if not shared:
            return self.fallback or list(scores)[zlib.crc32(message.encode()) % len(scores)]
        for word in shared:
            for label, weight in weights[word].items():
                scores[label] += weight
        return max(scores, key=scores.__getitem__)

    @cached_property
    def _weights(self) -> dict[str, dict[str, float]]:
        """Each word's weight for each label. A word that describes few labels tells more."""
        counts = Counter(cue for cues in self.cues.values() for cue in cues)
        weights: dict[str, dict[str, float]] = {cue: {} for cue in counts}
        for label, cues in self.cues.items():
            for cue, strength in cues.items():
                weights[cue][label] = strength * math.log(1 + len(self.cues) / counts[cue])
        return weights


def _key(label: str) -> str:
    """`Feature request` is `feature_request`, but `A+` is not `A-`."""
    return re.sub(r"(?<=\w)[ _-](?=\w)", "", label.casefold())
