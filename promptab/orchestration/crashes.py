"""Reporting a bug in promptab. Imports no library, since its import may be what failed."""

import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from functools import cache

from promptab.errors import PromptabError, StorageError

_WITHOUT_TEXTS = (
    "The errors' own texts are left out, since they may hold a key or a case. "
    "PYTHONDEVMODE=1 keeps them.\n"
)
_SAVING = threading.Lock()


class Crash(PromptabError):
    """A bug in promptab."""

    exit_code = 4


def as_promptab_error(error: BaseException) -> PromptabError:
    """The error to show for any exception. A bug's traceback is saved to a file that it names."""
    if isinstance(error, PromptabError):
        return error
    if isinstance(error, OSError):
        return StorageError(f"{error}. Check the disk's space and permissions.")
    if isinstance(error, MemoryError):
        # The frames' variables hold the memory that saving needs.
        traceback.clear_frames(error.__traceback__)
    try:
        with _SAVING:
            path = _save("".join(_describe(error)))
        remedy = f"Please report it with the traceback in {path}"
    except Exception:
        remedy = "Its traceback could not be saved. Check the free memory and disk space."
    return Crash(
        f"stopped by a bug in promptab ({type(error).__name__}). "
        f"The answers so far are kept. {remedy}"
    )


def packages_in(error: BaseException) -> list[str]:
    """The package of each frame of the traceback, from the outermost to the one that raised."""
    frames = traceback.walk_tb(error.__traceback__)
    return [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames]


@cache
def _save(text: str) -> str:
    """Write a file that only its owner reads. Cached, since a thousand tasks may hit one bug."""
    with tempfile.NamedTemporaryFile(prefix="promptab-crash-", suffix=".txt", delete=False) as file:
        file.write(text.encode("utf-8", "backslashreplace"))
    return file.name


def _describe(error: BaseException) -> Iterator[str]:
    if sys.flags.dev_mode:
        yield from traceback.format_exception(error)
        return
    yield _WITHOUT_TEXTS
    chain = [error]
    for link in chain:
        yield "\nTraceback (most recent call last):\n" if link is error else "\nCaused by:\n"
        yield from traceback.format_tb(link.__traceback__)
        is_named = isinstance(link, ImportError | AttributeError | NameError)
        name = is_named and getattr(link, "name", None)
        yield f"{type(link).__qualname__}{f': {name}' if name else ''}\n"
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        causes = [link.__cause__ or link.__context__, *members]
        chain.extend(cause for cause in causes if cause is not None and cause not in chain)
