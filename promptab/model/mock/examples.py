"""What the mock learns from few-shot turns."""

import copy
import json
import re
from collections.abc import Iterator
from functools import lru_cache

from promptab.inputs.contract.shapes import canonical_text
from promptab.model.mock.rules import Rules
from promptab.text import fold_label

# A user's text, and the assistant's answer to it.
Example = tuple[str, str]
_LOOKS_LIKE_LABEL = re.compile(r"[\w?-]+(?: [\w-]+){0,2}")


@lru_cache(maxsize=64)
def with_examples(rules: Rules, examples: tuple[Example, ...]) -> Rules:
    """The rules, with each example's words tied to the labels in its answer."""
    lessons = [(*found, text) for text, answer in examples for found in _labels(rules, answer)]
    if not lessons:
        return rules
    taught = copy.copy(rules)
    taught.choices = {name: choices.copy() for name, choices in rules.choices.items()}
    for name, label, text in lessons:
        # A number taken from the text is no label.
        if not (label[0].isdigit() and label in text):
            taught.choices[name].learn(label, text)
    return taught


def _labels(rules: Rules, answer: str) -> Iterator[tuple[str, str]]:
    """Each field and label that an answer gives, as JSON or as a bare label."""
    given = _json_fields(answer)
    if not given and rules.choices:
        bare = answer.rpartition(": ")[2].strip("*_`\"' \n")
        for name, choices in rules.choices.items():
            if choices.knows(label := bare.removesuffix(".")):
                yield name, label
                return
        given = {fold_label(next(iter(rules.choices))): bare}
    for name, choices in rules.choices.items():
        value = given.get(fold_label(name))
        for item in value if isinstance(value, list) else [value]:
            label = canonical_text(item) if isinstance(item, str | int) else ""
            if label and (choices.knows(label) or _LOOKS_LIKE_LABEL.fullmatch(label)):
                yield name, label


def _json_fields(answer: str) -> dict[str, object]:
    if "{" not in answer:
        return {}
    try:
        fields = json.loads(answer[answer.find("{") : answer.rfind("}") + 1])
    except (ValueError, RecursionError):
        return {}
    return {fold_label(name): value for name, value in fields.items()}
