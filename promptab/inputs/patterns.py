"""Users' regular expressions, run on a model's text under a time limit."""

from typing import Any

from promptab.errors import InputError

# A pattern that reads the text once stays far below this, however long the text is.
BASE_SECONDS, SECONDS_PER_CHARACTER = 2.0, 2e-6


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
            f"{place}: gave up after {seconds:.0f} seconds of backtracking. Rewrite it so that "
            "no two of its repeats can match the same text; the answers are kept."
        ) from None
