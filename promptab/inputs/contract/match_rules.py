"""Finding the place in the schema that each rule of `Contract.Match` is for."""

import re
from collections.abc import Iterator, Mapping

from promptab.errors import Problems
from promptab.inputs.contract.shapes import NO_RULE, NUMBERS, Shape
from promptab.inputs.settings.match import MatchRule
from promptab.text import squash, suggestion

# A step through an array needs no mark, but may have one.
_ITEMS = re.compile(r"\[\*?\]|\.\*(?=\.|$)")
_MOST_ARRAYS = 8


def attach_rules(root: Shape, rules: Mapping[str, MatchRule]) -> dict[str, MatchRule]:
    """Set each rule on its shape, and return them by the schema's spelling of their paths."""
    problems, attached = Problems(), {}
    for written, rule in rules.items():
        try:
            shape = _find(root, written)
        except ValueError as error:
            problems.append(f"Contract.Match.{written}: {error}")
            continue
        if shape.rule is not NO_RULE:
            problems.append(f"Contract.Match.{written}: given twice, in two spellings. Keep one.")
        problems.extend(f"Contract.Match.{written}.{fault}." for fault in _faults(shape, rule))
        shape.rule, names = rule, [shape.name]
        while shape.parent:
            shape = shape.parent
            shape.has_rules_within = True
            names.append(shape.name)
        if rule != NO_RULE:
            attached[".".join(reversed(names[:-1]))] = rule
    problems.raise_any()
    return attached


def _find(shape: Shape, path: str) -> Shape:
    steps = _ITEMS.sub(".[]", path).split(".")
    while steps:
        if steps[0] == "[]" and shape.parent and shape.takes_list:
            shape, steps = shape.items or shape.undescribed, steps[1:]
            continue
        named = {inner.name: inner for inner in _innermost(shape).properties.values()}
        spelled = {squash(name): inner for name, inner in named.items()}
        # A field's own name may hold dots.
        dotted = [n for n in range(len(steps), 1, -1) if ".".join(steps[:n]) in named]
        count = dotted[0] if dotted else 1
        name = ".".join(steps[:count])
        if not (found := named.get(name) or spelled.get(squash(name))):
            raise ValueError(f"no field is named {name}. {suggestion(name, named)}")
        shape, steps = found, steps[count:]
    return shape


def _innermost(shape: Shape) -> Shape:
    """Return the items of an array, or of nested arrays. Any other shape is returned as is."""
    for _ in range(_MOST_ARRAYS):
        shape = shape.items if shape.items and not shape.properties else shape
    return shape


def _faults(shape: Shape, rule: MatchRule) -> Iterator[str]:
    inner = _innermost(shape)
    types = inner.types - {"null", "array"} or ({"object"} if inner.properties else set())
    is_text = not types or "string" in types
    is_number = rule.kind == "number" and types & NUMBERS
    if rule.kind in ("set", "list"):
        if shape.types and not shape.types & {"array", "string"}:
            yield f"As: {rule.kind} is for an array or a text. Remove it"
    elif rule.kind not in (None, "label", "exact") and not (is_text or is_number):
        within = " Name a field within it, or remove" if "object" in types else " Remove"
        yield f"As: {rule.kind} cannot compare a value of type {min(types)}.{within} it"
    if rule.extract and not is_text:
        yield f"Extract: reads text, and this is of type {min(types)}. Remove it"
    if rule.extract_expected and "object" in types:
        yield "ExtractExpected: reads text, and this is an object. Name a field within it"
    if rule.tolerance is not None or rule.relative_tolerance is not None:
        key = "RelativeTolerance" if rule.tolerance is None else "Tolerance"
        parts = [inner, *inner.positions, *map(_innermost, inner.properties.values())]
        has_numbers = not types or any(part.types & NUMBERS for part in parts)
        if rule.kind != "number" and not (has_numbers and rule.kind in (None, "set", "list")):
            yield f'{key}: is for numbers, and this is none. Set "As": "number", or remove it'
