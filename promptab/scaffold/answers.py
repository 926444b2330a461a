"""Guesses what kind of answer a column of labels holds, and how to compare one with it."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from promptab.inputs.documents import typed
from promptab.scaffold import names
from promptab.scaffold.table import Table, text_of
from promptab.text import counted, fold, fold_label, listing, printable

Kind = Literal["class", "choice", "option", "number", "date", "phrase", "prose", "items", "object"]

MOST_CLASSES = 300
LONGEST_CLASS = 80
WORDS_IN_A_PHRASE = 5
PROSE_CREDIT = 0.5
# The last match counts, so this finds the result of a worked answer as well as a bare number.
LAST_NUMBER = r"(-?\d+(?:,\d{3})*(?:\.\d+)?)"
_NUMBER = re.compile(r"-?[$\u20ac\u00a3]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?")
_LETTER = re.compile(r"\(?([A-J])\)?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_YES_OR_NO = [{"yes", "no"}, {"true", "false"}]
# How a worked solution marks its result, with the pattern that finds it.
_RESULT_MARKS = {
    "####": r"####\s*(.+)",
    "A:": r"\nA:\s*(.+)",
    "Answer:": r"(?i)\banswer:\s*(.+)",
    "the answer is": r"(?i)the answer is\s*(.+?)\.?$",
    "\\boxed": r"\\boxed\{(.+)\}",
}


@dataclass(frozen=True)
class Answer:
    kind: Kind
    # Says to the user what was guessed.
    description: str
    schema: dict[str, Any] = field(default_factory=lambda: {"type": "string"})
    # The rule for `Contract.Match`.
    rule: dict[str, Any] = field(default_factory=dict)
    # The classes, or the marks of the options.
    labels: Sequence[str] = ()


def are_classes(texts: Sequence[str]) -> bool:
    """Whether these are a few short values, each of which comes up again and again."""
    filled = list(filter(None, texts))
    distinct = len(_distinct(filled))
    is_few = distinct <= min(len(filled) / 2, max(20, 2 * math.sqrt(len(filled))))
    return is_few and _can_be_listed(filled)


def letters_of(texts: Sequence[str]) -> list[str]:
    """The letters from A to the last one used, if every text is an option's letter."""
    found = [_LETTER.fullmatch(text) for text in texts if text]
    last = max((match[1] for match in found if match), default="") if all(found) else ""
    return letters(ord(last) - ord("A") + 1) if last else []


def letters(count: int) -> list[str]:
    return [chr(ord("A") + number) for number in range(min(count, 26))]


def guess_answer(table: Table, column: str, options: int = 0) -> Answer:
    """`options` is the most options that a case offers in columns of their own."""
    values, key = table.values(column), names.key_of(column).removeprefix("expected")
    if any(isinstance(value, list | dict) for value in values):
        return _nested(values, column)
    texts = list(filter(None, table.texts(column)))
    if choice := _choice(texts, options, is_class=key in names.CLASSES):
        return choice
    are_numbers = all(map(_NUMBER.fullmatch, texts))
    is_class_name = key in names.CLASSES or key.startswith("label")
    is_class = are_classes(texts) and not (are_numbers and key not in ("target", "y"))
    # Classes that never come up twice would be a list of the right answers, unless named as such.
    is_class |= (
        is_class_name and _can_be_listed(texts) and not (are_numbers and "." in "".join(texts))
    )
    pair = next((pair for pair in _YES_OR_NO if set(map(fold_label, texts)) <= pair), set())
    classes = _distinct([*texts, *pair])
    if (is_class or pair) and 1 < len(classes) <= MOST_CLASSES:
        described = f"one of {counted(len(classes), 'label')} ({listing(classes, 4)})"
        if all(map(str.isdigit, classes)):
            described += ". Say in the prompts what each number means"
        return Answer("class", described, {"type": "string", "enum": classes}, labels=classes)
    if are_numbers:
        return Answer("number", "a number", {"type": "number"}, {"As": "number"})
    if all(map(_DAY.fullmatch, texts)):
        return Answer("date", "a date, in any spelling", rule={"As": "date"})
    return _worked_solution(texts) or _free_text(texts)


def _distinct(texts: Sequence[str]) -> list[str]:
    commonest = [text for text, _ in Counter(texts).most_common()]
    spellings = {fold(text).removesuffix("."): text for text in reversed(commonest)}
    # Sorted, so that their order says nothing of the cases.
    return sorted(spellings.values(), key=lambda t: (len(t) * t.isdigit(), t.casefold()))


