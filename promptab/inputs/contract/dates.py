"""Reading a day from text, without guessing the order of its parts."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any

from promptab.inputs.contract.text_values import unwrapped

_TIME = r"(?:(?:T|,? | at )\d\d?:\d\d[\d:.]* ?(?:[ap]m|Z|UTC|[-+][\d:]{2,5})?)?"
_IN_DIGITS = re.compile(
    rf"(?:([a-z]+),? )?(\d{{1,4}})[-/.\u5e74] ?(\d\d?)[-/.\u6708] ?(\d{{1,4}})\u65e5?{_TIME}", re.I
)
_DAY, _MONTH = r"(\d\d?)(?:st|nd|rd|th|\.)?", r"([a-z]+)\.?"
_IN_WORDS = re.compile(
    rf"(?:([a-z]+),? )??(?:{_DAY}(?: of)?[- /]{_MONTH}|{_MONTH} {_DAY}),?[- /](\d{{4}}|\d\d)", re.I
)
_CLOCK = re.compile(r"\d\d?(?::\d\d[\d:.]*| ?[ap]\.?m)(?:[ a-z]*[-+]\d\d:?\d\d)?", re.I)
_LONGEST = 80


@lru_cache(maxsize=4096)
def possible_days(text: str) -> frozenset[date]:
    """Return each day that a text can mean: none if it is no full date, several if ambiguous."""
    if len(text) > _LONGEST:
        return frozenset()
    text = " ".join(unwrapped(text).split())
    # dateutil takes some ten times as long as these two patterns, and guesses the order.
    if (found := _IN_DIGITS.fullmatch(text)) and _is_weekday(found[1]):
        _, a, b, c = found.groups()
        orders = [(a, b, c)] if len(a) > 2 else [(c, b, a), (c, a, b)]
        return _days([*orders, (a, b, c)] if len(a) == len(c) == 2 else orders)
    found = _IN_WORDS.fullmatch(text)
    if found and _is_weekday(found[1]) and (month := _names().month(found[3] or found[4])):
        return _days([(found[6], month, found[2] or found[5])])
    return _parsed(text) if re.search(r"\d{4}", text) and _count_parts(text) <= 3 else frozenset()


def _count_parts(text: str) -> int:
    """Count the numbers and months. dateutil would read `March 5-6, 2024` as a day in 2006."""
    parts = re.findall(r"\d+|[a-zA-Z]+", _CLOCK.sub(" ", text))
    return sum(part.isdigit() or _names().month(part) is not None for part in parts)


def _days(readings: list[tuple[str, Any, str]]) -> frozenset[date]:
    days = set()
    for year, month, day in readings:
        with suppress(ValueError):
            if len(year) == 4:
                days.add(date(int(year), int(month), int(day)))
            elif len(year) == 2:
                # As POSIX reads two digits, so that no score depends on today's date.
                century = 1900 if int(year) >= 69 else 2000
                days.add(date(century + int(year), int(month), int(day)))
    return frozenset(days)


def _is_weekday(word: str | None) -> bool:
    return word is None or _names().weekday(word) is not None


@cache
def _names() -> Any:
    from dateutil.parser import parserinfo

    return parserinfo()


def _parsed(text: str) -> frozenset[date]:
    from dateutil.parser import parse

    def day(default: date, dayfirst: bool = False) -> date:
        start = datetime.combine(default, datetime.min.time())
        return parse(
            text.removeprefix("the "), default=start, dayfirst=dayfirst, ignoretz=True
        ).date()

    try:
        first = day(date(2000, 1, 1))
        # A part that the text lacks comes from the default.
        if first != day(date(2004, 3, 3)):
            return frozenset()
        return frozenset([first] if text[:4].isdigit() else [first, day(first, dayfirst=True)])
    except (ValueError, ArithmeticError):
        return frozenset()
