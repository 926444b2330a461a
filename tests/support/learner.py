"""A made-up labelling task, and a model that learns it from a prompt's examples alone."""

import random
from collections import Counter
from itertools import pairwise

WORDS_OF_A_LABEL, COMMON_WORDS = 14, 60


def cases(count, labels, seed=0, mislabelled=0.0):
    """A label's messages share words, some far more often than others, and some with the next."""
    chance, made = random.Random(seed), []
    weights = [1 / (rank + 1) for rank in range(WORDS_OF_A_LABEL)]
    for number in range(count):
        label = number % labels
        owners = [label, label, chance.choice([label, (label + 1) % labels])]
        words = [f"w{o}x{chance.choices(range(WORDS_OF_A_LABEL), weights)[0]}" for o in owners]
        words += [f"c{chance.randrange(COMMON_WORDS)}" for _ in range(chance.randint(2, 6))]
        label = chance.randrange(labels) if chance.random() < mislabelled else label
        message = " ".join([*chance.sample(words, len(words)), f"n{number}"])
        made.append(
            {"Id": f"C-{number}", "UserMessage": message, "ExpectedAnswer": f"label{label}"}
        )
    return made


def answer(messages):
    """The label whose examples share the most words. It leans to frequent and to late labels."""
    words, votes, shared = set(messages[-1]["content"].split()), Counter(label0=0.01), {}
    for place, (turn, reply) in enumerate(pairwise(messages)):
        if reply["role"] == "assistant":
            known = shared.setdefault(label := reply["content"], set())
            new = words.intersection(turn["content"].split()) - known
            known |= new
            votes[label] += sum(1 if word[0] == "w" else 0.3 for word in new)
            votes[label] += 0.05 + 0.3 * 0.7 ** (len(messages) - place - 3)
    return votes.most_common(1)[0][0]
