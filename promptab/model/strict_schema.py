"""OpenAI's strict mode, in which each object of a schema must list and require all its keys."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

from promptab.model.reply import as_object, objects

Schema = dict[str, Any]
BOUNDS = ("minLength", "maxLength", "minimum", "maximum", "multipleOf", "minItems", "maxItems")
_NEVER_STRICT = {"allOf", "oneOf", "not", "if", "patternProperties", "dependentSchemas"}


def is_strict(schema: Schema) -> bool:
    return all(map(_is_strict_here, _parts(schema)))


def made_strict(schema: Schema, unsupported: Collection[str]) -> Schema:
    """The schema with its objects closed to other keys, if that is enough. Else as it is."""
    closed = deepcopy(schema)
    for part in _parts(closed):
        if "properties" in part:
            part.setdefault("additionalProperties", False)
        for keyword in unsupported:
            part.pop(keyword, None)
    return closed if is_strict(closed) else schema


def _is_strict_here(part: Schema) -> bool:
    if _NEVER_STRICT & part.keys():
        return False
    if "properties" not in part and "object" not in str(part.get("type")):
        return True
    is_all_required = set(part.get("required", ())) == set(part.get("properties", ()))
    return is_all_required and part.get("additionalProperties") is False


def _parts(schema: Schema) -> Iterator[Schema]:
    yield schema
    named = (as_object(schema.get(key)) for key in ("properties", "$defs", "definitions"))
    within = [schema.get("items"), *(part for parts in named for part in parts.values())]
    for part in objects([*within, *schema.get("anyOf", ()), *schema.get("prefixItems", ())]):
        if part:
            yield from _parts(part)
