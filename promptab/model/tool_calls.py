"""The tool calls in an assistant's message, in the form in which they are stored."""

import json
from contextlib import suppress
from typing import Any

from promptab.errors import InputError
from promptab.inputs.documents import parse_json
from promptab.model.reply import as_object, objects
from promptab.text import storable


def tool_calls_in(message: dict[str, Any]) -> str:
    """Return a JSON list of each call's name and arguments, or nothing if there is no call."""
    if not message.get("tool_calls"):
        return ""
    functions = [as_object(call.get("function")) or call for call in objects(message["tool_calls"])]
    calls = [
        {"name": str(function["name"]), "arguments": _arguments(function.get("arguments"))}
        for function in functions
        if function.get("name")
    ]
    return storable(json.dumps(calls, ensure_ascii=False, default=str)) if calls else ""


def _arguments(given: object) -> object:
    """Text that is not JSON is kept as the model wrote it."""
    if isinstance(given, str) and given.strip():
        with suppress(InputError, ValueError):
            return json.loads(json.dumps(parse_json(given, ""), allow_nan=False))
        return given
    return given or {}
