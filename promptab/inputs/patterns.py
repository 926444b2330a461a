"""Users' regular expressions, run on a model's text under a time limit."""

import re
from functools import lru_cache
from typing import Any

from promptab.errors import InputError

# A pattern that reads the text once stays far below this, however long the text is.
BASE_SECONDS, SECONDS_PER_CHARACTER = 2.0, 2e-6
# A text of this many repeats takes a sound pattern microseconds, and a runaway one for ever.
_PROBE_REPEATS, _PROBE_SECONDS = 60, 0.5
_REWRITE = "Rewrite it so that no two of its repeats can match the same text"


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    """Compile a pattern, or raise ValueError."""
    import regex  # type: ignore[import-untyped]

    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression ({error})") from error


def find_all(pattern: str, text: str, place: str) -> list[Any]:
    """Return what `re.findall` would, or raise an InputError naming `place` if it takes long."""
    seconds = BASE_SECONDS + SECONDS_PER_CHARACTER * len(text)
    try:
        return list(compile_pattern(pattern).findall(text, timeout=seconds))
    except (TimeoutError, MemoryError):
        raise InputError(
            f"{place}: gave up after {seconds:.0f} seconds of backtracking. {_REWRITE}; "
            "the answers are kept."
        ) from None


def last_match(pattern: str, text: str, place: str) -> str | None:
    """Return the group of the last match in which it holds more than spaces, or None."""
    return next(filter(None, map(str.strip, reversed(find_all(pattern, text, place)))), None)


@lru_cache(maxsize=1024)
def check_extract(pattern: str) -> str:
    """Return a pattern that `last_match` can use, or raise ValueError. An empty one is none."""
    if not pattern:
        return pattern
    compiled = compile_pattern(pattern)
    if compiled.groups != 1:
        raise ValueError(
            f"has {compiled.groups or 'no'} groups. Put ( ) around the one part to take, as in "
            "Answer: (.*), and write any other group as (?: )"
        )
    try:
        for text in _probes(pattern):
            compiled.findall(text, timeout=_PROBE_SECONDS)
    except (TimeoutError, MemoryError):
        raise ValueError(f"backtracks without end on some texts. {_REWRITE}") from None
    return pattern


def _probes(pattern: str) -> list[str]:
    """Return texts that start as the pattern does, repeat what it may repeat, and then fail."""
    start = re.sub(r"^\(\?[a-z]+\)", "", pattern).partition("(")[0].replace(r"\s", " ")
    start = re.sub(r"[\\^*+?]", "", start)
    units = dict.fromkeys([*"aA1 \n", "a ", "1,", *pattern[:200], *re.findall(r"\w+", pattern)])
    return [f"{start}{unit * _PROBE_REPEATS}\n\0\n\0" for unit in units]
