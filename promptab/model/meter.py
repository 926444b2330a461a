"""What a run has done and spent so far."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass

from promptab.errors import InputError, OverBudget
from promptab.inputs.settings.schema import Budget, Price
from promptab.records.answer import Answer


@dataclass
class Progress:
    """Written by the run, and read by whoever shows it."""

    total: int = 0
    done: int = 0
    trouble: str = ""
    # What the calls are for, if that changes along the way.
    status: str = ""

    def __str__(self) -> str:
        return f"{self.done:,} of {self.total:,} calls answered."

    @contextmanager
    def watched(self, show: Callable[[], object], seconds: float) -> Iterator[None]:
        """Call `show` every so often, from another thread."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(seconds):
                show()

        watcher = threading.Thread(target=copy_context().run, args=[watch], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()


def token_totals(answers: Iterable[Answer]) -> tuple[int | None, int | None]:
    """The prompts' and the answers' tokens. Each is unknown if any part of it is."""
    # The model's own failure may come as an error, which names no model and has no price.
    billed = [a for a in answers if a.prompt_tokens or a.ending == "complete" or a.model]
    return _total([a.prompt_tokens for a in billed]), _total([a.completion_tokens for a in billed])


def cost_of(answers: Iterable[Answer], price: Price | None) -> float | None:
    if price is None:
        return None
    prompt, completion = token_totals(answers)
    if prompt is None or completion is None:
        return None
    return (prompt * price.input + completion * price.output) / 1_000_000


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


class Meter:
    """Counts what is sent. An answer from the cache is free."""

    def __init__(self, budget: Budget, most_requests: int | None = None) -> None:
        self.budget = budget
        self.calls = 0
        self.tokens = 0
        self.cost = 0.0
        # Whether `cost` covers every answer.
        self.is_priced = True
        # Unlike `calls`, these include retries and probes.
        self.requests = 0
        self._most_requests = most_requests

    def admit(self) -> None:
        """Count a request that is about to go to a model, or raise if it must not."""
        if self.requests == self._most_requests:
            raise OverBudget(
                f"Incomplete: retries and checks of the server took the last of the "
                f"{self.requests:,} calls. The same command goes on from here."
            )
        self.requests += 1

    def reserve(self, wanted: int) -> int:
        """How many of `wanted` calls may be sent."""
        self.check()
        limit = self.budget.max_calls
        granted = wanted if limit is None else min(wanted, limit - self.calls)
        self.calls += granted
        return granted

    def release(self, unanswered: int) -> None:
        self.calls -= unanswered

    def charge(self, answer: Answer, price: Price | None) -> None:
        is_limited = self.budget.max_tokens is not None or self.budget.max_cost is not None
        if is_limited and answer.prompt_tokens is None and answer.ending == "complete":
            raise InputError("Budget: the model reports no token counts. Use MaxCalls alone.")
        self.tokens += (answer.prompt_tokens or 0) + (answer.completion_tokens or 0)
        cost = cost_of([answer], price)
        self.cost += cost or 0
        self.is_priced &= cost is not None
        if is_limited:
            self.check()

    def check(self) -> None:
        if self.budget.max_tokens is not None and self.tokens >= self.budget.max_tokens:
            raise self.spent("MaxTokens", f"{self.tokens:,} tokens")
        if self.budget.max_cost is not None and self.cost >= self.budget.max_cost:
            raise self.spent("MaxCost", f"a cost of {self.cost:.4g}")

    @staticmethod
    def spent(key: str, amount: str) -> OverBudget:
        return OverBudget(f"Budget.{key} stopped the run at {amount}. Raise it, or run again.")
