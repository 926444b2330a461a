"""What a search method is to `improve`. Each is the `METHOD` of the module of its name."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from promptab.decision.holdout import Question
from promptab.records.variant import Variant
from promptab.tuning.improve.search import Search


class Finalist(NamedTuple):
    """A method's best so far."""

    # From `Search.prompt`. None if it has found nothing.
    prompt: Variant | None
    # Sentences for the report: what it did, or why it found nothing.
    notes: Sequence[str] = ()


class Method(NamedTuple):
    # Yields each new best. The last one stands when it ends, or when `OutOfCalls` ends it.
    find: Callable[[Search], Iterator[Finalist]]
    # What the holdout is asked of its finalist.
    question: Question = "better"
    asks_optimizer: bool = False
    # Whether it finds nothing without the calls to run a prompt on every working case.
    runs_every_case: bool = False
