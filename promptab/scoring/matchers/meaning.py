"""The matcher of free texts by their meaning: the cosine of their embeddings."""

from collections.abc import Sequence
from typing import Any

from promptab.inputs.contract.shapes import canonical_text
from promptab.scoring.check import Question, Replies
from promptab.scoring.embedding import cosine, embedding_question
from promptab.scoring.matchers.base import Matcher

# The precision of a stored vector.
_DIGITS = 6


class Meaning(Matcher):
    most_questions = 2

    def questions(self, given: Any, expected: Any) -> Sequence[Question]:
        texts = _text(given), _text(expected)
        # Servers refuse an empty text.
        is_open = all(texts) and texts[0] != texts[1]
        return list(map(embedding_question, texts)) if is_open else ()

    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        if not (asked := self.questions(given, expected)):
            return float(_text(given) == _text(expected))
        return min(max(0.0, round(cosine(replies[asked[0]], replies[asked[1]]), _DIGITS)), 1.0)

    def describe(self, given: Any, expected: Any) -> str:
        difference = super().describe(given, expected)
        if self.shape.inherited("min") is not None:
            return difference
        return f"{difference}. As: meaning needs a Min, such as 0.8, or only the same text passes"


def _text(value: Any) -> str:
    return canonical_text(value).strip()
