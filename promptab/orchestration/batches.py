"""Which calls go into one task run."""

import math
from collections.abc import Sequence

from promptab.records.call import Call
from promptab.text import excerpt, printable

# A task run costs as much as twenty calls, and the UI cannot draw thousands.
MOST_BATCHES = 40
SMALLEST_BATCH = 250


class Batch:
    """No dataclass, since Prefect would search all that one holds for futures."""

    def __init__(self, name: str, calls: Sequence[Call]) -> None:
        self.name = printable(excerpt(name, 120))
        self.calls = calls


def one_each(calls: Sequence[Call]) -> list[Batch]:
    return [Batch(_name(call), [call]) for call in calls]


def in_batches(calls: Sequence[Call]) -> list[Batch]:
    size = max(SMALLEST_BATCH, math.ceil(len(calls) / MOST_BATCHES))
    parts = (calls[start : start + size] for start in range(0, len(calls), size))
    return [Batch(f"{len(p):,} calls · {p[0].case.id} to {p[-1].case.id}", p) for p in parts]


def _name(call: Call) -> str:
    repeat = f" · repeat {call.repeat + 1}" if call.repeat else ""
    return f"{call.variant.id} · {call.case.id}{repeat}"
