"""Choosing which partial edits to ask each flipped case under, and what the answers show.

A case's cause is one change, two together, or either of two. A cause is named only if every
answer agrees with it, and there are too many such answers for chance to have given them.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from promptab.tuning.differences import Subset

# The chance that any case which flips at random is blamed: on a change that has no other case,
# and on one that has.
WRONG_CHANGE, WRONG_CASE = 0.01, 0.04
# Of the prior belief, the share that goes to single changes. Pairs have the rest.
SINGLE_SHARE = 0.8
RANDOM_SUBSETS = 64
# How often the two whole prompts are asked again: before a search, and after one that failed.
EARLY_RECHECKS, LATE_RECHECKS = 2, 6
# If so many cases have no cause and none was seen to vary, the model repeats its answers.
CASES_TO_RULE_OUT_NOISE = 8
# What a case is expected to take, so that none is begun that the limit would cut short.
CALLS_PER_CASE = 16
NONE: Subset = frozenset()


class Cause(NamedTuple):
    changes: Subset
    # Whether it takes all of them to flip a case, or any one.
    needs_all: bool = True

    def flips(self, applied: Subset) -> bool:
        return self.changes <= applied if self.needs_all else bool(self.changes & applied)

    def proofs(self, whole: Subset) -> list[Subset]:
        """The partial edits which show that it is needed, and that it is enough."""
        each = [frozenset([change]) for change in sorted(self.changes)]
        if self.needs_all:
            return [*(whole - one for one in each), self.changes]
        return [whole - self.changes, *each]


@dataclass
class Inquiry:
    """What is known of one case. It "flips" if it has the outcome that the whole edit gives it."""

    case_id: str
    flips_under: dict[Subset, bool]
    asked: Counter[Subset] = field(default_factory=Counter)
    # How many of the answers that count as evidence flipped, and how many did not.
    evidence: Counter[bool] = field(default_factory=Counter)
    is_noisy: bool = False
    # The simplest causes that fit every answer, and the one whose proofs are all in.
    candidates: list[Cause] = field(default_factory=list)
    cause: Cause | None = None

    def fits(self, cause: Cause) -> bool:
        return all(cause.flips(subset) == flips for subset, flips in self.flips_under.items())

    def update(self, whole: Subset) -> None:
        flipping = [subset for subset, flips in self.flips_under.items() if flips]
        needed = whole.intersection(*flipping)
        enough = whole.difference(*(s for s, flips in self.flips_under.items() if not flips))
        singles = [Cause(frozenset([change])) for change in sorted(needed & enough)]
        pairs = (
            Cause(frozenset(pair), needs_all)
            for changes, needs_all in [(needed, True), (enough, False)]
            for pair in combinations(sorted(changes), 2)
        )
        self.candidates = [] if self.is_noisy else singles or [*filter(self.fits, pairs)]
        self.cause = self.cause if self.cause in self.candidates else None


class Probe(NamedTuple):
    inquiry: Inquiry
    applied: Subset
    is_evidence: bool = True


class Search:
    """Call `next_round`, and `record` each answer, until there is nothing left to ask."""

    def __init__(
        self, changes: int, case_ids: Iterable[str], can_ask: Callable[[Subset], bool], limit: int
    ) -> None:
        self.inquiries: list[Inquiry] = []
        self.whole = frozenset(range(changes))
        self.is_cut_short = False
        self._can_ask, self._calls_left = can_ask, limit
        # Seeded, so that a second search asks the same and finds it all in the cache.
        dice = random.Random(0)
        halves = [
            frozenset(change for change in range(changes) if dice.random() < 0.5)
            for _ in range(RANDOM_SUBSETS)
        ]
        both = [subset for half in halves for subset in (half, self.whole - half)]
        self._subsets = list(dict.fromkeys([*both, self.whole, NONE]))
        self._waiting = sorted(case_ids)
        dice.shuffle(self._waiting)
        self._count()

    def next_round(self) -> list[Probe]:
        self._count()
        probes = [*self._probes(self.inquiries)]
        # Few cases go first, so that the rest can start with the suspects that those found.
        unsure = sum(bool(each.candidates and not each.cause) for each in self.inquiries)
        welcome = 2 + len(self.inquiries) - 2 * unsure
        spare = self._calls_left - self._support.total()
        affordable = max(spare // CALLS_PER_CASE - len(probes), not self.inquiries)
        for _ in range(min(welcome, affordable, len(self._waiting))):
            inquiry = Inquiry(self._waiting.pop(), {NONE: False, self.whole: True})
            inquiry.update(self.whole)
            self.inquiries.append(inquiry)
            probes += self._probes([inquiry])
        granted = probes[: self._calls_left]
        self._calls_left -= len(granted)
        self.is_cut_short = bool(self._waiting) or len(granted) < len(probes)
        return granted

    def record(self, probe: Probe, flips: bool) -> None:
        inquiry = probe.inquiry
        inquiry.is_noisy = inquiry.flips_under.setdefault(probe.applied, flips) != flips
        inquiry.asked[probe.applied] += 1
        inquiry.evidence[flips] += probe.is_evidence
        inquiry.update(self.whole)

    def causes(self) -> dict[str, Cause]:
        """By case, each cause that is shown."""
        return {
            each.case_id: each.cause
            for each in self.inquiries
            if each.cause
            and self._is_shown(each, each.cause)
            and self._stands_out(each, each.cause)
        }

    def _count(self) -> None:
        self._support = Counter(each.cause for each in self.inquiries if each.cause)
        self._noisy = sum(each.is_noisy for each in self.inquiries)
        self._causeless = sum(not each.candidates for each in self.inquiries)

    def _probes(self, inquiries: Sequence[Inquiry]) -> Iterator[Probe]:
        for inquiry in (each for each in inquiries if not each.is_noisy):
            if not inquiry.candidates:
                may_vary = self._noisy or self._causeless < CASES_TO_RULE_OUT_NOISE
                probe = self._recheck(inquiry, LATE_RECHECKS if may_vary else EARLY_RECHECKS)
            else:
                probe = (not inquiry.cause and self._narrow(inquiry)) or self._confirm(inquiry)
            if probe:
                yield probe

    def _recheck(self, inquiry: Inquiry, times: int) -> Probe | None:
        done = inquiry.asked[self.whole] + inquiry.asked[NONE]
        return Probe(inquiry, NONE if done % 2 else self.whole, False) if done < times else None

    def _narrow(self, inquiry: Inquiry) -> Probe | None:
        """Test a suspect, or else halve the candidates. With nothing left to test, set `cause`."""
        suspects = [cause for cause, _ in self._support.most_common() if inquiry.fits(cause)]
        if not suspects and len(inquiry.candidates) > 1:
            probe = self._recheck(inquiry, EARLY_RECHECKS) or self._bisect(inquiry)
            if probe:
                return probe
        best = (suspects or inquiry.candidates)[0]
        proofs = [subset for subset in best.proofs(self.whole) if subset not in inquiry.flips_under]
        if probe := self._first(inquiry, proofs):
            return probe
        inquiry.cause = best
        return None

    def _bisect(self, inquiry: Inquiry) -> Probe | None:
        total = len(inquiry.candidates)
        flipping = {s: sum(c.flips(s) for c in inquiry.candidates) for s in self._subsets}
        telling = [subset for subset, count in flipping.items() if 0 < count < total]
        return self._first(inquiry, sorted(telling, key=lambda s: abs(2 * flipping[s] - total)))

    def _confirm(self, inquiry: Inquiry) -> Probe | None:
        """Ask with and without the cause in turn, each time among other changes if there are any.

        A model may repeat its answer to one request, and yet answer at random after any change.
        """
        cause = inquiry.cause
        if not cause or self._is_shown(inquiry, cause):
            return None
        flips = inquiry.evidence[True] < inquiry.evidence[False]
        subsets = [subset for subset in self._subsets if cause.flips(subset) == flips]
        subsets.sort(key=lambda subset: (subset in inquiry.flips_under, inquiry.asked[subset]))
        return self._first(inquiry, subsets)

    def _first(self, inquiry: Inquiry, subsets: Iterable[Subset]) -> Probe | None:
        return next((Probe(inquiry, subset) for subset in subsets if self._can_ask(subset)), None)

    def _is_shown(self, inquiry: Inquiry, cause: Cause) -> bool:
        """A likelihood-ratio test against the coin that fits best, corrected for the cases tried.

        The more cases have no cause, the more had the chance to fit one by luck.
        """
        answers = inquiry.evidence.total()
        chance = math.prod((n / answers) ** n for n in inquiry.evidence.values() if n)
        others = max(self._support[cause] - 1, 0) / len(self.inquiries)
        allowed = WRONG_CHANGE * self._prior(cause) + WRONG_CASE * others
        return chance * (self._causeless + 1) <= allowed

    def _stands_out(self, inquiry: Inquiry, cause: Cause) -> bool:
        """Whether it has more cases than would fit it by luck, if answers repeat but are chaotic.

        This matters in an edit of few changes, which has few partial edits to ask under.
        """
        partial = len(inquiry.flips_under) - 2
        if partial >= inquiry.evidence.total():
            return True
        expected, found = (self._causeless - self._noisy) / 2**partial, self._support[cause]
        # A bound on the tail of a Poisson distribution.
        tail = math.prod(expected / count for count in range(1, found + 1))
        return tail <= WRONG_CHANGE * self._prior(cause)

    def _prior(self, cause: Cause) -> float:
        changes = len(self.whole)
        if len(cause.changes) == 1:
            return SINGLE_SHARE / changes
        return (1 - SINGLE_SHARE) / (changes * (changes - 1))
