"""Chat messages and tool definitions, read into the form of OpenAI's API.

A bad one raises ValueError, whose text follows the value's name: `History turn 2 has no role`.
"""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from promptab.inputs.cells import as_nested, as_text, is_blank
from promptab.inputs.documents import typed
from promptab.records.case import Message, Tool
from promptab.text import excerpt, squash

ROLES = ("system", "developer", "user", "assistant", "tool")
_TURN = '{"role": "user", "content": "..."}'
_CALL = '{"id": "call_1", "function": {"name": "book", "arguments": {"seats": 2}}}'
_TOOL = '{"name": "book", "parameters": {"type": "object", "properties": {}}}'


def read_messages(value: object) -> tuple[Message, ...]:
    """Read a list of turns, or its JSON text. Keys that the API does not take are dropped."""
    messages = _read_each(value, "turn", _TURN, _message)
    _link_tool_calls(messages)
    return messages


def read_tools(value: object) -> tuple[Tool, ...]:
    """Read a list of tools, or its JSON text. A bare function is wrapped."""
    tools = _read_each(value, "tool", _TOOL, _tool)
    for name, count in Counter(tool["function"]["name"] for tool in tools).items():
        if count > 1:
            raise ValueError(f'has {count} tools named "{excerpt(name)}". Give each its own name')
    return tools


def _read_each(
    value: object, noun: str, example: str, read: Callable[[dict[str, Any]], dict[str, Any]]
) -> tuple[dict[str, Any], ...]:
    items = as_nested(value)
    if not isinstance(items, list | tuple):
        raise ValueError(f"should be a list of {noun}s, like [{example}]")
    results = []
    for number, item in enumerate(items, 1):
        try:
            if not isinstance(item, dict):
                raise ValueError(f"should be an object, like {example}")
            results.append(read(item))
        except ValueError as error:
            raise ValueError(f"{noun} {number} {error}") from None
    return tuple(results)


def _message(written: dict[str, Any]) -> Message:
    turn = {squash(str(key)): value for key, value in written.items()}
    role = squash(str(turn.get("role") or ""))
    if role not in ROLES:
        found = f'the role "{excerpt(str(turn["role"]))}"' if role else "no role"
        raise ValueError(f"has {found}. Give it one of {', '.join(ROLES)}")
    if turn.get("functioncall"):
        raise ValueError(f"has function_call. Write it as tool_calls, like [{_CALL}]")
    calls, content = turn.get("toolcalls"), turn.get("content")
    if calls and role != "assistant":
        raise ValueError("has tool_calls, which only an assistant makes. Change its role")
    may_be_null = calls or ("content" in turn and role in ("assistant", "tool"))
    if content is None and not may_be_null:
        raise ValueError(f"has no content. Write it like {_TURN}")

    # Cache keys and case hashes depend on the order of these keys.
    message: Message = {"role": role, "content": None if calls and not content else _text(content)}
    if not is_blank(turn.get("name")):
        message["name"] = _plain(turn["name"])
    if calls:
        message["tool_calls"] = list(_read_each(calls, "tool call", _CALL, _tool_call))
    if role == "tool":
        message["tool_call_id"] = _plain(turn.get("toolcallid"))
    return message


def _text(content: object) -> str:
    if isinstance(content, dict):
        raise ValueError("has an object as its content. Put quotes around it, to make it text")
    return "".join(map(_text_part, content)) if isinstance(content, list) else _plain(content)


def _text_part(part: object) -> str:
    if isinstance(part, str):
        return _plain(part)
    if isinstance(part, dict) and isinstance(part.get("text"), str):
        return _plain(part["text"])
    kind = f" ({excerpt(str(part['type']))})" if isinstance(part, dict) and "type" in part else ""
    raise ValueError(
        f"has a part that is not text{kind}. Images, audio and files cannot be sent. Remove it"
    )


def _plain(value: object) -> str:
    return str(as_text(value))


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    function = _function(call, _CALL)
    arguments = function.get("arguments") or {}
    if isinstance(arguments, dict):
        arguments = json.dumps(_as_json(arguments), ensure_ascii=False)
    if not isinstance(arguments, str):
        raise ValueError(f"should have an object as its arguments, like {_CALL}")
    return {
        "id": _plain(call.get("id")),
        "type": "function",
        "function": {"name": _plain(function["name"]), "arguments": _plain(arguments)},
    }


def _link_tool_calls(messages: tuple[Message, ...]) -> None:
    """Fill in the ids that were left out, since servers require them."""
    unanswered: list[str] = []
    for number, message in enumerate(messages, 1):
        for index, call in enumerate(message.get("tool_calls", ()), 1):
            call["id"] = call["id"] or f"call_{number}_{index}"
            unanswered.append(call["id"])
        if message["role"] == "tool":
            if not message["tool_call_id"] and not unanswered:
                raise ValueError(
                    f"turn {number} is a tool's result, but follows no call. "
                    "Put an assistant turn with tool_calls before it"
                )
            message["tool_call_id"] = message["tool_call_id"] or unanswered[0]
            unanswered = [call_id for call_id in unanswered if call_id != message["tool_call_id"]]


def _tool(tool: dict[str, Any]) -> Tool:
    if tool.get("type") not in (None, "function"):
        raise ValueError(f'has the type "{excerpt(str(tool["type"]))}". Only "function" is sent')
    function = {key: item for key, item in _function(tool, _TOOL).items() if key != "type"}
    if "input_schema" in function:
        raise ValueError("has input_schema. Rename it to parameters")
    if not isinstance(function.get("parameters", {}), dict):
        raise ValueError(f"should have a JSON Schema as its parameters, like {_TOOL}")
    return {"type": "function", "function": _as_json(function) | {"name": _plain(function["name"])}}


def _function(holder: dict[str, Any], example: str) -> dict[str, Any]:
    function = holder.get("function") or holder
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError(f"has no name. Write it like {example}")
    if is_blank(function["name"]):
        raise ValueError("has an empty name. Fill it in")
    return function


def _as_json(value: dict[str, Any]) -> Any:
    """Return the value with real numbers and truth values, and nothing that JSON cannot hold."""
    return json.loads(as_text(json.dumps(typed(value), ensure_ascii=False, default=as_text)))
