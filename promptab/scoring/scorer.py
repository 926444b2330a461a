"""Scoring answers by a contract's checks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from promptab.inputs.contract.contract import Contract
from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.records.score import Score
from promptab.scoring.check import Question
from promptab.scoring.judge import judge_question, questions_for, read_verdict
from promptab.scoring.reading import Unreadable, read_answer, text_of
from promptab.scoring.score import score

__all__ = ["Question", "Reading", "Scorer"]


class Reading(NamedTuple):
    answer: Answer
    case: Case
    questions: dict[str, Question]


class Scorer:
    def __init__(self, contract: Contract) -> None:
        self.contract = contract

    def read(self, answer: Answer, case: Case) -> Reading:
        if not (asked := questions_for(case, self.contract)):
            return Reading(answer, case, {})
        try:
            text = text_of(read_answer(answer, self.contract).get(self.contract.text_field or ""))
        except Unreadable:
            return Reading(answer, case, {})
        return Reading(answer, case, {q: judge_question(q, case, text) for q in asked})

    def questions(self, reading: Reading) -> Sequence[Question]:
        return list(reading.questions.values())

    def score(self, reading: Reading, replies: Mapping[Question, Answer]) -> Score:
        verdicts = {q: read_verdict(replies[asked]) for q, asked in reading.questions.items()}
        return score(reading.answer, reading.case, self.contract, verdicts)

    def most_questions(self, case: Case) -> int:
        return len(questions_for(case, self.contract))
