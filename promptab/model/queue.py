"""The order in which waiting requests are sent, so that a few bad ones hold up no others."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

# Near the golden ratio, so that each jump lands far from those before it.
JUMP_SHARE = 0.38
T = TypeVar("T")


class Queue(Generic[T]):
    """New requests go first, then those that failed, and last those that timed out.

    Any of the last may be slow, or may only have waited behind a slow one. So they are sent alone,
    and in larger groups only while those succeed.
    """

    def __init__(self) -> None:
        self.new: deque[T] = deque()
        self.failed: deque[T] = deque()
        self.timed_out: deque[T] = deque()
        self._group: list[T] = []

    def is_alone(self, job: T) -> bool:
        """Whether this is one that timed out, and is now tried by itself."""
        return len(self._group) == 1 and self._group[0] is job

    def take(self, is_idle: bool) -> T | None:
        """`is_idle` says that no call is in flight."""
        if is_idle and self.timed_out and not (self.new or self.failed):
            size = min(max(1, 2 * len(self._group)), len(self.timed_out))
            self._group = [self.timed_out.popleft() for _ in range(size)]
            self.failed.extend(self._group)
        waiting = self.new or self.failed
        return waiting.popleft() if waiting else None

    def note_timeout(self) -> None:
        self._group = []

    def jump(self) -> None:
        """Go on from elsewhere, since cases that fail alike often stand together."""
        self.new.rotate(-int(len(self.new) * JUMP_SHARE))

    def drain(self) -> Iterator[T]:
        while waiting := self.new or self.failed or self.timed_out:
            yield waiting.popleft()
