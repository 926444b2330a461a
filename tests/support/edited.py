"""An edit of ten changes whose effect is known, with a model that may be flaky.

A case's message is its number. One change makes the model fail the first `broken` cases.
"""

import csv
import json
import random

from tests.support.standin import unit_hash

CHANGES = 10
# How a flaky case is decided: its chance to pass, and whether each call draws anew. If not, the
# request's text decides, as with a model at temperature 0, which any change may send either way.
FLAKINESS = {
    "coin, on each call": (0.5, True),
    "80/20, on each call": (0.8, True),
    "coin, by the request": (0.5, False),
    "80/20, by the request": (0.8, False),
}


def prompt(version, changes=CHANGES):
    return "\n".join(f"Rule {n} is the {version} one." for n in range(changes))


def write_cases(path, count):
    with path.open("w", newline="") as file:
        header = ["Id", "UserMessage", "ExpectedAnswer"]
        csv.writer(file).writerows([header, *([f"T-{n}", n, "yes"] for n in range(count))])


class Model:
    """Call it with a request's messages. The flaky cases are drawn from those it does not break."""

    def __init__(self, seed, cases, broken, flakiness=None, changes=CHANGES):
        self.dice = random.Random(seed)
        self.seed, self.calls = seed, 0
        self.guilty = f"Rule {self.dice.randrange(changes)} is the new one."
        self.broken = {f"T-{n}" for n in range(broken)}
        flaky = self.dice.sample(range(broken, cases), cases // 10) if flakiness else []
        self.flaky = {f"T-{n}" for n in flaky}
        self.chance, self.is_fresh = FLAKINESS[flakiness] if flakiness else (1, True)

    def __call__(self, messages):
        self.calls += 1
        case = f"T-{messages[-1]['content']}"
        if case not in self.flaky:
            return "no" if case in self.broken and self.guilty in messages[0]["content"] else "yes"
        fixed = unit_hash(str(self.seed), json.dumps(messages))
        return "yes" if (self.dice.random() if self.is_fresh else fixed) < self.chance else "no"
