"""What an embedding model is asked, and how two of its replies are compared."""

import base64
import operator
import struct

from promptab.errors import InputError
from promptab.records.answer import Answer
from promptab.scoring.check import Question

EMBEDDING = "Embedding"


def embedding_question(text: str) -> Question:
    # No chat has this role, so the two kinds of request never share a key in the cache.
    return Question(EMBEDDING, (("input", text),))


def cosine(one: Answer, other: Answer) -> float:
    """Each reply's text is a vector of length 1, as base64 of little-endian 32-bit floats."""
    ours, theirs = _vector(one), _vector(other)
    if len(ours) != len(theirs):
        raise InputError(
            f"Embedding: some vectors have {len(ours):,} numbers and some {len(theirs):,}, so two "
            "models made them. Run with --fresh, so that one model gives them all."
        )
    return float(sum(map(operator.mul, ours, theirs)))


def _vector(answer: Answer) -> tuple[float, ...]:
    packed = base64.b64decode(answer.text)
    return struct.unpack(f"<{len(packed) // 4}f", packed)
