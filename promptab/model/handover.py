"""The calls that a stopped session has in flight, so that no later session pays for them again.

The cache cannot tell of them, since it shows an answer only once its session has confirmed it.
"""

import asyncio
from collections.abc import Iterable

from promptab.records.answer import Answer

# None if the call ends without an answer.
Coming = asyncio.Future[Answer | None]
# By key. All sessions of a process share one event loop.
_coming: dict[bytes, Coming] = {}


def coming(keys: Iterable[bytes]) -> dict[bytes, Coming]:
    """Those of these requests that a stopped session has sent."""
    return {key: _coming[key] for key in keys if key in _coming} if _coming else {}


class Handover:
    """One session's side: it offers its calls when it stops, and withdraws them when it closes."""

    def __init__(self) -> None:
        self._offered: dict[bytes, Coming] = {}

    def offer(self, keys: Iterable[bytes]) -> None:
        self._offered = {key: asyncio.get_running_loop().create_future() for key in keys}
        _coming.update(self._offered)

    def deliver(self, key: bytes, answer: Answer | None) -> None:
        if (offered := self._offered.get(key)) and not offered.done():
            offered.set_result(answer)

    def withdraw(self) -> None:
        for key, offered in self._offered.items():
            self.deliver(key, None)
            if _coming.get(key) is offered:
                del _coming[key]
