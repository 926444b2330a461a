"""What a JSON Schema says about names and labels, and the one spelling in which values compare."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from operator import itemgetter
from types import NoneType
from typing import Any, NoReturn

import jsonschema_rs

from promptab.inputs.settings.match import MatchRule
from promptab.text import fold_label

_TYPE_OF = {str: "string", bool: "boolean", int: "number", float: "number", NoneType: "null"}
_ALTERNATIVES = ("allOf", "anyOf", "oneOf")
_ADDRESS = "json-schema:///"
# Bounds on the backslashes of a value's spelling, which double with each level of nesting.
MOST_ESCAPES, FEW_ESCAPES = 2**20, 2**8
_SHALLOW = 3
_ESCAPED = re.compile(r'["\\\x00-\x1f]')
_quoted = json.JSONEncoder(ensure_ascii=False).encode

# Part of a schema, with the resolver of the references in it.
Part = tuple[Any, Any]
NO_RULE = MatchRule()
NUMBERS = frozenset({"number", "integer"})


class Shape:
    """All that some parts of a schema allow in one place, and the match rule for that place.

    What lies within is looked up when first needed, since references may loop or multiply.
    """

    def __init__(
        self, name: str = "", parts: Iterable[Part] = (), parent: "Shape | None" = None
    ) -> None:
        self.name = name
        self.parent = parent
        # The contract sets these before any value is read.
        self.rule = NO_RULE
        self.has_rules_within = False
        self.is_free_text = False
        self.types: set[str] = set()
        self.labels: dict[str, Any] = {}
        self._parts = list(_with_alternatives(parts, set()))
        for schema, _ in self._parts:
            stated = schema.get("type", [])
            types = {stated} if isinstance(stated, str) else set(stated)
            choices = schema.get("enum", [schema["const"]] if "const" in schema else [])
            self.types |= types | {_TYPE_OF[type(c)] for c in choices if type(c) in _TYPE_OF}
            self.labels |= {fold_label(canonical_text(choice)): choice for choice in choices}

    @classmethod
    def of(cls, schema: Any) -> "Shape":
        registry = jsonschema_rs.Registry([(_ADDRESS, schema)], retriever=_never_fetch)
        return cls(parts=[(schema, registry.resolver(_ADDRESS))])

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        found: dict[str, tuple[str, list[Part]]] = {}
        for schema, resolver in self._parts:
            for name, part in schema.get("properties", {}).items():
                found.setdefault(fold_label(name), (name, []))[1].append((part, resolver))
        return {folded: Shape(name, parts, self) for folded, (name, parts) in found.items()}

    @cached_property
    def items(self) -> "Shape | None":
        parts = [
            (schema["items"], resolver) for schema, resolver in self._parts if "items" in schema
        ]
        return Shape("", parts, self) if parts else None

    @property
    def defaults(self) -> list[Any]:
        return [schema["default"] for schema, _ in self._parts if "default" in schema]

    @cached_property
    def positions(self) -> list["Shape"]:
        """The items of a tuple."""
        for schema, resolver in self._parts:
            if isinstance(listed := schema.get("prefixItems", schema.get("items")), list):
                return [Shape("", [(part, resolver)], self) for part in listed]
        return []

    @cached_property
    def undescribed(self) -> "Shape":
        """A key or an item of which the schema says nothing."""
        return Shape(parent=self)

    def at_key(self, key: str) -> "Shape":
        return self.properties.get(fold_label(key)) or self.undescribed

    def at_index(self, index: int) -> "Shape":
        if index < len(self.positions):
            return self.positions[index]
        return self.items or self.undescribed

    def inherited(self, key: str) -> Any:
        """A key of this place's rule, or else of the nearest rule around it."""
        value = getattr(self.rule, key)
        return self.parent.inherited(key) if value is None and self.parent else value

    @cached_property
    def kind(self) -> str:
        """How a single value here is compared: an `As`, or `label_or_number`."""
        if (stated := self.inherited("kind")) not in (None, "set", "list"):
            return str(stated)
        if self.types and self.types - {"null"} <= NUMBERS:
            return "number"
        if any(schema.get("format") == "date" for schema, _ in self._parts):
            return "date"
        is_split = not self.types and self.parent and self.parent.is_text_list
        if is_split or self.is_free_text or self.types & NUMBERS:
            return "label_or_number"
        return "label"

    @cached_property
    def is_text_list(self) -> bool:
        """Whether the answer is a text that lists items."""
        return self.rule.kind in ("set", "list") and "string" in self.types

    @cached_property
    def takes_list(self) -> bool:
        """Whether an expected list is one value here, and not several right ones."""
        if self.types or self.properties:
            return "array" in self.types or self.is_text_list
        return True

    @cached_property
    def is_ordered(self) -> bool:
        if self.rule.kind in ("set", "list"):
            return self.rule.kind == "list"
        types = self.items.types - {"null"} if self.items else None
        return bool(self.positions or (types and types <= NUMBERS))

    def normalize(self, value: Any) -> Any:
        """An answer with the schema's spelling of names and labels, and no outer spaces."""
        if isinstance(value, str):
            if self.kind == "exact":
                return value
            label = self.labels.get(fold_label(value)) if self.labels else None
            return label if isinstance(label, str) else value.strip()
        if isinstance(value, list):
            return [self.at_index(index).normalize(item) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        normalized = {}
        for key, item in value.items():
            shape = self.at_key(key)
            if (name := shape.name or key) in normalized:
                raise ValueError(f'the key "{name}" is given twice')
            normalized[name] = shape.normalize(item)
        return normalized


def _with_alternatives(parts: Iterable[Part], followed: set[tuple[str, str]]) -> Iterator[Part]:
    for schema, resolver in parts:
        if not isinstance(schema, dict):
            continue
        yield schema, resolver
        within = [(part, resolver) for word in _ALTERNATIVES for part in schema.get(word, [])]
        if "$ref" in schema and (resolver.base_uri, schema["$ref"]) not in followed:
            followed.add((resolver.base_uri, schema["$ref"]))
            # The validator alone knows a draft's own schema, and the scope of an inner $id.
            with suppress(jsonschema_rs.ReferencingError):
                target = resolver.lookup(schema["$ref"])
                within.insert(0, (target.contents, target.resolver))
        yield from _with_alternatives(within, followed)


def _never_fetch(address: str) -> NoReturn:
    raise ValueError(f"{address} is not in this file")


ANYTHING = Shape()


class InOrder(list[Any]):
    """A list whose order `canonical_text` keeps."""


def canonical_text(value: Any, room: int = 0) -> str:
    """One text for equal values: 1.0 is 1, and the order of a list does not count.

    A list or an object holds its parts' texts as JSON strings, which stored case hashes depend on.
    If that takes more backslashes than there is `room` for, the parts nest as plain JSON. So a
    value matches an expected text if it is spelled with that text's length as its room.
    """
    if not isinstance(value, (list, dict)):
        return _spell_scalar(value)
    room = min(max(room, FEW_ESCAPES), MOST_ESCAPES)
    return _spell_nested(value, quotes_parts=_deep_escapes(value) <= room)


def _spell_scalar(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool) or value is None:
        return json.dumps(value)
    digits = str(value or 0)
    if "e" in digits.lower():
        digits = f"{Decimal(digits):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _spell_nested(value: list[Any] | dict[str, Any], quotes_parts: bool) -> str:
    def part(item: Any) -> tuple[str, str]:
        """The text by which an item is sorted, and the text that is written."""
        is_nested = isinstance(item, (list, dict))
        text = _spell_nested(item, quotes_parts) if is_nested else _spell_scalar(item)
        return fold_label(text), text if is_nested and not quotes_parts else _quoted(text)

    if isinstance(value, InOrder):
        return "[" + ", ".join(text for _, text in map(part, value)) + "]"
    if isinstance(value, list):
        return (
            "[" + ", ".join(text for _, text in sorted(map(part, value), key=itemgetter(0))) + "]"
        )
    entries = {fold_label(key): part(item)[1] for key, item in value.items()}
    return "{" + ", ".join(f"{_quoted(key)}: {entries[key]}" for key in sorted(entries)) + "}"


def _deep_escapes(value: Any, depth: int = 0) -> int:
    """At least how many backslashes the parts below the first levels take, if parts are quoted."""
    if isinstance(value, (list, dict)):
        parts = [*map(fold_label, value), *value.values()] if isinstance(value, dict) else value
        within = sum(_deep_escapes(part, depth + 1) for part in parts)
    else:
        within = 0
    if depth <= _SHALLOW:
        return within
    escaped = len(_ESCAPED.findall(value.strip())) if isinstance(value, str) else 0
    return within + ((2 + escaped) << (depth - 2))
