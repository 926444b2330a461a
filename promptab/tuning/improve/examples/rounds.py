"""The search: race some sets of examples, and add to the winner while that clearly helps."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptab.model.gaps import ContextTooSmall
from promptab.records.call import passed
from promptab.records.variant import Variant
from promptab.text import counted, excerpt
from promptab.tuning.improve.examples.choosing import Chooser, Example
from promptab.tuning.improve.examples.pool import Pool
from promptab.tuning.improve.method import Finalist
from promptab.tuning.improve.search import Search, cases_in

# The first sets have two examples of each label, within these bounds. Each round adds as many.
FEWEST_ADDED, MOST_ADDED = 4, 40
MOST_EXAMPLES, MOST_CHARACTERS = 120, 24_000
# Of the groups, so that most are left to compare the sets on.
MOST_SHOWN = 1 / 4
# Of the context window, on the longest working case. An unseen case may be longer.
MOST_FILLED = 0.8
SETS, LATER_SETS = 4, 2
# A race starts on so many groups. Each later stage has half the sets, on twice the groups.
FIRST_GROUPS, ENOUGH_GROUPS, MOST_GROUPS = 20, 80, 320
FEWEST_CALLS = 10
# In standard errors. Examples cost tokens in every call, so they must lead by more than a little.
LEAST_LEAD, PLAIN_LEAD = 1, 2.5
LIMITS = (
    f"It can add no more: examples take at most {MOST_SHOWN:.0%} of the working cases, "
    f"{MOST_EXAMPLES} cases and {MOST_CHARACTERS:,} characters, and each needs a right answer."
)
SOURCES = {
    "expected": "the answer that the case expects",
    "reference": "the case's Reference, which no judge was asked about",
    "passing": "an answer of the model's that passed",
    "corrected": "the model's answer with the expected values put in, so read those",
}


class Candidate(NamedTuple):
    prompt: Variant
    # The most needed first, which is not their order in the prompt.
    examples: Sequence[Example] = ()


def find(search: Search) -> Iterator[Finalist]:
    return _Rounds(search).run()


class _Rounds:
    def __init__(self, search: Search) -> None:
        self.search, self.pool, self.chooser = search, Pool(search), Chooser(search)
        self.best = Candidate(search.parent)
        self.step = min(max(2 * self.chooser.count_of_labels, FEWEST_ADDED), MOST_ADDED)
        self.most = min(max(int(MOST_SHOWN * len(search.groups)), 1), MOST_EXAMPLES)
        self.is_window_full = False
        self.raced = 0

    def run(self) -> Iterator[Finalist]:
        if self.pool.obstacle:
            yield Finalist(None, [self.pool.obstacle])
            return
        self._study_best(self.step)
        confusions = self._confusions()
        while not (end := self._advance()):
            yield Finalist(self.best.prompt, [*confusions, *self._notes()])
            self._study_best(1)
        found = self.best.prompt if self.best.examples else None
        yield Finalist(found, [*confusions, *self._notes(), end])

    def _study_best(self, failures: int) -> None:
        """Score it until it has so many failures and there are examples to choose from."""
        search, prompt = self.search, self.best.prompt
        search.status = "finding what the prompt gets wrong"
        floor, results = search.calls_left * 2 // 3, search.known(prompt)
        waiting = [group for group in search.groups_for([prompt]) if group[0].id not in results]
        self.pool.learn(results)
        while (
            len(results) - sum(map(passed, results.values())) < failures
            or len(self.pool.examples) < 2 * self.step
        ) and (look := search.affordable([prompt], waiting[:FIRST_GROUPS], floor)):
            waiting, [more] = waiting[len(look) :], search.score([prompt], cases_in(look))
            self.pool.learn(more)
            results |= more
        self.chooser.study(search.known(prompt))

    def _advance(self) -> str | None:
        """Find a better set than the best, or return why the search ends."""
        search, best = self.search, self.best
        results = search.known(best.prompt)
        if results and all(map(passed, results.values())):
            which = "It" if best.examples else "The parent"
            return f"{which} passed all {counted(len(results), 'case')} that it was tried on."
        if not self.pool.examples:
            return (
                f"No case could be an example: the model passed none of the {len(results):,} that "
                "were tried, and what they expect is not a whole answer that passes. Give some "
                "cases a Reference, or an expected value for every required field."
            )
        if search.calls_left < FEWEST_CALLS:
            return "The calls ran out. A larger --calls may find more."
        sets = min(search.calls_left // (3 * FIRST_GROUPS), LATER_SETS if best.examples else SETS)
        challengers = list({c.prompt.id: c for c in self._challengers(max(sets, 1))}.values())
        if not challengers:
            more = "more" if best.examples else "any"
            return (
                f"The context window has no room for {more} examples."
                if self.is_window_full
                else LIMITS
            )
        try:
            winner = self._winner(challengers)
        except ContextTooSmall:
            self.most, self.is_window_full = len(challengers[0].examples) * 2 // 3, True
            return self._advance()
        if winner is best:
            tried = counted(len(challengers[0].examples), "example")
            return f"With {tried}, the prompt was not clearly better."
        self.best = winner
        return None

    def _challengers(self, count: int) -> Iterator[Candidate]:
        """Yield sets that add to the best, each cut down until it fits."""
        search, kept = self.search, self.best.examples
        for _ in range(count):
            size = min(len(kept) + self.step, self.most)
            examples = self.chooser.extended(kept, self.pool.examples, size)
            while len(examples) > len(kept) + 1 and _length(examples) > MOST_CHARACTERS:
                examples.pop()
            while len(examples) > len(kept) and _length(kept) < MOST_CHARACTERS:
                ordered = self.chooser.ordered(examples)
                parts = self.pool.turns.parent_with([t for e in ordered for t in e.turns])
                prompt = search.prompt(parts, [example.case for example in ordered])
                if self._fits(prompt):
                    yield Candidate(prompt, examples)
                    break
                self.most, self.is_window_full = len(examples) * 2 // 3, True
                examples = examples[: self.most]

    def _fits(self, prompt: Variant) -> bool:
        """Try it on the longest case. Only the server knows how many tokens that takes."""
        search = self.search
        cases = cases_in(search.groups_for([prompt]))
        longest = sorted(cases, key=lambda case: len(str((case.turns, case.values))))[-1:]
        try:
            [results] = search.score([prompt], longest)
        except ContextTooSmall:
            return False
        return all(
            (a.prompt_tokens or 0) + (a.completion_tokens or 0) <= MOST_FILLED * a.window
            for result in results.values()
            if (a := result.answer) and a.window
        )

    def _winner(self, challengers: list[Candidate]) -> Candidate:
        """Halve the challengers down to one, and return it if it clearly leads the best."""
        search, best = self.search, self.best
        self.raced += len(challengers)
        goal = FIRST_GROUPS
        while len(challengers) > 1:
            search.status = f"racing {len(challengers)} sets of examples"
            prompts = [challenger.prompt for challenger in challengers]
            floor = search.calls_left // 4
            cases = cases_in(search.affordable(prompts, search.groups_for(prompts)[:goal], floor))
            passes = {
                prompt.id: sum(map(passed, results.values()))
                for prompt, results in zip(prompts, search.score(prompts, cases), strict=True)
            }
            challengers.sort(key=lambda challenger: -passes[challenger.prompt.id])
            challengers, goal = challengers[: (len(challengers) + 1) // 2], goal * 2
        search.status = f"trying {counted(len(challengers[0].examples), 'example')}"
        return challengers[0] if self._leads(challengers[0].prompt, best.prompt) else best

    def _leads(self, challenger: Variant, best: Variant) -> bool:
        """Compare on more and more groups, until the lead is plain or its absence is."""
        search, pair = self.search, [challenger, best]
        groups, goal, lead = search.groups_for(pair), FIRST_GROUPS, 0.0
        # The groups that a set was chosen on flatter it, so use others where the calls allow.
        known = search.known(best)
        fresh = [group for group in groups if group[0].id not in known]
        if self.best.examples and len(search.affordable(pair, fresh)) >= ENOUGH_GROUPS:
            groups = fresh
        while look := search.affordable(pair, groups[:goal]):
            ours, theirs = search.score(pair, cases_in(look))
            changes = [sum(passed(ours[c.id]) - passed(theirs[c.id]) for c in g) for g in look]
            lead = sum(changes) / math.sqrt(sum(change**2 for change in changes) or 1)
            is_hopeless = lead <= 0 and goal >= ENOUGH_GROUPS
            if abs(lead) >= PLAIN_LEAD or is_hopeless or len(look) < goal or goal >= MOST_GROUPS:
                break
            goal *= 2
        return lead > LEAST_LEAD

    def _confusions(self) -> list[str]:
        most = [
            f'"{excerpt(answered, 40)}" for "{excerpt(expected, 40)}" ({count:,})'
            for (_, expected, answered), count in self.chooser.confusions.most_common(3)
            if count > 1
        ]
        return [f"The commonest mistakes of the parent: {', '.join(most)}."] if most else []

    def _notes(self) -> Iterator[str]:
        if examples := self.best.examples:
            yield f"Tried {counted(self.raced, 'set')} of examples. The best has {len(examples)}."
            for source, count in Counter(example.source for example in examples).items():
                yield f"{count} {'shows' if count == 1 else 'show'} {SOURCES[source]}."


def _length(examples: Sequence[Example]) -> int:
    return sum(len(str(turn)) for example in examples for turn in example.turns)
