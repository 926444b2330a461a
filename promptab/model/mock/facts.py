"""Finds the value of a named field in a message, and does one step of arithmetic."""

import math
import re

_NUMBER = r"\d{1,15}(?:,\d{3}){0,4}(?:\.\d{1,15})?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
# By a word in the field's name.
_FORMS = {
    "date": rf"\d{{4}}-\d\d-\d\d|\d\d? {_MONTH} \d{{4}}|{_MONTH} \d\d?, \d{{4}}",
    "email": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
}


def find_number(name: str, message: str) -> float:
    """The number that follows the field's name, or else the first, or else 0."""
    named = name and re.search(rf"\b{_spelled(name)}\b\D{{0,12}}({_NUMBER})", message, re.I)
    found = named or re.search(f"({_NUMBER})", message)
    return _value(found[1]) if found else 0


def find_text(name: str, message: str) -> str | None:
    """What follows `name:` on a line, or the first date or address if the name asks for one."""
    for word in re.findall("[A-Z]?[a-z]+", name):
        if (form := _FORMS.get(word.lower())) and (found := re.search(form, message)):
            return found[0]
    found = re.search(rf"^{_spelled(name)}: *(\S.*)", message, re.I | re.M) if name else None
    return found[1].strip() if found else None


def calculate(message: str) -> str:
    """Apply one operation, which a word of the message suggests, to its first two numbers."""
    numbers = [*map(_value, re.findall(_NUMBER, message)[:2])]
    first, second = [*numbers, 0, 0][:2]
    if second and re.search(r"\b(split|shared?|divided?|equally)\b", message, re.I):
        result = first / second
    elif re.search(r"\b(left|remain\w*|fewer|less|minus)\b", message, re.I):
        result = first - second
    elif re.search(r"\b(each|every|per|times)\b", message, re.I):
        result = math.prod(numbers)
    else:
        result = first + second
    return f"{result:.2f}".rstrip("0").rstrip(".")


def _spelled(name: str) -> str:
    return "[ _-]".join(map(re.escape, re.split("[ _-]", name)))


def _value(number: str) -> float:
    return float(number.replace(",", ""))
