"""The words, sentences and lists that the mock finds in a text."""

import re
from functools import lru_cache

_COMMON_WORDS = """the and for that this with are was has have our you your not but can from what
when how all any one who does its they their there will would into than then also such only other
another out which about been were had did could should these those them his her she some each
every very just because whether while"""
_COMMON = frozenset(_COMMON_WORDS.split())
_WORD = re.compile(r"[^\W_]{3,}")
_ENDING = re.compile("(ing|ed|es|s|e)$")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
# Such as "a, b or c" and "a | b".
LIST_SEPARATOR = re.compile(r",? or |, | ?[|/] ?")
LIST = rf"(?<![\w-])[\w-]++(?:(?:{LIST_SEPARATOR.pattern})[\w-]++)++"


def stems(text: str) -> set[str]:
    return set(map(_stem, set(_WORD.findall(text.casefold())) - _COMMON))


def whole_words(text: str) -> set[str]:
    return set(re.findall(r"[\w-]+", text.casefold()))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)[:7]
