"""Setting people's marks beside the judge's verdicts on a run's answers."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from promptab.decision.correction import Answers, Sampled, corrected_rate
from promptab.decision.groups import find_groups, members
from promptab.decision.judge_check import Corrected, Marks
from promptab.inputs.experiment import Experiment
from promptab.model.names import plain_name
from promptab.pipeline.runner import Runner
from promptab.pipeline.setups import judge_settings
from promptab.records.answer import Answer
from promptab.records.call import Result, grouped, passed
from promptab.scoring.check import Judged, Reading
from promptab.scoring.judge import Verdict, read_verdict
from promptab.store.marks import Sheet
from promptab.text import digest

# A case's id, and a repeat.
Place = tuple[str, int]


class JudgedAnswer(NamedTuple):
    passed: bool
    reading: Reading
    # By the hash under which a mark is stored.
    questions: dict[str, Judged]


class Marked(NamedTuple):
    case_id: str
    judged: Judged
    mark: bool
    verdict: Verdict


class Marking:
    """A run's scored answers, and the marks that belong to them and to its judge."""

    def __init__(
        self, experiment: Experiment, runner: Runner, results: Sequence[Result], sheets: list[Sheet]
    ) -> None:
        assert runner.judge and runner.judge.target
        self._experiment, self._runner, self._judge = experiment, runner, runner.judge
        self._results = grouped(results, lambda result: result.variant.id)
        model, settings = runner.judge.target.model, judge_settings(experiment.project)
        self.judge_hash = _hash([settings, plain_name(model.name), model.identity])
        self._stored = {(s.judge, question) for s in sheets for question in s.marks}
        self._sheets = [sheet for sheet in sheets if sheet.judge == self.judge_hash]
        self._marks = {q: mark for sheet in self._sheets for q, mark in sheet.marks.items()}

    def answers(self, variant: str) -> dict[Place, JudgedAnswer]:
        """Those of a variant's answers that were put to the judge."""
        found = {(r.case.id, r.repeat): self._judged(r) for r in self._results[variant]}
        return {place: answer for place, answer in found.items() if answer.questions}

    @cached_property
    def marked(self) -> list[Marked]:
        """Each mark that still holds, once, however many variants gave that answer."""
        cases = {case_id for sheet in self._sheets for case_id, _ in sheet.answers}
        found = {}
        for result in (r for each in self._results.values() for r in each if r.case.id in cases):
            for key, judged in self._judged(result).questions.items():
                if key in self._marks:
                    (reply,) = self._judge.replies([judged.question]).values()
                    found[key] = Marked(
                        result.case.id, judged, self._marks[key], read_verdict(reply)
                    )
        return list(found.values())

    @property
    def lapsed(self) -> int:
        return len(self._stored) - len(self.marked)

    def agreement(self, question: str = "") -> Marks:
        marked = (m for m in self.marked if question in ("", m.judged.name))
        return Marks.of(((m.mark, m.verdict.is_yes) for m in marked), question)

    def sample(self, answers: dict[Place, JudgedAnswer]) -> dict[Place, bool]:
        """The answers that were drawn from just these and reached, and which have every mark."""
        population, found = population_hash(answers), {}
        for sheet in (sheet for sheet in self._sheets if sheet.population == population):
            unreached = sheet.unreached
            for place in sheet.answers:
                if not unreached.isdisjoint(questions := answers[place].questions):
                    break
                found[place] = questions.keys() <= self._marks.keys()
        return found

    def corrected(self) -> Iterator[Corrected]:
        """For each variant whose answers are the very ones that a marked sheet was drawn from."""
        for variant, results in self._results.items() if self.marked else ():
            answers = self.answers(variant)
            if not (marked := sum((places := self.sample(answers)).values())):
                continue
            passes = sum(map(passed, results))
            judged_passes = sum(answer.passed for answer in answers.values())
            independent = self._independent({result.case.id for result in results})
            counts = Answers(len(results), passes, len(answers), judged_passes, independent)
            rate, interval = corrected_rate(counts, [self._sampled(answers[p]) for p in places])
            yield Corrected(
                variant=variant,
                judged_pass_rate=passes / len(results),
                pass_rate=rate,
                interval=interval,
                marked=marked,
                skipped=len(places) - marked,
            )

    def _independent(self, cases: set[str]) -> int:
        """What the cases are worth if people mark those of a group all alike."""
        groups = find_groups(self._experiment.dataset.cases, self._experiment.lineup.variants)
        sizes = map(len, members(cases, groups))
        return len(cases) ** 2 // sum(size * size for size in sizes)

    def _judged(self, result: Result) -> JudgedAnswer:
        assert result.answer and result.score
        reading = self._runner.read(result.answer, result)
        questions = {_hash(j.question.turns): j for j in self._runner.scorer.judged(reading)}
        return JudgedAnswer(result.score.passed, reading, questions)

    def _sampled(self, answer: JudgedAnswer) -> Sampled:
        """Score it again with marks for verdicts, so that weights and other checks still count."""
        scorer, graders = self._runner.scorer, self._runner.graders
        asked = scorer.questions(answer.reading)
        replies = {q: reply for grader in graders for q, reply in grader.replies(asked).items()}

        def passes(blank: bool) -> bool:
            for key, judged in answer.questions.items():
                verdict = "yes" if self._marks.get(key, blank) else "no"
                replies[judged.question] = Answer(json.dumps({"verdict": verdict}))
            return scorer.score(answer.reading, replies).passed

        return Sampled(answer.passed, passes(blank=False), passes(blank=True))


def population_hash(answers: dict[Place, JudgedAnswer]) -> str:
    return _hash(sorted((place, sorted(answer.questions)) for place, answer in answers.items()))


def marks_hash(sheets: list[Sheet]) -> str | None:
    marked = [(sheet.judge, sheet.population, sheet.marks) for sheet in sheets if sheet.marks]
    return _hash(marked) if marked else None


def _hash(value: object) -> str:
    return digest(value)[:16]
