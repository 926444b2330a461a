"""Choosing which partial edits to ask each flipped case under, and what the answers show.

A case's cause is one change, two together, or either of two. A cause is named only if every
answer agrees with it, and there are too many such answers for chance to have given them. The
caller must make each answer a new draw, even where a partial edit is asked twice.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from promptab.tuning.differences import Subset

# The chance that any case which flips at random is blamed: on a change that has no other case,
# and on one that has.
WRONG_CHANGE, WRONG_CASE = 0.01, 0.05
# Of the prior belief, the share that goes to single changes. Pairs have the rest.
SINGLE_SHARE = 0.8
RANDOM_SUBSETS = 64
# How often the two whole prompts are asked again: for every case, and for one that may be noise.
EARLY_RECHECKS, LATE_RECHECKS = 2, 6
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
    is_broken: bool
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
        self,
        changes: int,
        flipped: Iterable[str],
        broken: Set[str],
        can_ask: Callable[[Subset], bool],
        limit: int,
    ) -> None:
        self.inquiries: list[Inquiry] = []
        self.whole = frozenset(range(changes))
        self.is_cut_short = False
        self._broken, self._can_ask, self._calls_left = broken, can_ask, limit
        # Seeded, so that a second search asks the same and finds it all in the cache.
        dice = random.Random(0)
        halves = [
            frozenset(change for change in range(changes) if dice.random() < 0.5)
            for _ in range(RANDOM_SUBSETS)
        ]
        both = [subset for half in halves for subset in (half, self.whole - half)]
        self._subsets = list(dict.fromkeys([*both, self.whole, NONE]))
        self._waiting = sorted(flipped)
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
            case = self._waiting.pop()
            inquiry = Inquiry(case, case in self._broken, {NONE: False, self.whole: True})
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
            if each.cause and self._is_shown(each, each.cause)
        }

    def _count(self) -> None:
        self._support = Counter(each.cause for each in self.inquiries if each.cause)
        self._has_noise = any(each.is_noisy for each in self.inquiries)
        self._causeless = Counter[bool]()
        for each in (each for each in self.inquiries if not each.candidates):
            # One that outlasted its rechecks may be flaky in a way that they do not test.
            is_steady = not each.is_noisy and self._rechecks(each) >= LATE_RECHECKS
            self._causeless[each.is_broken] += 2**EARLY_RECHECKS if is_steady else 1
        # By cause, the chance that luck gave it all of its cases.
        self._doubt: dict[Cause, float] = {}
        for each in self.inquiries:
            if each.cause:
                self._doubt[each.cause] = self._doubt.get(each.cause, 1) * self._luck(each)

    def _probes(self, inquiries: Sequence[Inquiry]) -> Iterator[Probe]:
        for inquiry in (each for each in inquiries if not each.is_noisy):
            if probe := self._narrow(inquiry) or self._confirm(inquiry):
                yield probe

    def _narrow(self, inquiry: Inquiry) -> Probe | None:
        """Rule out noise, then test a suspect or halve the candidates. At last, set `cause`."""
        if inquiry.cause:
            return None
        suspects = [cause for cause, _ in self._support.most_common() if inquiry.fits(cause)]
        may_be_noise = not inquiry.candidates or (self._has_noise and not suspects)
        probe = self._recheck(inquiry, LATE_RECHECKS if may_be_noise else EARLY_RECHECKS)
        if probe or not inquiry.candidates:
            return probe
        best = (suspects or inquiry.candidates)[0]
        proofs = [subset for subset in best.proofs(self.whole) if subset not in inquiry.flips_under]
        probe = self._first(inquiry, proofs if suspects else [*self._halving(inquiry), *proofs])
        inquiry.cause = None if probe else best
        return probe

    def _recheck(self, inquiry: Inquiry, times: int) -> Probe | None:
        """Ask under each whole prompt in turn, as one contrary answer there clears every change."""
        done = self._rechecks(inquiry)
        # Most flaky cases pass more often than not, so the failure is tried first.
        applied = NONE if done % 2 == inquiry.is_broken else self.whole
        return Probe(inquiry, applied, done < EARLY_RECHECKS) if done < times else None

    def _rechecks(self, inquiry: Inquiry) -> int:
        return inquiry.asked[self.whole] + inquiry.asked[NONE]

    def _halving(self, inquiry: Inquiry) -> list[Subset]:
        """The partial edits that tell the candidates apart, the most even split first."""
        total = len(inquiry.candidates)
        flipping = {s: sum(c.flips(s) for c in inquiry.candidates) for s in self._subsets}
        telling = [subset for subset, count in flipping.items() if 0 < count < total]
        return sorted(telling, key=lambda subset: abs(2 * flipping[subset] - total))

    def _confirm(self, inquiry: Inquiry) -> Probe | None:
        """Repeat the cause's proofs in turn, each time among another half of the other changes."""
        cause = inquiry.cause
        if not cause or self._is_shown(inquiry, cause):
            return None
        times = Counter(subset & cause.changes for subset in inquiry.asked.elements())
        proof = min(
            (each & cause.changes for each in cause.proofs(self.whole)), key=times.__getitem__
        )
        subsets = [proof | (half - cause.changes) for half in self._subsets]
        return self._first(inquiry, sorted(subsets, key=inquiry.asked.__getitem__))

    def _first(self, inquiry: Inquiry, subsets: Iterable[Subset]) -> Probe | None:
        return next((Probe(inquiry, subset) for subset in subsets if self._can_ask(subset)), None)

    def _is_shown(self, inquiry: Inquiry, cause: Cause) -> bool:
        """Whether its cases together show the cause, and this case's answers that it is one."""
        share = self._support[cause] / (self._support.total() or 1)
        is_guilty = self._doubt.get(cause, 1) <= WRONG_CHANGE * self._prior(cause)
        return is_guilty and self._luck(inquiry) <= WRONG_CASE * share

    def _luck(self, inquiry: Inquiry) -> float:
        """The chance of these answers from the coin that fits best, times the cases that had it.

        Each case that flipped the same way and has no cause could have fitted one by luck.
        """
        answers = inquiry.evidence.total()
        chance = math.prod((n / answers) ** n for n in inquiry.evidence.values() if n)
        return min(chance * (self._causeless[inquiry.is_broken] + 1), 1)

    def _prior(self, cause: Cause) -> float:
        changes = len(self.whole)
        if len(cause.changes) == 1:
            return SINGLE_SHARE / changes
        return (1 - SINGLE_SHARE) / (changes * (changes - 1))
