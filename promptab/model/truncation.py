"""Telling from a token count that a server read only part of a request."""

import re

from promptab.records.request import Request

FEWEST_TOKENS_TO_SUSPECT = 500
# The share of the least count under which a server is taken to have cut the request.
LOWEST_SHARE = 0.8
BYTES_PER_TOKEN = 5
# No tokenizer makes one token of two such pieces: a word, three digits, or four characters of
# Chinese or Japanese, which have no spaces.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_PIECE = re.compile(rf"[{_UNSPACED}]{{1,4}}|[0-9]{{1,3}}|[^\s!-&(-@\[-`{{-~{_UNSPACED}]+")


def truncation(request: Request, counted: int | None) -> str | None:
    """Describe the loss, if `counted` is far fewer tokens than any tokenizer would make."""
    if not counted:
        return None
    enough = max(FEWEST_TOKENS_TO_SUSPECT, counted / LOWEST_SHARE)
    # Counting pieces is slow, and most requests are cleared by their size.
    if request.size // BYTES_PER_TOKEN < enough:
        return None
    least = least_tokens(request)
    return f"the server read {counted:,} tokens of at least {least:,}" if least >= enough else None


def least_tokens(request: Request) -> int:
    """The fewest tokens that any tokenizer would make of a request."""
    pieces = sum(_PIECE.subn("", text)[1] for text in request.texts)
    return min(pieces, request.size // BYTES_PER_TOKEN)
