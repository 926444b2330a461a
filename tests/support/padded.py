"""A prompt that is half padding, and a model that needs the other half.

A case's message is its number. Some rules matter only together with another, and some are said
twice, so that either will do.
"""

import json
import random

from tests.support.edited import FLAKINESS, Flakiness
from tests.support.standin import unit_hash

SHAPES = ["interleaved", "blocks", "paragraph", "messages"]
WOBBLE = "2% of all answers, by the request"
RARE = (1, 1, 2, 2, 5, 60)
WORDS = "always answer customer order refund clear brief policy ticket detail tone plan date"


class Padded:
    """Call it with a request's messages. A flaky case needs its rules like any other."""

    def __init__(self, seed, shape, parts, cases, flakiness=None, flaky_share=0.1, reach=RARE):
        """`flakiness` is a key of `FLAKINESS`, or `WOBBLE`. A rule has one of `reach` cases."""
        self.dice = dice = random.Random(seed)
        self.seed, self.calls = seed, 0
        self.texts = [
            f"Note {n} is {' '.join(dice.choices(WORDS.split(), k=dice.randint(4, 11)))}."
            for n in range(parts)
        ]
        self.padding = self.texts[parts // 2 :]
        # The texts of which any one will do, and the cases that need one.
        self.needs = []
        for number, rule in enumerate(self.texts[: parts // 2]):
            twin = [] if number % 10 else [self.padding.pop()]
            needing = set(dice.sample(range(cases), dice.choice(reach)))
            self.needs.append(([rule, *twin], self.needs[-1][1] if number % 5 == 4 else needing))
        flaky = int(cases * flaky_share) if flakiness in FLAKINESS else 0
        self.flaky = set(dice.sample(range(cases), flaky))
        self.kind = FLAKINESS.get(flakiness, Flakiness(1, is_fresh=False))
        self.wobble = 0.02 * (flakiness == WOBBLE)
        self.file, self.source = _written(shape, self.texts, dice)

    def __call__(self, messages):
        self.calls += 1
        case, text = int(messages[-1]["content"]), json.dumps(messages)
        draw = self.dice.random() if self.kind.is_fresh else unit_hash(str(self.seed), text)
        is_met = all(
            any(rule in text for rule in need) for need, cases in self.needs if case in cases
        )
        passes = is_met and (case not in self.flaky or draw < self.kind.chance)
        return "yes" if passes != (draw < self.wobble) else "no"


def _written(shape, texts, dice):
    if shape == "blocks":
        blocks = [texts[start : start + 5] for start in range(0, len(texts), 5)]
        dice.shuffle(blocks)
        sections = [f"## Part {n}\n\n- " + "\n- ".join(block) for n, block in enumerate(blocks)]
        return "padded.txt", "\n\n".join(sections)
    texts = dice.sample(texts, len(texts))
    if shape != "messages":
        return "padded.txt", (" " if shape == "paragraph" else "\n").join(texts)
    examples = len(texts) // 4
    messages = [{"role": "system", "content": "\n".join(texts[examples:])}]
    for text in texts[:examples]:
        messages += [{"role": "user", "content": text}, {"role": "assistant", "content": "yes"}]
    messages.append({"role": "user", "content": "{{ UserMessage }}"})
    return "padded.json", json.dumps({"messages": messages})
