"""Telling a server that is down from a few cases that it cannot answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from promptab.model.faults import MOST_STRIKES, Busy, Fault
from promptab.records.request import Request

# Loading a model or waiting out a rate limit may take this many times `OutageSeconds`.
PATIENCE_WHEN_BUSY = 5
TRIES_BEFORE_GIVING_UP = 3
# A control call is due after so many empty replies in a row, and then after twice as many.
EMPTY_REPLIES_BEFORE_CONTROL = 12
# Some servers refuse a request for JSON that does not hold the word.
_MINIMAL = [{"role": "user", "content": 'Reply with this JSON: {"ok": true}'}]


@dataclass(slots=True)
class History:
    """The faults that one request has met."""

    answers_before_first: int
    answers_before_last: int = -1
    tries: int = 0
    strikes: int = 0


class Outage:
    """The faults since the last answer, and each request's own."""

    def __init__(self, limit: float) -> None:
        self.is_too_long = False
        # Those that were not a request to wait.
        self.failures = 0
        self.cases: set[str] = set()
        self.histories: dict[bytes, History] = {}
        self._limit = limit
        self._answers = 0
        self._answered_at = time.monotonic()
        self._began_at: dict[bool, float] = {}

    @property
    def is_silent_too_long(self) -> bool:
        return time.monotonic() - self._answered_at >= self._limit

    def note_answer(self) -> None:
        self._answers += 1
        self._answered_at = time.monotonic()
        if self._began_at:
            self.failures, self.is_too_long = 0, False
            self.cases.clear()
            self._began_at.clear()

    def note_fault(self, fault: Fault) -> None:
        """Each kind has its own clock, so one 500 after minutes of loading does not end a run."""
        is_busy = isinstance(fault, Busy)
        self.failures += not is_busy
        if is_busy in self._began_at:
            limit = self._limit * (PATIENCE_WHEN_BUSY if is_busy else 1)
            self.is_too_long = time.monotonic() - self._began_at[is_busy] >= limit
        else:
            self._began_at[is_busy] = time.monotonic()

    def note_failed_call(self, fault: Fault, request: Request) -> History:
        self.note_fault(fault)
        history = self.histories.setdefault(request.key, History(self._answers))
        # While nothing is answered, the fault is the server's and not this request's.
        if history.answers_before_last != self._answers or history.strikes > 2:
            history.strikes += fault.strikes
        history.tries += 1
        history.answers_before_last = self._answers
        # A case that fails while others are answered says nothing about the server.
        if not (fault.strikes and self.has_answered_since(history)):
            self.cases.add(request.case_id)
        return history

    def has_answered_since(self, history: History) -> bool:
        return self._answers > history.answers_before_first

    def is_server_down(self, fault: Fault) -> bool:
        return self.is_too_long and len(self.cases) >= fault.cases_for_outage

    def is_hopeless(self, history: History) -> bool:
        has_waited = self.is_too_long and history.tries >= TRIES_BEFORE_GIVING_UP
        return has_waited or history.strikes >= MOST_STRIKES


class Liveness:
    """Whether one model still gives text. Where no other call shows it, a control call does."""

    def __init__(self, gets_text: Callable[[Request], Awaitable[bool]]) -> None:
        self._gets_text = gets_text
        self._turn = asyncio.Lock()
        self._has_failed = False
        self._last_answered: Request | None = None
        # When the newest call that got text was sent.
        self._text_sent_at = float("-inf")
        self._first_empty_at: dict[bytes, float] = {}
        self._empty_in_a_row = 0
        self._most_empty = EMPTY_REPLIES_BEFORE_CONTROL

    def note_text(self, request: Request, sent_at: float) -> None:
        self._last_answered, self._empty_in_a_row = request, 0
        self._text_sent_at = max(self._text_sent_at, sent_at)

    def was_empty(self, request: Request) -> bool:
        return request.key in self._first_empty_at

    async def is_stuck_on_empty(self, request: Request) -> bool:
        """Note an empty reply. Return whether it is the server's fault, as far as is known yet."""
        if not self.was_empty(request):
            self._first_empty_at[request.key] = time.perf_counter()
            self._empty_in_a_row += 1
            if self._empty_in_a_row < self._most_empty:
                return False
            self._most_empty *= 2
        return not await self.has_text_since(self._first_empty_at[request.key], request)

    async def has_text_since(self, moment: float, request: Request) -> bool:
        """Whether a call sent after this moment got text. `request` lends a control its options."""
        async with self._turn:
            if self._text_sent_at <= moment and not self._has_failed:
                control = self._last_answered or request.target.request(_MINIMAL, request.case_id)
                sent_at = time.perf_counter()
                if await self._gets_text(control):
                    self.note_text(control, sent_at)
                else:
                    self._has_failed = True
        return self._text_sent_at > moment
