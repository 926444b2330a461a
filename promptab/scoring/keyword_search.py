"""The rule by which a keyword is found in a text, for scores, reports and warnings alike."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from promptab.inputs.patterns import BASE_SECONDS, compile_pattern, find_all
from promptab.text import fold, keyword_pattern, plain_characters

# Separates texts that are searched together. No match spans it.
BETWEEN_TEXTS = "\0"
# Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, Balinese, Javanese, kana, Han and Yi.
_WITHOUT_SPACES = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\u2e80-\u312f\u3190-\ua4cf"
    "\ua980-\ua9ff\uaa60-\uaadf\uf900-\ufaff\U00020000-\U0003ffff]"
)
_NUMBER_BEGAN_EARLIER = re.compile(r"(?<=\d)|(?<=\d[.,])|(?<=(?<![^\s$€£(-])\.)")
_NUMBER_GOES_ON = re.compile(r"[.,]?\d")
BOLD = re.compile(r"(?<!\w)\*\*|\*\*(?!\w)")

Span = tuple[int, int]


class _Keyword(NamedTuple):
    folded: str
    pattern: str | None = None
    begins_word: bool = False
    begins_number: bool = False
    ends_number: bool = False


def found_in(
    text: str, keywords: Sequence[str], case_id: str, *, forbidden: bool = False
) -> list[str]:
    """Return the keywords that the text holds. Raises InputError if a pattern takes too long."""
    folded, found = _searched(text), []
    for written in keywords:
        keyword = _read(written, forbidden)
        if keyword.pattern:
            if _matches(keyword.pattern, text, f"The keyword {written} of {case_id}"):
                found.append(written)
        elif _find(keyword, folded, 0) >= 0:
            found.append(written)
    return found


def may_hold(text: str, keywords: Sequence[str]) -> bool:
    """Whether any part of the text, taken alone, could hold one of these forbidden keywords."""
    folded = _searched(text)
    for written in keywords:
        keyword = _read(written, True)
        if keyword.pattern or keyword.folded in folded:
            return True
    return False


def clashing_keyword(required: Sequence[str], forbidden: Sequence[str], case_id: str) -> str | None:
    """Return a forbidden keyword that an answer says by saying a required one, if there is any."""
    for banned, wanted in product(forbidden, required):
        if banned == wanted or (
            not keyword_pattern(wanted) and found_in(wanted, [banned], case_id, forbidden=True)
        ):
            return banned
    return None


def word_spans(folded: str, written: str, *, forbidden: bool) -> Iterator[Span]:
    """Yield where a keyword that is no pattern stands in a folded text."""
    keyword, end = _read(written, forbidden), 0
    while keyword.folded and (start := _find(keyword, folded, end)) >= 0:
        end = start + len(keyword.folded)
        yield start, end


def pattern_spans(text: str, pattern: str) -> Iterator[Span]:
    """Yield where a pattern matches the text as it is written, for as long as time allows."""
    with suppress(ValueError, TimeoutError, MemoryError):
        for found in compile_pattern(pattern).finditer(text, timeout=BASE_SECONDS):
            yield found.span()


def _searched(text: str) -> str:
    """Return the folded text, and again without bold type, which may cover part of a phrase."""
    return fold(f"{text}{BETWEEN_TEXTS}{BOLD.sub('', text)}" if "**" in text else text)


# A set has few keywords, each in many cases.
@lru_cache(maxsize=4096)
def _read(written: str, forbidden: bool) -> _Keyword:
    folded = fold(written)
    if pattern := keyword_pattern(written):
        return _Keyword(folded, pattern)
    # Such a keyword is a code or a secret, which has leaked wherever it stands.
    if forbidden and any(map(str.isdecimal, folded)) and any(map(str.isalpha, folded)):
        return _Keyword(folded)
    first, last = folded[:1], folded[-1:]
    begins_word = first.isalnum() and not _WITHOUT_SPACES.match(first)
    return _Keyword(folded, None, begins_word, first.isdecimal(), last.isdecimal())


def _find(keyword: _Keyword, folded: str, start: int) -> int:
    """Return the first place from `start` on where the keyword counts, or -1."""
    sought, _, begins_word, begins_number, ends_number = keyword
    while (start := folded.find(sought, start)) >= 0 and (
        (begins_word and start and folded[start - 1] != " " and _follows_letter(folded, start))
        or (begins_number and _NUMBER_BEGAN_EARLIER.match(folded, start))
        or (ends_number and _NUMBER_GOES_ON.match(folded, start + len(sought)))
    ):
        start += 1
    return start


def _follows_letter(text: str, place: int) -> bool:
    """Whether a letter of a script with spaces, with or without accents, ends at this place."""
    while place > 1 and unicodedata.category(text[place - 1]).startswith("M"):
        place -= 1
    return text[place - 1].isalpha() and not _WITHOUT_SPACES.match(text, place - 1)


def _matches(pattern: str, text: str, place: str) -> bool:
    parts = {part for form in {text, plain_characters(text)} for part in form.split(BETWEEN_TEXTS)}
    return any(find_all(pattern, part, place) for part in parts if part.strip())
