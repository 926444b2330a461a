"""Dropping a variant as soon as the cases seen so far show that it cannot win."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from promptab.decision.statistics import ALPHA

GROUPS_PER_LOOK = 20
LARGEST_STAKE = 0.75
# Stakes start as if 16 disagreements had shown a lead of 6. This sets the speed, not the error.
PRIOR_LEAD, PRIOR_SQUARES = 6, 16


@dataclass
class Bet:
    """A bet that one variant leads another over the whole set, drawn without replacement.

    If it does not, the wealth is a supermartingale, and by Ville's inequality it ever reaches
    1/alpha with a chance of at most alpha, however often we look. Groups must be drawn with
    chances in proportion to their sizes, so that the next one's mean is on average that of the
    cases left.
    """

    cases_left: int
    wealth: float = 1.0
    # In cases.
    lead: float = 0.0
    # Of the groups' means, and of their squares.
    means: float = 0.0
    squares: float = 0.0

    def observe(self, difference: float, cases: int = 1) -> None:
        """Take in a group's mean difference."""
        # The mean of the cases left, were the two variants level over the whole set.
        level = -self.lead / self.cases_left
        if level < -1:
            self.wealth = float("inf")
        elif level < 1:
            best_stake = (self.means + PRIOR_LEAD) / (self.squares + PRIOR_SQUARES)
            stake = min(max(best_stake, 0), LARGEST_STAKE)
            self.wealth *= 1 + stake * (difference - level) / (1 + max(level, 0))
        self.lead += difference * cases
        self.means += difference
        self.squares += difference**2
        self.cases_left -= cases


class Race:
    def __init__(
        self, variants: Sequence[str], cases: int, protected: Collection[str], level: float = ALPHA
    ) -> None:
        self.running = list(variants)
        self._protected, self._level = protected, level
        self._bets = {pair: Bet(cases) for pair in itertools.permutations(variants, 2)}
        # The best variant has one bet against it for each rival.
        self._rivals = len(variants) - 1

    @property
    def is_open(self) -> bool:
        return len(self.running) > 1 and any(v not in self._protected for v in self.running)

    def look(
        self,
        shares: Mapping[str, Sequence[float]],
        sizes: Sequence[int],
        kept: Collection[str] = (),
    ) -> None:
        """Take in the running variants' mean shares on some more groups, of these sizes.

        Those that are `kept` are not dropped at this look.
        """
        for leader, other in itertools.permutations(self.running, 2):
            for ours, theirs, size in zip(shares[leader], shares[other], sizes, strict=True):
                self._bets[leader, other].observe(ours - theirs, size)
        safe = {*self._protected, *kept}
        self.running = [
            v for v in self.running if v in safe or not self.is_beaten(v, self.running, self._level)
        ]

    def is_beaten(self, variant: str, rivals: Sequence[str], level: float) -> bool:
        """Whether one of these rivals is shown to lead it, at this error level."""
        bets = (self._bets[rival, variant] for rival in rivals if rival != variant)
        # Whoever leads so far stays, so the race always keeps a variant.
        return any(bet.wealth >= self._rivals / level and bet.lead > 0 for bet in bets)
