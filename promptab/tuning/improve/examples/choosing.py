"""Choosing and ordering examples by a prompt's failures, without a call."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from promptab.inputs.cases.expected_calls import choices_of
from promptab.records.call import grouped, passed
from promptab.records.case import Case, Message
from promptab.text import fold_label
from promptab.tuning.improve.examples.answers import Source
from promptab.tuning.improve.search import Results, Search

# Each character is a word in scripts that have no spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")
# How much it matters that an example resembles a case that passes. One that fails counts 1.
WEIGHT_OF_PASS = 0.3
# Each example is the best of so many cases drawn by chance, so that the sets of a race differ.
CASES_DRAWN = 8

# A case's expected value in each field that holds labels, and the tools that it expects.
Label = tuple[str, ...]


class Example(NamedTuple):
    case: Case
    turns: list[Message]
    source: Source


class Chooser:
    """Picks a label by its need, then the case most like that label's failing cases."""

    def __init__(self, search: Search) -> None:
        self._search, cases = search, search.cases
        self._fields = [
            name
            for name, shape in search.contract.fields.items()
            if shape.labels or _repeat([case.labels[name] for case in cases if name in case.labels])
        ]
        self._labels = {case.id: self._label(case) for case in cases}
        self.count_of_labels = len(set(self._labels.values()))
        self._words = {case.id: _words(case) for case in cases}
        counts = Counter(word for words in self._words.values() for word in words)
        self._rarity = {word: math.log(len(cases) / count) for word, count in counts.items()}
        self._weights: dict[str, float] = {}
        self._needs: dict[Label, float] = {}
        self._lacking: dict[Label, dict[str, float]] = {}
        # How often each label was taken for another, as (field, expected, answered).
        self.confusions = Counter[tuple[str, str, str]]()

    def study(self, results: Results) -> None:
        """Weigh the labels and the words by how the prompt to be bettered did."""
        self.confusions = Counter(
            (failure.name, result.case.labels[failure.name], failure.answered)
            for result in results.values()
            for failure in (result.score.failures if result.score else ())
            if failure.kind == "field" and failure.name in self._fields and failure.answered
        )
        taken = Counter[str]()
        for (_, _, answered), count in self.confusions.items():
            taken[fold_label(answered)] += count
        overall = (sum(not passed(result) for result in results.values()) + 1) / (len(results) + 2)
        for label, cases in grouped(self._search.cases, lambda c: self._labels[c.id]).items():
            seen = [passed(results[case.id]) for case in cases if case.id in results]
            failing = (seen.count(False) + overall) / (len(seen) + 1)
            # A label that is given by mistake needs an example too, to show where it ends.
            mistaken = min(sum(taken[part] for part in label) / (len(seen) + 1), 1)
            self._needs[label] = max(failing, mistaken / 2)
            lacking = self._lacking[label] = defaultdict(float)
            for case in cases:
                fails = not passed(results[case.id]) if case.id in results else failing
                weight = self._weights[case.id] = WEIGHT_OF_PASS + (1 - WEIGHT_OF_PASS) * fails
                for word in self._words[case.id]:
                    lacking[word] += weight

    def extended(
        self, chosen: Sequence[Example], pool: Mapping[str, Example], size: int
    ) -> list[Example]:
        """Return these and more from the pool, up to `size`, with the most needed first."""
        search, chosen = self._search, list(chosen)
        taken = {other.id for example in chosen for other in search.group_of(example.case)}
        counts, shown = Counter[Label](), defaultdict[Label, set[str]](set)
        waiting = grouped(pool.values(), lambda example: self._labels[example.case.id])

        def note(example: Example) -> None:
            counts[label := self._labels[example.case.id]] += 1
            shown[label].update(self._words[example.case.id])

        for example in chosen:
            note(example)
        while waiting and len(chosen) < size:
            # A model favours the labels that it is shown most, so need only tilts the balance.
            label = max(waiting, key=lambda name: (0.5 + self._needs[name]) / (counts[name] + 0.4))
            if not (free := [e for e in waiting[label] if e.case.id not in taken]):
                del waiting[label]
                continue
            # A pool has both kinds only where the model says more than is expected of it.
            free = [example for example in free if example.source != "expected"] or free
            drawn = search.random.sample(free, min(CASES_DRAWN, (len(free) + 1) // 2))
            chosen.append(best := max(drawn, key=lambda e: self._worth(e, shown[label])))
            taken.update(other.id for other in search.group_of(best.case))
            note(best)
        return chosen

    def ordered(self, examples: Sequence[Example]) -> list[Example]:
        """Spread each label out, and end on the most missed, since a model favours the last."""
        random, places = self._search.random, {}
        for alike in grouped(examples, lambda e: self._labels[e.case.id]).values():
            for number, example in enumerate(random.sample(alike, len(alike))):
                places[example.case.id] = (number + random.random()) / len(alike)
        ordered = sorted(examples, key=lambda example: places[example.case.id])
        last = max(reversed(ordered), key=lambda e: self._needs[self._labels[e.case.id]])
        return [*(example for example in ordered if example is not last), last]

    def _worth(self, example: Example, shown: set[str]) -> float:
        """How much it shares with its label's failing cases, beyond what is shown already.

        A mislabelled case shares little with them, so it is seldom chosen.
        """
        name = example.case.id
        lacking, words = self._lacking[self._labels[name]], self._words[name]
        shared = sum(
            (lacking[word] - self._weights[name]) * self._rarity[word]
            for word in words
            if word not in shown
        )
        # What else a corrected answer says may still argue for the wrong value.
        trust = 0.5 if example.source == "corrected" else 1
        return trust * (shared + self._weights[name]) / math.sqrt(len(words) + 1)

    def _label(self, case: Case) -> Label:
        calls = (choices_of(call)[0]["name"] for call in case.expected_tool_calls or ())
        values = (fold_label(case.labels[name]) for name in self._fields if name in case.labels)
        return (*values, *sorted(set(calls)), *["refusal"] * bool(case.should_refuse))


def _repeat(values: list[str]) -> bool:
    """Whether these are labels, as against values that most cases have to themselves."""
    return 0 < 2 * len(set(values)) <= len(values)


def _words(case: Case) -> list[str]:
    texts = [*(turn["content"] or "" for turn in case.history), case.message]
    texts += [] if case.message else map(str, case.values.values())
    return list(dict.fromkeys(_WORD.findall(" ".join(texts).casefold())))
