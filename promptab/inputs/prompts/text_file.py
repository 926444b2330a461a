"""A prompt as plain text, with optional front matter."""

import re
from typing import Any

from promptab.errors import InputError
from promptab.inputs.documents import parse_yaml
from promptab.inputs.prompts.front_matter import FrontMatter, is_front_matter_key, read_front_matter
from promptab.inputs.settings.sections import key_names
from promptab.text import squash

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?([\w -]{1,30})["']?:""")


def read_text_file(source: str, place: str) -> dict[str, Any]:
    """Return the fields of a `Prompt`."""
    data, body = _split(source, place)
    if not body.strip():
        raise InputError(f"{place}: the prompt is empty. Write it, or remove the file.")
    header = source[: len(source) - len(body.lstrip())]
    fields = read_front_matter(data, f"{place}, front matter")
    starts = [(header.count("\n") + 1, True)]
    return fields | {"header": header, "text": body.strip(), "starts": starts}


def opening_keys(source: str) -> list[str]:
    """The `key:` lines under a first rule, or none if prose stands there first."""
    block = _FRONT_MATTER.match(source) or re.match(r"\s*---[ \t]*\n(.*)", source, re.DOTALL)
    lines = map(str.strip, block[1].split("\n") if block else [])
    found = [_KEY.match(line) for line in lines if line and not line.startswith("#")]
    return [key[1] for key in found if key] if found and found[0] else []


def _split(source: str, place: str) -> tuple[dict[Any, Any], str]:
    """A block between two rules is front matter only if it holds a key that front matter has."""
    keys, block = opening_keys(source), _FRONT_MATTER.match(source)
    if not block and keys and squash(keys[0]) in map(squash, key_names(FrontMatter)):
        raise InputError(f"{place}: the front matter is never closed. End it with a line of ---.")
    if not block or not any(map(is_front_matter_key, keys)):
        return {}, source
    data = parse_yaml(block[1], place, line=source.count("\n", 0, block.start(1)) + 1)
    if not isinstance(data, dict):
        raise InputError(f"{place}: the front matter should be lines of `key: value`.")
    if "messages" in map(squash, map(str, data)):
        raise InputError(f"{place}: a list of messages belongs in a .yaml or .json file. Move it.")
    return data, source[block.end() :]
