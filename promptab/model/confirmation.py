"""Keeping an answer only if the model's identity is the same after it as it was before."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from promptab.errors import InputError, PromptabError
from promptab.model.backend import Backend
from promptab.model.cache import Cache
from promptab.model.identities import is_refinement
from promptab.records.request import ServedModel

# A check is due after this many answers, or this share of all so far, or this long.
LEAST_ANSWERS, SHARE_OF_ANSWERS, MOST_SECONDS = 8, 0.05, 2.0
# Between checks, as a multiple of the time that one takes.
LEAST_REST = 4


class Confirmation:
    def __init__(self, backend: Backend, cache: Cache) -> None:
        self._backend = backend
        self._cache = cache
        self._open: dict[ServedModel, int] = {}
        self._unconfirmed: dict[ServedModel, list[int]] = defaultdict(list)
        self._turn = asyncio.Lock()
        self._checking: asyncio.Task[None] | None = None
        self._error: InputError | None = None
        self._answers = 0
        self._due_after = LEAST_ANSWERS
        self._not_before = 0.0
        self._due_at = time.monotonic() + MOST_SECONDS

    def batch_for(self, model: ServedModel) -> int:
        """The cache's batch for an answer that has just arrived."""
        if self._error:
            raise self._error
        if not (self._backend.may_change and model.identity):
            return 0
        if model not in self._open:
            self._open[model] = self._cache.open_batch(self._backend.endpoint, model)
            self._unconfirmed[model].append(self._open[model])
        self._answers += 1
        now = time.monotonic()
        is_due = self._answers >= self._due_after or now >= self._due_at
        if is_due and now >= self._not_before and not self._checking:
            self._checking = asyncio.create_task(self._check_meanwhile())
        return self._open[model]

    async def confirm(self) -> None:
        """Check every answer so far. Raises `InputError` if the model has changed."""
        async with self._turn:
            for model in list(self._unconfirmed):
                await self._check(model)
        if self._error:
            raise self._error

    async def close(self, seconds: float) -> None:
        """Make one last try. What stays unconfirmed is settled by the next run."""
        if self._checking:
            self._checking.cancel()
        with suppress(PromptabError, TimeoutError):
            await asyncio.wait_for(self.confirm(), seconds)

    async def _check_meanwhile(self) -> None:
        began = time.monotonic()
        # A change is raised by the next answer, and a failed check is made again.
        with suppress(PromptabError):
            await self.confirm()
        now, self._checking = time.monotonic(), None
        self._not_before, self._due_at = now + LEAST_REST * (now - began), now + MOST_SECONDS
        self._due_after = self._answers + max(LEAST_ANSWERS, int(self._answers * SHARE_OF_ANSWERS))

    async def _check(self, model: ServedModel) -> None:
        # Answers that arrive during the check need the next one.
        self._open.pop(model, None)
        batches = list(self._unconfirmed[model])
        try:
            found = await self._backend.identify(model.name)
            if not is_refinement(model.identity, found.identity):
                raise InputError(
                    f"{self._backend.endpoint} changed to other weights under the name "
                    f"{model.name} during the run. The answers since the last check were dropped. "
                    "Run again."
                )
        except InputError as error:
            self._error = error
            self._cache.settle(self._unconfirmed.pop(model), is_confirmed=False)
            return
        self._cache.settle(batches, is_confirmed=True)
        del self._unconfirmed[model][: len(batches)]
        if not self._unconfirmed[model]:
            del self._unconfirmed[model]
