"""How long a failing server is waited for.

The client retries a call twice at once. What is still missing is then asked for once per round, by
a Prefect task's retries or by `persist`.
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


def may_pass(error: object) -> bool:
    return isinstance(error, Unanswered) and error.may_pass


def persist(attempt: Callable[[], T], tell: Callable[[Unanswered], None] | None = None) -> T:
    delays = itertools.chain(ROUND_DELAYS, itertools.repeat(ROUND_DELAYS[-1]))
    while True:
        try:
            return attempt()
        except Unanswered as error:
            if not error.may_pass:
                raise
            if tell:
                tell(error)
        time.sleep(jittered(next(delays)))
