"""Taking from an answer the parts that `Extract` names."""

from typing import Any

from promptab.inputs.contract.shapes import Shape
from promptab.inputs.patterns import last_match

NO_MATCH = "no match of Extract"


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
    return Unmatched(value) if found is None else found
