"""The sides that a reader can compare: the run's variants, and versions from other runs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from promptab.decision.summary import Summary
from promptab.records.variant import Variant
from promptab.store.runs import Run, Table

Row = dict[str, Any]


class Side(NamedTuple):
    """A variant, and the run and table that hold its answers."""

    # Such as `triage`, `triage@previous` or `triage@earlier`.
    name: str
    variant: Variant
    run: Run
    table: Table
    # Whether the page's own run asked it.
    is_own: bool = False


class Sides:
    """Every side of a page, and the run's cases. The page's script knows both by place."""

    def __init__(self, run: Run, against: Run | None) -> None:
        self.run, self.against = run, against
        edited = [previous.prompt for previous in run.summary.previous.values()]
        self.all = [Side(v.id, v, run, "results", is_own=True) for v in _by_rank(run.summary)]
        self.all += [Side(v.id, v, run, "previous") for v in edited]
        if against:
            earlier = _by_rank(against.summary)
            self.all += [Side(f"{v.id}@earlier", v, against, "results") for v in earlier]
        self.places = {side.name: place for place, side in enumerate(self.all)}
        self._hashes = run.case_hashes()
        self.case_places = {case: place for place, case in enumerate(self._hashes)}

    def __getitem__(self, name: str) -> Side:
        return self.all[self.places[name]]

    def rows(self, *columns: str) -> Iterator[tuple[int, int, Row]]:
        """Stream every side's results as (case, side, row), on the cases that are this run's."""
        for run, table in dict.fromkeys((side.run, side.table) for side in self.all):
            ours = [side for side in self.all if (side.run, side.table) == (run, table)]
            places = {side.variant.id: self.places[side.name] for side in ours}
            hashes = self._hashes if run is self.run else run.case_hashes()
            same = {case for case, _ in hashes.items() & self._hashes.items()}
            for row in run.rows(table, "variant_id", "case_id", *columns):
                if row["case_id"] in same and row["variant_id"] in places:
                    yield self.case_places[row["case_id"]], places[row["variant_id"]], row


def _by_rank(summary: Summary) -> list[Variant]:
    """An incomplete run has no ranking."""
    return [summary.prompt(standing.id) for standing in summary.variants] or summary.prompts
