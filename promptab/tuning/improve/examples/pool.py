"""The cases that can be examples, each with its turns."""

from collections import Counter

from promptab.records.case import Case, Message
from promptab.text import counted
from promptab.tuning.improve.examples.answers import Answers, Written
from promptab.tuning.improve.examples.choosing import Example
from promptab.tuning.improve.examples.turns import Turns
from promptab.tuning.improve.search import Results, Search

CRITICAL = "a critical case must stay a test, and so must its group"
NO_TURN = (
    "an example needs a user turn to copy, no system turn in its History, and no name of the "
    "prompt's `variables` in braces"
)


class Pool:
    """Starts with the cases that give their own answers, and grows by the model's."""

    def __init__(self, search: Search) -> None:
        self.turns, self._answers = Turns(search), Answers(search)
        self.examples: dict[str, Example] = {}
        self._questions: dict[str, list[Message]] = {}
        obstacles = Counter[str]()
        for case in search.cases:
            if not search.may_be_example(case):
                obstacles[CRITICAL] += 1
            elif question := self.turns.question(case):
                self._questions[case.id] = question
                self._add(case, self._answers.write(case))
            else:
                obstacles[NO_TURN] += 1
        # Why no case can be an example, whatever the model says.
        self.obstacle: str | None = None
        if not self._questions:
            reasons = (f"For {counted(count, 'case')}: {why}." for why, count in obstacles.items())
            self.obstacle = " ".join(["No working case can be an example.", *reasons])

    def learn(self, results: Results) -> None:
        for name, result in results.items():
            known = self.examples.get(name)
            if name in self._questions and not (known and known.source == "passing"):
                self._add(result.case, self._answers.write(result.case, result))

    def _add(self, case: Case, written: Written | None) -> None:
        if written and (answer := self.turns.answer(case, written.answer)):
            turns = [*self._questions[case.id], *answer]
            self.examples[case.id] = Example(case, turns, written.source)
