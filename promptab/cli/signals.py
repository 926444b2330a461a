"""Ctrl-C and SIGTERM, which both interrupt a command."""

import os
import signal
import sys

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_REPEAT = 0.01

received = False


class _Interrupt(KeyboardInterrupt):
    """Python ends by SIGINT if a plain KeyboardInterrupt has left an `exec`, even a handled one."""


def raise_on_signal() -> None:
    """Make both signals raise KeyboardInterrupt, and set `received`."""
    for number in _SIGNALS:
        signal.signal(number, _interrupt)
    sys.unraisablehook = _repeat_lost_interrupt


def exit_on_signal(code: int) -> None:
    """Make both signals end the process at once, for the time after the command has ended."""
    for number in (*_SIGNALS, signal.SIGALRM):
        signal.signal(number, lambda *_: os._exit(code))


def _interrupt(*_: object) -> None:
    global received
    received = True
    raise _Interrupt


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Raise an interrupt again soon if Python ignored it, as it does in a finalizer."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        signal.signal(signal.SIGALRM, _interrupt)
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_REPEAT)
    else:
        sys.__unraisablehook__(lost)
