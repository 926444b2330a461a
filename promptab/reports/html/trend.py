"""The pass rates of this run's variants over the runs before it."""

from collections.abc import Sequence
from typing import NamedTuple

from promptab.decision.summary import Summary
from promptab.reports.blocks import Table
from promptab.text import percent

MOST_RUNS = 30


class Trend(NamedTuple):
    # Oldest first.
    runs: list[Summary]
    rates: dict[str, list[float | None]]

    @property
    def has_one_measure(self) -> bool:
        return len({(run.dataset_hash, run.contract_hash) for run in self.runs}) == 1

    def table(self) -> Table:
        rows = [
            [run.run_id, *["-" if rate is None else percent(rate) for rate in rates]]
            for run, *rates in zip(self.runs, *self.rates.values(), strict=True)
        ]
        return Table(["Run", *self.rates], rows)


def trend_of(summary: Summary, earlier: Sequence[Summary]) -> Trend:
    """`earlier` is newest first. Only the same mode counts: the mock says nothing of a model."""
    points = [
        each
        for each in [summary, *earlier]
        if each.variants and each.mode == summary.mode and not each.trial
    ]
    runs = points[:MOST_RUNS][::-1]
    whole = [{s.id: s.pass_rate for s in each.variants if not s.partial} for each in runs]
    return Trend(runs, {s.id: [rates.get(s.id) for rates in whole] for s in summary.variants})
