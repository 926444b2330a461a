"""Taking from an answer the parts that `Extract` names."""

import re
from typing import Any

from promptab.inputs.contract.shapes import Shape
from promptab.inputs.patterns import last_match

NO_MATCH = "no match of Extract"
_OUTER_BOLD = re.compile(r"^\*\*(?=\s)|\*\*(?=[.!]?$)")


class Unmatched(str):
    """A text in which `Extract` found nothing. It matches no expected value."""

    __slots__ = ()


def extracted(value: Any, shape: Shape, path: str, override: str | None = None) -> Any:
    """Return a value with each text cut to its rule's match. `override` is a prompt's pattern."""
    pattern = shape.rule.extract if override is None else override
    if not (pattern or shape.has_rules_within):
        return value
    if isinstance(value, list):
        return [extracted(v, shape.at_index(i), path, pattern) for i, v in enumerate(value)]
    if isinstance(value, dict):
        return {k: extracted(v, shape.at_key(k), f"{path}.{k}") for k, v in value.items()}
    if not (pattern and isinstance(value, str)):
        return value
    found = last_match(pattern, value, f"The Extract of {path}, {pattern}")
    if found is None:
        return Unmatched(value)
    # In `**Answer:** B` and `**Answer: B**`, the match holds half of a pair of marks.
    if found.count("**") % 2 > value.count("**") % 2 and shape.kind != "exact":
        return _OUTER_BOLD.sub("", found, count=1).strip() or found
    return found
