"""Hiding an API key in what a server sends back."""

import re
from collections.abc import Callable

# Anything shorter would be found in ordinary words.
SHORTEST_HIDDEN = 4


def is_placeholder(key: str) -> bool:
    """Whether the key is a plain word or number, such as "ollama", which an answer may hold."""
    return bool(re.fullmatch(r"[A-Za-z_ -]{0,11}|[0-9]{1,11}|.{0,5}", key))


def redactor(key: str) -> Callable[[str], str]:
    """Return a function that hides the key, however JSON, a URL or HTML has escaped it."""
    if len(key) < SHORTEST_HIDDEN:
        return lambda text: text
    # A server may repeat a base64 key without its padding.
    needed = max(SHORTEST_HIDDEN, len(key.rstrip("=")))
    parts = [_spellings(each) + ("" if n < needed else "?") for n, each in enumerate(key)]
    pattern = re.compile("".join(parts))
    return lambda text: pattern.sub("[API key]", text)


def _spellings(character: str) -> str:
    code, plain = ord(character), re.escape(character)
    # A gateway may quote another server's JSON within its own, which multiplies the backslashes.
    escaped = rf"\\{{1,8}}u(?i:{code:04x})"
    if character.isalnum():
        return f"(?:{plain}|{escaped})"
    return rf"(?:{escaped}|(?i:%{code:02x}|&#x0*{code:x};)|&#0*{code};|\\{{0,8}}{plain})"
