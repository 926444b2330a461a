"""The command line's entry point, and the exit code for each way in which a command can end.

Almost nothing is imported up here, where a signal or a failing import could not be handled yet.
"""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any

from promptab.cli import signals

CRASHED = 4
INTERRUPTED = 130


def main() -> None:
    try:
        signals.raise_on_signal()
        _prepare_process()
        code = run_command(sys.argv[1:])
        signals.exit_on_signal(code)
    except KeyboardInterrupt:
        # The signal came just before the command, or while its ending was being printed.
        signals.exit_on_signal(INTERRUPTED)
        code = _interrupted()
    gc.freeze()
    sys.exit(code)


def run_command(arguments: list[str]) -> int:
    """Run one command, and return its exit code."""
    try:
        from promptab.cli.commands import dispatch

        code = dispatch(arguments)
        sys.stdout.flush()
    except BaseException as error:
        # Python and libraries turn some interrupts into other errors.
        if isinstance(error, KeyboardInterrupt) or signals.received:
            return _interrupted()
        return _failed(error)
    return code


def _prepare_process() -> None:
    import threading

    threading.excepthook = _thread_failed
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A run makes many small objects and few cycles, so frequent collections only cost time.
    gc.set_threshold(50_000, 20, 100)


def _interrupted() -> int:
    _print_error("interrupted. The answers so far are kept.")
    return INTERRUPTED


def _failed(error: BaseException) -> int:
    if isinstance(error, OSError):
        _drop_output(sys.stdout)
    if isinstance(error, BrokenPipeError):
        # The reader, such as `head`, has all that it wants.
        return 128 + signal.SIGPIPE
    try:
        message, code = _explain(error)
    except Exception:
        # Memory is still short, or the installation is too damaged to say more.
        message, code = "stopped by a bug in promptab. The answers so far are kept.", CRASHED
    _print_error(message)
    return code


def _explain(error: BaseException) -> tuple[str, int]:
    from promptab.orchestration.crashes import as_promptab_error

    shown = as_promptab_error(error)
    if shown is not error:
        return str(shown), shown.exit_code
    # Only here, since it needs a library whose import may be what crashed.
    from promptab.text import printable

    return printable(str(shown)), shown.exit_code


def _thread_failed(failure: Any) -> None:
    """End the process if our code crashed in a thread, since the command may wait for it."""
    import threading

    from promptab.orchestration.crashes import packages_in

    error = failure.exc_value
    if "promptab" not in packages_in(error):
        threading.__excepthook__(failure)
    elif not isinstance(error, OSError):  # Progress that cannot be printed must not end a run.
        os._exit(_failed(error))


def _print_error(message: str) -> None:
    try:
        print(f"promptab: {message}", file=sys.stderr, flush=True)
    except OSError:
        _drop_output(sys.stderr)


def _drop_output(stream: Any) -> None:
    """Point a stream at /dev/null, or Python would fail once more on flushing it at exit."""
    with suppress(io.UnsupportedOperation):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
