"""Sharing out `--calls` among the search, the last comparison and the confirmation."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

# Of --calls: kept for the client's retries and probes, and at most for the last comparison.
SHARE_FOR_RETRIES, SHARE_FOR_COMPARISON = 0.02, 0.1
# The last comparison adds at most so many groups to those that the search has scored.
GROUPS_COMPARED = 60
LEAST_CASES_SEARCHED = 10
MOST_CALLS_ADVISED = 10**9


@dataclass(frozen=True)
class Costs:
    """The most calls that each step can take."""

    # To score one prompt on each working case, and on all the critical ones.
    working: list[int]
    critical: int
    # To confirm on each group that is kept from the search. The first `least_groups` are a must.
    groups: list[int]
    least_groups: int
    # Whether the search must run its finalist on every working case.
    runs_every_case: bool

    def groups_paid(self, calls: int) -> int:
        """How many groups the confirmation gets: half of the calls, if the search can spare it."""
        two_runs = 2 * sum(self.working) * self.runs_every_case
        spare = min(calls / 2, calls * (1 - SHARE_FOR_RETRIES - SHARE_FOR_COMPARISON) - two_runs)
        return max(sum(cost <= spare for cost in accumulate(self.groups)), self.least_groups)

    def share_out(self, calls: int) -> tuple[int, int]:
        """Return the calls for the search, and for the last comparison."""
        wanted = min(2 * sum(self.working[:GROUPS_COMPARED]), int(calls * SHARE_FOR_COMPARISON))
        comparing = 2 * self.critical + min(wanted, self._spare(calls))
        return self._unreserved(calls) - comparing, comparing

    def too_few(self, calls: int) -> str | None:
        if self._spare(calls) >= 0:
            return None
        enough = bisect_left(
            range(MOST_CALLS_ADVISED), True, calls, key=lambda more: self._spare(more) >= 0
        )
        return (
            f"--calls {calls:,} is too few: confirming a finalist takes "
            f"{self._confirming(calls):,} calls, and the search at least {self._least:,}. Give at "
            f"least {enough:,}, and several times that for a fair chance."
        )

    @property
    def _least(self) -> int:
        one_run = sum(self.working) * self.runs_every_case
        return one_run + 2 * (self.critical + sum(self.working[:LEAST_CASES_SEARCHED]))

    def _confirming(self, calls: int) -> int:
        return sum(self.groups[: self.groups_paid(calls)])

    def _unreserved(self, calls: int) -> int:
        return int(calls * (1 - SHARE_FOR_RETRIES)) - self._confirming(calls)

    def _spare(self, calls: int) -> int:
        return self._unreserved(calls) - self._least
