"""Ctrl-C and SIGTERM, which both interrupt a command."""

import os
import signal
import sys
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_RETRY = 0.001

received = False


class _Interrupt(KeyboardInterrupt):
    """Python ends by SIGINT if a plain KeyboardInterrupt has left an `exec`, even a handled one."""


def raise_on_signal() -> None:
    """Make both signals set `received` and raise KeyboardInterrupt.

    The first signal waits for the end of an import that is under way. A second does not.
    """
    for number in _SIGNALS:
        signal.signal(number, _interrupt)
    sys.unraisablehook = _on_unraisable


def exit_on_signal(code: int) -> None:
    """Make both signals end the process at once, for the time after the command has ended."""
    signal.setitimer(signal.ITIMER_REAL, 0)
    for number in _SIGNALS:
        signal.signal(number, lambda *_: os._exit(code))


def _interrupt(number: int, frame: FrameType | None) -> None:
    global received
    is_repeated = received and number != signal.SIGALRM
    received = True
    if _could_be_lost(frame) and not is_repeated:
        _interrupt_soon()
    else:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise _Interrupt


def _could_be_lost(frame: FrameType | None) -> bool:
    """In an import, libraries swallow an interrupt, or turn it into an error that they print."""
    while frame:
        code = frame.f_code
        if code.co_filename.startswith("<frozen importlib") or code is _on_unraisable.__code__:
            return True
        frame = frame.f_back
    return False


def _interrupt_soon() -> None:
    signal.signal(signal.SIGALRM, _interrupt)
    signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_RETRY)


def _on_unraisable(lost: "sys.UnraisableHookArgs") -> None:
    """Raise an interrupt again if Python ignored it, as it does in a finalizer."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        _interrupt_soon()
    else:
        sys.__unraisablehook__(lost)
