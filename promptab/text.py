"""Comparing, hashing and showing text."""

import difflib
import hashlib
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Literal

from pydantic_core import to_json

NEAR, MOST_CHOICES_SHOWN = 0.7, 12
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201b\u02bc\u02b9\u2032\u00b4`", "'")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff", "")
)
_MANY_MARKS = re.compile(r"((?:[^\w\s]|[\uff9e\uff9f]){100})")
_PATH = re.compile(r"(?:/[\w.-]+){2,}/")
# An escape such as \D, or a flag that turns off "ignore case".
_CASE_MATTERS = re.compile(r"\\[A-Z]|\(\?\w*-\w*i")
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def fold(text: str) -> str:
    """The form in which keywords are sought: one case, and one kind of space, dash, apostrophe."""
    return " ".join(plain_characters(text).casefold().split())


def plain_characters(text: str) -> str:
    """Return the text in one Unicode form, with one kind of dash and apostrophe."""
    if text.isascii() and "`" not in text:
        return text
    # Twice, since NFKC takes an acute accent apart and also yields new dashes.
    return _normalized("NFKC", text.translate(_LOOKALIKES)).translate(_LOOKALIKES)


def keyword_pattern(keyword: str) -> str | None:
    """Return the pattern of a keyword written `/.../`, set to ignore case. A path is none."""
    is_pattern = len(keyword) > 2 and keyword[0] == keyword[-1] == "/"
    return f"(?i){keyword[1:-1]}" if is_pattern and not _PATH.fullmatch(keyword) else None


# A set has few keywords, each in many cases.
@lru_cache(maxsize=4096)
def fold_keyword(keyword: str) -> str:
    """Return the form in which a keyword is hashed. Stored case hashes depend on it."""
    return keyword if keyword_pattern(keyword) and _CASE_MATTERS.search(keyword) else fold(keyword)


def fold_label(label: str) -> str:
    """The form in which labels and an answer's field names are compared."""
    folded = label.strip().casefold()
    return folded if folded.isascii() else _normalized("NFC", folded)


def _normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """In pieces, since sorting one run of combining marks takes quadratic time."""
    return "".join([unicodedata.normalize(form, piece) for piece in _MANY_MARKS.split(text)])


@lru_cache(maxsize=4096)
def squash(name: str) -> str:
    """The form in which typed names are compared: `User Message` is `user_message`."""
    return "".join(filter(str.isalnum, name.casefold()))


def nearest(name: str, known: Collection[str], cutoff: float = NEAR) -> str | None:
    """Return the known name that is most like this one, if its likeness reaches the cutoff."""
    spelled = {squash(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(squash(name), spelled, n=1, cutoff=cutoff)
    return spelled[matches[0]] if matches else None


def suggestion(name: str, known: Collection[str]) -> str:
    """Return a sentence with the name that was probably meant, or else the choices if few."""
    if meant := nearest(name, known) or _shortened_or_scrambled(squash(name), known):
        return f"Did you mean {meant}?"
    if len(known) > MOST_CHOICES_SHOWN:
        return "Check the spelling."
    return f"Choose from {', '.join(sorted(known))}." if known else "There are none."


def _shortened_or_scrambled(name: str, known: Collection[str]) -> str | None:
    """Find the one name that `Url` or `vpi` stands for. They are too short to count as alike."""
    found = [k for k in known if name in squash(k) or sorted(name) == sorted(squash(k))]
    return found[0] if len(found) == 1 and len(name) >= 3 else None


def digest(value: object) -> str:
    """A hash of JSON data. Stored locks and records depend on it, so it must never change."""
    return hashlib.sha256(to_json(value)).hexdigest()


def storable(text: str) -> str:
    """UTF-8 cannot hold a lone surrogate, so write it as the escape that JSON would use."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def displayable(text: str) -> str:
    return text if text.isprintable() else printable(text.replace("\r\n", "\n"))


def printable_json(text: str) -> str:
    """The same for JSON, with its own escapes, so that it still parses."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def excerpt(text: str, length: int = 80) -> str:
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def listing(items: Sequence[str], most: int = 10) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(rate: float, digits: int = 1) -> str:
    """Never rounded to all or nothing unless it is."""
    step = 10 ** -(digits + 2)
    return f"{min(max(rate, step), 1 - step) if 0 < rate < 1 else rate:.{digits}%}"
