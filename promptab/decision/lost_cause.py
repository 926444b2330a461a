"""Telling from the cases seen so far that a run's gate is sure to fail.

What is tested is the verdict of the whole run, and not the prompts' true quality. If that run would
pass, its winner is one fixed variant with no fault. A false stop then needs a false finding about
that variant, or about the champion's file, and these few tests share the error level.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from scipy.special import ndtri

from promptab.decision.racing import Bet, Race
from promptab.decision.statistics import ALPHA
from promptab.inputs.experiment import Lineup
from promptab.inputs.settings.schema import Gate
from promptab.scoring.rubrics import TOLERANCE

# The share of cases on which two prompts are expected to differ. It sets speed, not the error.
LIKELY_DISAGREEMENT = 0.25
# A value for each case of a group.
Values = Sequence[float]


@dataclass
class _Claim:
    """That a quantity's sum over all groups is above 0. It is at least -1 for each case."""

    of_group: Callable[[Values], float]
    bet: Bet
    best_wealth: float = 0.0

    def observe(self, values: Values) -> None:
        self.bet.observe(self.of_group(values) / len(values), len(values))
        is_certain = self.bet.lead > self.bet.cases_left
        self.best_wealth = math.inf if is_certain else max(self.best_wealth, self.bet.wealth)


def _ends_under(floor: float, sizes: Sequence[int]) -> list[_Claim]:
    """The claim, on a variant's shares of passes, that it ends under the floor."""
    # Well beyond the gate's own tolerance, so that rounding cannot fail a rate at the floor.
    floor -= 1000 * TOLERANCE
    bet = Bet(sum(sizes))
    return [_Claim(lambda shares: sum(floor - share for share in shares) / (1 - floor), bet)]


def shown_worse(sizes: Sequence[int], repeats: int, margin: float | None) -> list[_Claim] | None:
    """Claims on a variant's losses, which together make the whole run's comparison fail the gate.

    There is one for each part of that test. None if so few groups can show nothing.
    """
    z, cases = float(ndtri(1 - ALPHA / 2)), sum(sizes)
    claims = [_over_noise(lambda losses: [*map(_sign, losses)], sizes, z)]
    if margin:
        # A smaller loss might be shown to be within the margin, which the gate accepts.
        beyond = _Claim(lambda losses: sum(x - margin for x in losses) / (1 + margin), Bet(cases))
        claims.append(beyond)
    if repeats > 1 or cases > len(sizes):
        claims.append(_over_noise(lambda losses: losses, sizes, z, padding=2))
    if cases > len(sizes):
        # `_padded_mean` adds two groups, and centres on the mean, which costs at most this share.
        squares = sum(size * size for size in sizes)
        padding = 2 * (added := squares / cases) ** 2
        if (cost := z * math.sqrt(squares + padding) / (cases + 2 * added)) >= 1:
            return None
        claims.append(_over_noise(lambda losses: [_sign(round(sum(losses), 9))], sizes, z))
        claims.append(_over_noise(lambda losses: [sum(losses)], sizes, z / (1 - cost), padding))
    return claims


def _over_noise(
    terms: Callable[[Values], Values], sizes: Sequence[int], z: float, padding: float = 0
) -> _Claim:
    """The claim that sum(t) > z sqrt(sum(t²) + padding) + 2, over all groups' terms t.

    The 2 makes it hold for the exact binomial test. A square root is at most its tangent, which
    turns the claim into one about a plain sum.
    """
    # The terms of a group that is all gain, by its size.
    worst = {size: terms([-1.0] * size) for size in set(sizes)}
    most_squares = sum(t * t for size in sizes for t in worst[size])
    root = math.sqrt(LIKELY_DISAGREEMENT * most_squares + padding)
    slope = z / (2 * root)
    per_case = (z * root / 2 + slope * padding + 2) / sum(sizes)

    def excess(values: Values) -> float:
        return sum(t - slope * t * t for t in terms(values)) - per_case * len(values)

    scale = max(-excess([-1.0] * size) / size for size in worst)
    return _Claim(lambda values: excess(values) / scale, Bet(sum(sizes)))


def _sign(value: float) -> int:
    return (value > 0) - (value < 0)


class LostCause:
    """Follows a race, and names the reasons once its gate is sure to fail."""

    def __init__(
        self, race: Race, sizes: Sequence[int], repeats: int, gate: Gate, lineup: Lineup
    ) -> None:
        champion, champion_file, floor = lineup.champion, lineup.champion_file, gate.min_pass_rate
        self._race, self._champion = race, champion
        self._variants = variants = list(race.running)
        self._edited = champion_file if champion and champion_file != champion else None
        self._floors = {name: _ends_under(floor, sizes) for name in variants if floor}
        challengers = [name for name in variants if champion and name != champion]
        self._losses = {
            n: claims for n in challengers if (claims := shown_worse(sizes, repeats, gate.margin))
        }
        self._critical: dict[str, list[str]] = defaultdict(list)
        # Of the winner: floor, loss and rivals. And the loss of the champion's file, if another.
        has_rivals = len(variants) > 1
        tests = [self._floors, self._losses, has_rivals, has_rivals and self._edited]
        self._level = ALPHA / max(1, sum(map(bool, tests)))

    def look(self, shares: Mapping[str, Sequence[Values]]) -> None:
        """Take in the shares of passes of the running variants and the champion, group by group."""
        for name, groups in shares.items():
            for number, group in enumerate(groups):
                for claim in self._floors.get(name, ()):
                    claim.observe(group)
                if self._champion and name in self._losses:
                    theirs = shares[self._champion][number]
                    losses = [their - our for their, our in zip(theirs, group, strict=True)]
                    for claim in self._losses[name]:
                        claim.observe(losses)

    def note_critical_failure(self, variant: str, case_id: str) -> None:
        if case_id not in self._critical[variant]:
            self._critical[variant].append(case_id)

    def undecided(self) -> list[str]:
        """While every variant seems to fail, those that must run on to make it sure."""
        if all(any(self._faults(name, _seems_true)) for name in self._race.running):
            return [name for name in self._race.running if not self._is_out(name)]
        return []

    def faults(self) -> dict[str, list[str]]:
        """By variant, which of `floor`, `worse` and `critical` fail the gate. Empty until sure."""
        found = {name: [*self._faults(name, self._is_shown)] for name in self._variants}
        if all(map(self._is_out, self._variants)):
            return {name: faults for name, faults in found.items() if faults}
        return {self._edited: ["worse"]} if self._edited and "worse" in found[self._edited] else {}

    def critical_cases(self, variant: str) -> Collection[str]:
        return self._critical[variant]

    def _is_out(self, variant: str) -> bool:
        """Whether it is sure not to be a winner that passes."""
        is_beaten = self._race.is_beaten(variant, self._variants, self._level)
        return is_beaten or any(self._faults(variant, self._is_shown))

    def _is_shown(self, claim: _Claim) -> bool:
        return claim.best_wealth * self._level >= 1

    def _faults(self, variant: str, holds: Callable[[_Claim], bool]) -> Iterator[str]:
        for fault, claims in [("worse", self._losses), ("floor", self._floors)]:
            if variant in claims and all(map(holds, claims[variant])):
                yield fault
        if self._critical[variant]:
            yield "critical"


def _seems_true(claim: _Claim) -> bool:
    return claim.bet.lead > 0
