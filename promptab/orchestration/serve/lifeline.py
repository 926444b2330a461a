"""Prefect starts each deployed run in a session of its own, which would outlive `serve`."""

import os
import signal
import threading

from filelock import FileLock

# Names a lock that `serve` holds for as long as its worker may run flows.
LIFELINE = "LIFELINE_OF_PROMPTAB"


def end_with_serve() -> None:
    """Kill this process and its group once that lock is free. Stored answers are kept."""

    def wait(path: str) -> None:
        with FileLock(path).acquire(poll_interval=0.2):
            os.killpg(0, signal.SIGKILL)

    if path := os.environ.get(LIFELINE):
        threading.Thread(target=wait, args=[path], daemon=True).start()