def _can_be_listed(texts: Sequence[str]) -> bool:
    return all(len(t) <= LONGEST_CLASS and "\n" not in t and printable(t) == t for t in set(texts))


def _choice(texts: list[str], options: int, is_class: bool) -> Answer | None:
    marks = letters_of([text.upper() for text in texts] if options else texts)
    if marks and (options or not is_class):
        marks = letters(max(len(marks), options))
        # No more letters than are needed, since "I" is a word too.
        rule = {"Extract": rf"\b([A-{marks[-1] if options else max(marks[-1], 'E')}])\b"}
        return Answer("choice", "the letter of an option", rule=rule, labels=marks)
    # Some sets number the options of a few cases, and letter the rest.
    if (
        options
        and all(len(text) == 1 for text in texts)
        and letters_of([t for t in texts if not t.isdigit()])
    ):
        rule = {"Extract": rf"\b([A-{letters(options)[-1]}1-9])\b"}
        return Answer(
            "choice", "the letter or number of an option", rule=rule, labels=letters(options)
        )
    if options and all(
        text.isdecimal() and len(text) < 3 and int(text) <= options for text in texts
    ):
        first = int(str(options) in texts and "0" not in texts)
        marks = [str(number) for number in range(first, first + options)]
        described = f"the number of an option, counted from {first}"
        return Answer("choice", described, rule={"Extract": r"\b(\d+)\b"}, labels=marks)
    return None


def _worked_solution(texts: list[str]) -> Answer | None:
    for mark, pattern in _RESULT_MARKS.items():
        results = [found[-1] for text in texts if (found := re.findall(pattern, text[-2000:]))]
        if len(results) < len(texts):
            continue
        rule, described = {"ExtractExpected": pattern}, f'the result after "{mark}" in the solution'
        if all(_NUMBER.fullmatch(result.strip()) for result in results):
            return Answer("number", f"a number, {described}", rule=rule | {"As": "number"})
        return Answer("phrase", described, rule=rule)
    return None


def _free_text(texts: list[str], prefix: str = "") -> Answer:
    lengths = [len(text.split()) for text in texts]
    if statistics.median(lengths) > WORDS_IN_A_PHRASE:
        described = f"{prefix}free text, which passes at a word F1 of {PROSE_CREDIT}"
        return Answer("prose", described, rule={"As": "words", "Min": PROSE_CREDIT})
    # Comparing words would drop a minus sign, and take the option "(A)" for an article.
    if not prefix and max(lengths) == 1:
        return Answer("phrase", "one word or value, in any letter case")
    return Answer("phrase", f"{prefix}a few words, compared word by word", rule={"As": "words"})


def _nested(values: list[Any], column: str) -> Answer:
    lists = [v.get("AnyOf", v) if isinstance(v, dict) else v for v in values]
    items = [item for value in lists for item in (value if isinstance(value, list) else [value])]
    texts = [text for text in map(text_of, items) if text]
    if not texts or any(isinstance(item, list | dict) for item in items):
        return Answer("object", "JSON, compared part by part", schema_of(values))
    has_any_of = any(isinstance(value, dict) for value in values)
    if has_any_of or names.lists_right_answers(column):
        return _free_text(texts, prefix="any of several right answers: ")
    schema = schema_of(items)
    classes = _distinct(texts) if schema["type"] == "string" and are_classes(texts) else []
    schema |= {"enum": classes} if classes else {}
    return Answer("items", "a list", {"type": "array", "items": schema}, labels=classes)


def schema_of(values: Sequence[Any]) -> dict[str, Any]:
    """A schema that allows all of these values."""
    filled = [value for value in values if value is not None]
    if filled and all(isinstance(value, dict) for value in filled):
        keys = dict.fromkeys(key for value in filled for key in value)
        parts = {str(key): schema_of([v[key] for v in filled if key in v]) for key in keys}
        schema: dict[str, Any] = {"type": "object", "properties": parts}
    elif filled and all(isinstance(value, list) for value in filled):
        schema = {"type": "array", "items": schema_of([item for v in filled for item in v])}
    elif any(isinstance(value, list | dict) for value in filled):
        return {}
    else:
        types = {type(typed(value)) for value in filled}
        is_number = bool(types) and types <= {int, float}
        schema = {"type": "number" if is_number else "boolean" if types == {bool} else "string"}
    return schema if len(filled) == len(values) else schema | {"type": [schema["type"], "null"]}
