"""JSON and YAML as people type them: no key given twice, no value guessed, no endless nesting."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from promptab.errors import InputError

MAX_DEPTH = 64
# Each value costs far more memory than its text, and most of all in YAML.
MAX_JSON_VALUES = 15_000_000
MAX_YAML_VALUES = 5_000_000
# Under a recursive schema, a validator's report can double in size with each level.
MOST_LEVELS_EXPLAINED = 8
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it."
_UNQUOTED = re.compile(r"(?i)^(true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]+)?)$")
MAX_PYTHON_CHARACTERS = 1_000_000
# A quoted text and whether another follows it at once, or what NumPy prints around an array.
_PYTHON_PART = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?|\barray(?=\()|,\s*dtype=[^()]{1,20}"""
)
_HASH_IN_TEXT = re.compile(r"[ \t]+(#\w{1,20})")


class Unquoted(str):
    """A number or a truth value that stood without quotes. It stays text until `typed` is asked."""

    __slots__ = ()


def mark_unquoted(text: str) -> str:
    """Return the text as `Unquoted` if it spells a number or a truth value."""
    return Unquoted(text) if len(text) < 100 and _UNQUOTED.fullmatch(text) else text


def typed(value: Any) -> Any:
    """Return a document with its unquoted numbers and truth values as JSON has them."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return json.loads(value.lower()) if isinstance(value, Unquoted) else value


class KeyTwice(ValueError):
    pass


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = next((f" in {value}" for name, value in pairs if name.lower() == "id"), "")
        raise KeyTwice(f'the key "{key}" is given twice{owner}')
    return mapping


_TYPED = json.JSONDecoder(object_pairs_hook=unique_keys)
_AS_TYPED = json.JSONDecoder(
    object_pairs_hook=unique_keys,
    parse_int=Unquoted,
    parse_float=Unquoted,
    parse_constant=lambda _: None,
)


def parse_json(text: str, file: str, *, numbers_as_text: bool = False, line: int = 0) -> Any:
    """`line` is given for a text that is one line of its file."""
    brackets = text.count("[") + text.count("{")
    try:
        if len(text) > MAX_JSON_VALUES and brackets + text.count(",") > MAX_JSON_VALUES:
            raise ValueError(f"holds over {MAX_JSON_VALUES:,} values. Split it.")
        value = (_AS_TYPED if numbers_as_text else _TYPED).decode(text)
        if brackets > MAX_DEPTH and is_too_deep(value):
            raise ValueError(TOO_DEEP)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {line or error.lineno}, column {error.colno}: not valid JSON "
            f"({error.msg}). JSON takes double quotes, and no comment or trailing comma."
        ) from error
    except (ValueError, RecursionError) as error:
        fault = TOO_DEEP if isinstance(error, RecursionError) else error
        remedy = ". Keep one." if isinstance(error, KeyTwice) else ""
        raise InputError(f"{file}{f', line {line}' if line else ''}: {fault}{remedy}") from error
    return value


def python_as_json(text: str) -> str:
    """Return JSON for a list or a dict as Python or NumPy prints it, or else the text as it is."""
    if "'" not in text or len(text) > MAX_PYTHON_CHARACTERS or text.lstrip()[:1] not in "[{":
        return text
    # NumPy prints no commas, and Python would join 'a' 'b' into one text.
    source = _PYTHON_PART.sub(lambda part: (part[1] or "") + ("," if part[2] else ""), text)
    try:
        with warnings.catch_warnings(action="error"):
            return json.dumps(ast.literal_eval(source.strip()))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def is_too_deep(value: object, most_levels: int = MAX_DEPTH) -> bool:
    level: list[Any] = [[value]]
    for _ in range(most_levels + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


def parse_yaml(text: str, place: str, *, line: int = 1) -> Any:
    """Every scalar but null stays text, so that `no` and `1.10` are what was typed."""
    import yaml

    try:
        _check_yaml_size(_uncut(yaml.parse(text, _yaml_loader()), text, place, line), place)
        value = yaml.load(text, _yaml_loader())
    except yaml.MarkedYAMLError as error:
        line += error.problem_mark.line if error.problem_mark else 0
        if "nesting depth" in str(error.problem):
            raise InputError(f"{place}, line {line}: {TOO_DEEP}") from error
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(
            f"{place}, line {line}: not valid YAML ({cause}). Indent with spaces, give "
            "each key once, and put quotes around text that holds `:`, `#` or `{`."
        ) from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # All but the first come of a tag, such as `!!bool`, on a value that does not fit it.
        raise InputError(f"{place}: not valid YAML ({error}). Correct it.") from error
    except RecursionError as error:
        raise InputError(f"{place}: {TOO_DEEP}") from error
    # Aliases can nest deeper than the text does.
    if "*" in text and is_too_deep(value):
        raise InputError(f"{place}: {TOO_DEEP}")
    return value


@cache
def _yaml_loader() -> Any:
    import yaml

    class TextLoader(yaml.CSafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            try:
                unique_keys([(str(key.value), value.value) for key, value in node.value])
            except KeyTwice as error:
                raise yaml.MarkedYAMLError(None, None, str(error), node.start_mark) from error
            return super().construct_mapping(node, deep)

    TextLoader.yaml_implicit_resolvers = {}
    resolve: Callable[..., None] = TextLoader.add_implicit_resolver
    resolve("tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""])
    resolve("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])
    resolve("!unquoted", _UNQUOTED, list("-0123456789tTfF"))
    TextLoader.add_constructor("!unquoted", lambda _, node: Unquoted(node.value))
    return TextLoader


def _uncut(events: Iterable[Any], text: str, place: str, line: int) -> Iterator[Any]:
    """YAML reads `Order #123 is late` as `Order` and a comment."""
    for event in events:
        is_plain = hasattr(event, "value") and not event.style
        if is_plain and (cut := _HASH_IN_TEXT.match(text, event.end_mark.index)):
            raise InputError(
                f"{place}, line {line + event.end_mark.line}: is {cut[1]} text or a comment? "
                "Put quotes around the whole text, or a space after the #."
            )
        if is_plain and event.value.startswith("File:\xa0"):
            raise InputError(
                f"{place}, line {line + event.end_mark.line}: a no-break space follows File:, "
                "which makes it text. Type an ordinary space."
            )
        yield event


def _check_yaml_size(events: Iterable[Any], place: str) -> None:
    """Measure before loading: deep nesting crashes the C loader, and aliases can multiply."""
    import yaml

    total = 0
    open_at: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in events:
        total += not isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            # An alias of something still open would contain itself.
            is_loop = any(anchor == event.anchor for anchor, _ in open_at)
            total += MAX_YAML_VALUES if is_loop else sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) // 16
        elif isinstance(event, yaml.CollectionStartEvent):
            open_at.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_at.pop()
            sizes[anchor] = total - start
        if len(open_at) > MAX_DEPTH:
            raise InputError(f"{place}, line {event.start_mark.line + 1}: {TOO_DEEP}")
        if total > MAX_YAML_VALUES:
            raise InputError(f"{place}: expands to over {MAX_YAML_VALUES:,} values. Split it.")
