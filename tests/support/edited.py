"""An edit of ten changes whose effect is known, with a model that may be flaky.

A case's message is its number. One change makes the model fail the first `broken` cases.
"""

import csv
import json
import random
from typing import NamedTuple

from tests.support.standin import unit_hash

CHANGES = 10


class Flakiness(NamedTuple):
    # A flaky case's chance to pass, and whether each call draws anew. If not, the request's text
    # decides, as with a model at temperature 0, which any change may send either way.
    chance: float = 0.5
    is_fresh: bool = True
    share: float = 0.1
    # Whether cases that the change breaks may be among the flaky ones.
    overlaps: bool = False
    # The chance that such a case passes without the change, and with it.
    guilty_chances: tuple[float, float] = (1, 0)


FLAKINESS = {
    "none": Flakiness(share=0),
    "coin, on each call": Flakiness(),
    "80/20, on each call": Flakiness(0.8),
    "coin, by the request": Flakiness(is_fresh=False),
    "80/20, by the request": Flakiness(0.8, is_fresh=False),
    "coin, some of the 25": Flakiness(overlaps=True),
    "coin, failure only likelier": Flakiness(guilty_chances=(0.95, 0.1)),
}


def prompt(version, changes=CHANGES):
    return "\n".join(f"Rule {n} is the {version} one." for n in range(changes))


def write_cases(path, count):
    with path.open("w", newline="") as file:
        header = ["Id", "UserMessage", "ExpectedAnswer"]
        csv.writer(file).writerows([header, *([f"T-{n}", n, "yes"] for n in range(count))])


class Model:
    """Call it with a request's messages."""

    def __init__(self, seed, cases, broken, flakiness="none", changes=CHANGES):
        self.dice = random.Random(seed)
        self.seed, self.calls, self.kind = seed, 0, FLAKINESS[flakiness]
        self.guilty = f"Rule {self.dice.randrange(changes)} is the new one."
        self.broken = {f"T-{n}" for n in range(broken)}
        among = range(0 if self.kind.overlaps else broken, cases)
        self.flaky = {f"T-{n}" for n in self.dice.sample(among, int(cases * self.kind.share))}

    def __call__(self, messages):
        self.calls += 1
        case = f"T-{messages[-1]['content']}"
        chance = self.kind.chance if case in self.flaky else 1
        if case in self.broken:
            chance *= self.kind.guilty_chances[self.guilty in messages[0]["content"]]
        fixed = None if self.kind.is_fresh else unit_hash(str(self.seed), json.dumps(messages))
        return "yes" if (self.dice.random() if fixed is None else fixed) < chance else "no"
