"""Saying in a few words how two texts differ."""

from promptab.text import excerpt

_WIDTH, _CONTEXT = 80, 20


def shared_length(one: str, other: str) -> int:
    """Return how many characters two texts start with alike."""
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def contrast(given: str, expected: str) -> str:
    """Return "expected ..., got ...". Long texts are shown from just before they differ."""
    if len(given) > _WIDTH or len(expected) > _WIDTH:
        given, expected = " ".join(given.split()), " ".join(expected.split())
        shared = shared_length(given.lower(), expected.lower())
        if shared == len(given) == len(expected):
            shared = shared_length(given, expected)
        if (start := shared - _CONTEXT) > _CONTEXT:
            given, expected = f"…{given[start:]}", f"…{expected[start:]}"
    return f"expected {excerpt(expected, _WIDTH)}, got {excerpt(given, _WIDTH) or 'nothing'}"
