"""The calls that timed out, which a server may still be working on."""

import itertools

# A call that is sent behind them gets so many timeouts more for each, for up to so many of them.
TIMEOUTS_PER_CALL, MOST_CALLS = 3, 4
MOST_TIMEOUTS_IN_A_ROW = 3


class Backlog:
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._timed_out: list[int] = []
        # Timeouts since the last answer, each of a call that was sent after the one before.
        self._in_a_row = 0
        self._next_counted = 0

    @property
    def patience(self) -> int:
        """How many timeouts to allow a call that is sent now."""
        return 1 + TIMEOUTS_PER_CALL * min(len(self._timed_out), MOST_CALLS)

    @property
    def is_stuck(self) -> bool:
        """Whether waiting longer has failed too often to be explained by slow calls."""
        return self._in_a_row >= MOST_TIMEOUTS_IN_A_ROW

    def note_sent(self) -> int:
        """Return the call's number."""
        return next(self._numbers)

    def note_timeout(self, number: int) -> None:
        self._timed_out.append(number)
        if number >= self._next_counted:
            self._in_a_row += 1
            self._next_counted = next(self._numbers)

    def note_answer(self, number: int) -> None:
        """A server takes calls in order, so it is past those that were sent before this one."""
        if self._timed_out:
            self._in_a_row = 0
            self._timed_out = [other for other in self._timed_out if other > number]
