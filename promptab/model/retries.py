"""How long a failing server is waited for.

The client retries a call twice at once. What is still missing is then asked for once per round, by
a Prefect task's retries or by `retry_until_outage`.
"""

import itertools
import random
import time
from collections.abc import Callable
from typing import TypeVar

from promptab.errors import Unanswered

ROUND_DELAYS = [0.2, 1.0, 2.0, 4.0]
T = TypeVar("T")


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.5, 1.5)


def is_retryable(error: object) -> bool:
    return isinstance(error, Unanswered) and error.retryable


def retry_until_outage(
    attempt: Callable[[], T], report: Callable[[Unanswered], None] | None = None
) -> T:
    delays = itertools.chain(ROUND_DELAYS, itertools.repeat(ROUND_DELAYS[-1]))
    while True:
        try:
            return attempt()
        except Unanswered as error:
            if not error.retryable:
                raise
            if report:
                report(error)
        time.sleep(jittered(next(delays)))
