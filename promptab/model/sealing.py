"""Storing an answer so that it can be read only together with its request.

The cache holds no request, so a held-out case's answer cannot be met by browsing or searching it.
"""

import base64
import hashlib
import json

from pydantic_core import to_json

from promptab.records.answer import Answer
from promptab.records.request import Request

_SEALED = "sealed"
# Short answers could else be told apart by their length.
_BLOCK = 64


def sealed(answer: Answer, request: Request) -> Answer:
    plain = json.dumps([answer.text, answer.ending, answer.tool_calls]).encode()
    masked = _masked(plain + b" " * (-len(plain) % _BLOCK), request)
    return Answer._make((base64.b64encode(masked).decode(), _SEALED, *answer[2:-1], ""))


def unsealed(answer: Answer, request: Request) -> Answer:
    """Return the answer as it arrived, whether it was stored sealed or not."""
    if answer.ending != _SEALED:
        return answer
    text, ending, calls = json.loads(_masked(base64.b64decode(answer.text), request))
    return answer._replace(text=text, ending=ending, tool_calls=calls)


def _masked(content: bytes, request: Request) -> bytes:
    mask = hashlib.shake_256(request.key + to_json(request.texts)).digest(len(content))
    return (int.from_bytes(content) ^ int.from_bytes(mask)).to_bytes(len(content))
