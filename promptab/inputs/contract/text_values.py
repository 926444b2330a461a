"""Reading a label, a number or a list of items from text, in an answer or an expected value."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from promptab.inputs.cells import as_nested, as_value
from promptab.text import fold_label

_PAIRS = ["**", "$$", "``", '""', "''", "__", "\u201c\u201d", "\u2018\u2019", "\u201e\u201c"]
_PAIRS += ["\u00ab\u00bb", "\u300c\u300d"]
_CLOSING = {pair[0]: pair[1] for pair in _PAIRS}
_WRAPPED = re.compile(
    r"\\(?:boxed|text|textbf|mathrm|mathbf)\{((?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)\}"
    r"|\\\((.*)\\\)|\\\[(.*)\\\]"
    # Around a number or several values, brackets have a meaning.
    r"|\(([^\W\d][\w -]*)\)|\[([^\W\d][\w -]*)\]|([A-Za-z])\)",
    re.DOTALL,
)
_PYTHON_NAME = re.compile(r"__[a-z]+__")
_MOST_MARKS = 8
_CURRENCY = r"(?:US|[ACR])?\\?[$\u00a3\u00a5\u20a0-\u20bf]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR"
_NUMBER = re.compile(
    rf"([-+\u2212\u2013]?)(?:({_CURRENCY})\s?)?([-\u2212]?)"
    r"((?:[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[\s'\u2019]\d{3})+)|\d+)(?:\.\d+)?|\.\d+)"
    rf"([eE][-+]?\d{{1,3}})?(?:\s?({_CURRENCY}|\\?%))?"
)
_GROUPING = re.compile(r"[,\s'\u2019]")
_LATEX_COMMA = re.compile(r"\{,\}|,\\!|\\,(?=\d)")
_LONGEST_NUMBER = 500
BULLET = re.compile(r"^\s*(?:[-*\u2022]|\d+[.)])\s+")


def unwrapped(text: str) -> str:
    """Return a text without the marks that wrap it and without a closing stop."""
    text = text.strip()
    for _ in range(_MOST_MARKS):
        if len(text) < 2 or text[-1].isalnum() or not (inner := _within_marks(text).strip()):
            break
        text = inner
    return text


def _within_marks(text: str) -> str:
    last, before = text[-1], text[-2]
    # An ellipsis is no stop, nor is the folder in `ls .`, nor the mark of a factorial.
    if (last in ".\u3002" and before not in "./ ") or (last in "!\uff01" and before.isalpha()):
        return text[:-1]
    # A row of one mark, such as a price of $$$, wraps nothing.
    if (
        _CLOSING.get(text[0]) == last
        and text.strip(last + " ")
        and not _PYTHON_NAME.fullmatch(text)
    ):
        return text[1:-1]
    found = _WRAPPED.fullmatch(text)
    return found[found.lastindex or 0] if found else ""


def label_key(text: str) -> str:
    """Return the form in which `As: label` compares texts."""
    return " ".join(fold_label(unwrapped(text)).replace("\u2019", "'").split())


class Amount(NamedTuple):
    value: Decimal
    # A currency or a percent sign, if one was written.
    unit: str = ""
    # Whether it may as well be a code, like 007 or 1e5.
    is_like_code: bool = False


def read_number(value: Any) -> Amount | None:
    """Return the number that is all of a value, or None."""
    if isinstance(value, str):
        return _number_in(value) if len(value) < _LONGEST_NUMBER else None
    if isinstance(value, bool) or not isinstance(value, (int, float, Decimal)):
        return None
    number = Decimal(repr(value) if isinstance(value, float) else value)
    return Amount(number) if number.is_finite() else None


@lru_cache(maxsize=4096)
def _number_in(text: str) -> Amount | None:
    if not (found := _NUMBER.fullmatch(_LATEX_COMMA.sub(",", unwrapped(text)))):
        return None
    sign, before, minus, digits, exponent, after = found.groups("")
    if sign and minus:
        return None
    negative = "-" if minus or sign not in "+" else ""
    number = Decimal(negative + _GROUPING.sub("", digits) + exponent)
    is_like_code = (
        (digits + exponent[1:]).isdigit()
        if exponent
        else (digits[0] == "0" and digits[1:2].isdigit())
    )
    return Amount(number, (after or before).replace("\\", ""), is_like_code)


def split_items(text: str) -> list[Any]:
    """Return the items of a JSON array, or of a text that lists them by line, `;` or comma."""
    if text.startswith("["):
        with suppress(ValueError):
            return list(as_value(as_nested(text)))
        if text.find("]") == len(text) - 1:
            text = text[1:-1]
    for separator in "\n", ";":
        if separator in text:
            items = text.split(separator)
            break
    else:
        items = re.split(", (?:and )?" if ", " in text else ",", text)
    return [BULLET.sub("", item).strip() for item in items if item.strip()]
