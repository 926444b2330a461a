"""A prompt as a list of messages, in YAML or JSON."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from promptab.errors import InputError
from promptab.inputs.messages import read_messages
from promptab.inputs.prompts.front_matter import NEAR_MISS, read_front_matter
from promptab.inputs.prompts.templates import PLACEHOLDER
from promptab.records.case import Message
from promptab.text import nearest, squash, storable

Parse = Callable[[str, str], Any]


def holds_messages(parse: Parse, source: str) -> bool:
    """Whether a file is meant as a prompt, and is not a schema or notes that lie beside them."""
    try:
        document = parse(source, "")
    except InputError:
        return bool(re.search(r"(?i)\b(messages|role)\W?\s*:", source))
    if isinstance(document, dict):
        return bool(nearest("messages", list(map(str, document)), NEAR_MISS))
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and bool({"role", "content"} & set(map(squash, map(str, first))))


def read_message_file(parse: Parse, source: str, place: str) -> dict[str, Any]:
    """Return the fields of a `Prompt`."""
    document = parse(source, place)
    data = dict(document) if isinstance(document, dict) else {"messages": document}
    key = next((key for key in data if squash(str(key)) == "messages"), None)
    if not isinstance(data.get(key), list) or not data[key]:
        raise InputError(
            f"{place}: holds no messages. List them under `messages`, each with a role and content."
        )
    try:
        messages = read_messages(data.pop(key))
    except ValueError as error:
        raise InputError(f"{place}: {error}.") from None
    front = read_front_matter(data, place)
    for number, message in enumerate(messages, 1):
        calls = json.dumps(message.get("tool_calls"), ensure_ascii=False)
        if front["variables"] is None and (found := PLACEHOLDER.search(calls)):
            raise InputError(
                f"{place}: turn {number} has {found[0]} in a tool call, but only a content is "
                "filled. Write the value itself, or list the names to fill under `variables`."
            )
    fields = {"messages": messages, "text": _as_one_text(messages), "document": source}
    return front | fields | {"starts": _starts(source, key)}


def _as_one_text(messages: Sequence[Message]) -> str:
    def shown(message: Message) -> str:
        rest = {key: value for key, value in message.items() if key not in ("role", "content")}
        parts = [message.get("content"), json.dumps(rest, ensure_ascii=False) if rest else ""]
        return "\n".join([f"[{message['role']}]", *filter(None, parts)])

    return storable("\n\n".join(map(shown, messages)))


def _starts(source: str, key: object) -> list[tuple[int, bool]]:
    """The line on which each message's content starts. JSON is YAML, but for its tabs."""
    import yaml

    def value_of(mapping: Any, name: object) -> Any:
        return next((v for k, v in mapping.value if squash(k.value) == squash(str(name))), mapping)

    with suppress(yaml.YAMLError, TypeError, ValueError, AttributeError):
        top: Any = yaml.compose(source.replace("\t", " "), yaml.CSafeLoader)
        listed = value_of(top, key) if isinstance(top, yaml.MappingNode) else top
        contents = [value_of(message, "content") for message in listed.value]
        blocks = [getattr(node, "style", "") == "|" for node in contents]
        # A block's text starts on the line under its `|`.
        return [(n.start_mark.line + 1 + b, b) for n, b in zip(contents, blocks, strict=True)]
    return []
