"""`improve --by rewrite`: the `Optimizer` model reads failures, and proposes new instructions."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from types import SimpleNamespace

from promptab.errors import InputError
from promptab.text import counted
from promptab.tuning.improve.allowance import OutOfCalls
from promptab.tuning.improve.method import Finalist, Method
from promptab.tuning.improve.search import Search


def find(search: Search) -> Iterator[Finalist]:
    if not find_spec("gepa"):
        raise InputError(
            "--by rewrite needs the gepa package. Install promptab with its extra, promptab[gepa]."
        )
    from gepa.api import optimize

    from promptab.tuning.improve.rewrite.adapter import Adapter
    from promptab.tuning.improve.rewrite.strategy import RacingStrategy

    adapter = Adapter(search)
    strategy = RacingStrategy(search, adapter)
    with suppress(OutOfCalls):
        optimize(
            adapter.instructions.original,
            trainset=search.cases,
            adapter=adapter,
            batch_sampler=strategy,
            candidate_selection_strategy=strategy,
            acceptance_criterion=strategy,
            val_evaluation_policy=strategy,
            stop_callbacks=[strategy.should_stop],
            logger=SimpleNamespace(log=lambda _: None),
            track_best_outputs=False,
        )
    made = counted(adapter.proposals, "proposal")
    notes = [f"Optimizer made {made}, of which {strategy.wins:,} won a race. {strategy.ending}"]
    notes += [f"Dropped {counted(n, 'proposal')} that {why}." for why, n in adapter.dropped.items()]
    yield Finalist(strategy.best if strategy.wins else None, notes)


METHOD = Method(find, asks_optimizer=True)
