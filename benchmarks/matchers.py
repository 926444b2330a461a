"""CPU seconds that each matcher takes for 20,000 varied answers, about half of them wrong.

    python -m benchmarks.matchers

The time is that of the fields' check: extraction, comparison and the note of each failure.
"""

import random
import time
from datetime import date, timedelta

from promptab.inputs.contract.contract import Contract, object_of
from promptab.inputs.contract.expected_values import label_of, read_expected
from promptab.inputs.settings.match import MatchRule
from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.scoring.check import Reading
from promptab.scoring.fields import FieldsCheck

ANSWERS = 20_000
RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
ITEM = object_of({"name": TEXT, "price": NUMBER})
DATES = ["%Y-%m-%d", "%B %d, %Y", "%d %b %Y", "%d/%m/%Y", "%A, %B %d, %Y", "%Y-%m-%dT09:30:00Z"]


def words(count):
    return RANDOM.sample(WORDS, count)


def number():
    return RANDOM.randrange(10**7) / 100


def day():
    return date(1970, 1, 1) + timedelta(RANDOM.randrange(25_000))


def item():
    return {"name": words(1)[0], "price": number()}


def spelled(*forms):
    return lambda value: RANDOM.choice(forms).format(value)


def array(items):
    return {"type": "array", "items": items}


def phrase(count):
    return lambda: " ".join(words(count))


# The schema, the rule, what makes a value, and how an answer writes it.
KINDS = {
    "label": (TEXT, {}, phrase(2), spelled("{}", "**{}**", "{}.", '"{}"')),
    "exact": (TEXT, {"As": "exact"}, phrase(12), str),
    "number": (TEXT, {"As": "number", "Tolerance": 0.01}, number, spelled("{}", "${:,.2f}")),
    "number, extracted": (
        TEXT,
        {"As": "number", "Extract": "A: *(.*)"},
        number,
        spelled("Some working.\n" * 20 + "A: {:,}"),
    ),
    "date": (TEXT, {"As": "date"}, day, lambda value: value.strftime(RANDOM.choice(DATES))),
    "words": (TEXT, {"As": "words"}, phrase(3), spelled("{}", "I think that it is the {}.")),
    "set of 5": (array(TEXT), {}, lambda: words(5), lambda value: value[::-1]),
    "list of 4": (array(NUMBER), {}, lambda: [number() for _ in range(4)], list),
    "object": (ITEM, {}, item, dict),
    "set of 3 objects": (array(ITEM), {}, lambda: [item() for _ in range(3)], lambda v: v[::-1]),
}


def seconds(schema, rule, make, write):
    contract = Contract(object_of({"a": schema}), match={"a": MatchRule.model_validate(rule)})
    shape, readings = contract.fields["a"], []
    for _ in range(ANSWERS):
        right, wrong = make(), make()
        if isinstance(right, list):
            wrong = right[:-1] + wrong[-1:]
        expected = read_expected(right, shape)
        case = Case(expected={"a": expected}, labels={"a": label_of(expected, shape)})
        readings.append(Reading(Answer(""), case, {"a": write(RANDOM.choice([right, wrong]))}))
    check, began = FieldsCheck(contract), time.process_time()
    for reading in readings:
        check.results(reading, {})
    return time.process_time() - began


if __name__ == "__main__":
    for name, kind in KINDS.items():
        print(f"{name:20}{seconds(*kind):.2f}")
