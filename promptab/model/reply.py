"""An HTTP reply, and the error or the wait that it states."""

import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from typing import Any, NamedTuple

from promptab.text import excerpt, storable

# An error may quote a whole prompt or answer, after its own words.
LONGEST_MESSAGE_READ = 2000


class ErrorBody(NamedTuple):
    """An error's own words, in lower case. Other keys may quote the model, so they are left out."""

    status: int
    codes: frozenset[str]
    message: str
    param: str
    details: list[dict[str, Any]]


@dataclass
class Reply:
    status: int
    headers: Mapping[str, str]
    text: str
    redact: Callable[[str], str]

    def __post_init__(self) -> None:
        try:
            document = json.loads(self.text)
        except (ValueError, RecursionError):
            document = None
        # Gemini wraps an error in an array.
        self.document = first_object(document) or as_object(document)
        self.choice = first_object(self.document.get("choices"))

    @property
    def is_error(self) -> bool:
        return self.status != 200 or bool(self.document.get("error") or self.choice.get("error"))

    @cached_property
    def error(self) -> ErrorBody:
        stated = self._stated_error
        codes = frozenset(str(stated.get(key)).casefold() for key in ("code", "type"))
        # OpenRouter reports a failure under status 200, with the real status as its code.
        is_hidden = self.status == 200 and stated.get("code") in (401, 402, 429)
        return ErrorBody(
            stated["code"] if is_hidden else self.status,
            codes,
            self._message[:LONGEST_MESSAGE_READ].casefold(),
            str(stated.get("param") or ""),
            objects(stated.get("details")),
        )

    @property
    def retry_after(self) -> float | None:
        """The wait that the server asks for, in seconds."""
        stated = self.headers.get("retry-after", "").strip()
        delays = [str(detail.get("retryDelay")).removesuffix("s") for detail in self.error.details]
        milliseconds = self.headers.get("retry-after-ms", "")
        for text, unit in [(milliseconds, 0.001), *((text, 1) for text in [stated, *delays])]:
            if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
                return float(text) * unit
        if not (date := parsedate_tz(stated)):
            return None
        with suppress(ValueError, OverflowError):
            return max(0, mktime_tz((min(date[0], MAXYEAR), *date[1:])) - time.time())
        return None

    def describe(self) -> str:
        message = excerpt(self.redact(self._message), 300).rstrip(".") or "no message"
        return storable(f"status {self.status}: {message}")

    @property
    def _stated_error(self) -> dict[str, Any]:
        error = self.document.get("error") or self.choice.get("error")
        # LM Studio and Ollama may give a bare text, and older vLLM puts the keys at the top.
        return as_object(error) or ({"message": error} if error else self.document)

    @property
    def _message(self) -> str:
        stated = self._stated_error
        said = stated.get("message") or stated.get("detail") or stated.get("code")
        return str(said or ("" if self.document.get("error") or self.choice else self.text))


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[dict[str, Any]]:
    return [as_object(item) for item in value] if isinstance(value, list) else []


def first_object(value: object) -> dict[str, Any]:
    return as_object(value[0]) if isinstance(value, list) and value else {}


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**53 else None
