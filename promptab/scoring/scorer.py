"""Scoring answers by a contract's checks."""

from collections.abc import Sequence

from promptab.inputs.contract.contract import TRIAGE_SCHEMA, Contract
from promptab.records.answer import Answer
from promptab.records.case import Case, Tool
from promptab.records.check_result import CheckResult
from promptab.records.score import Score
from promptab.scoring.check import Check, Judged, Question, Reading, Replies
from promptab.scoring.criteria import CriteriaCheck
from promptab.scoring.fields import FieldsCheck
from promptab.scoring.forbidden import ForbiddenCheck
from promptab.scoring.format import FormatCheck
from promptab.scoring.keywords import KeywordsCheck
from promptab.scoring.own_checks import FunctionCheck
from promptab.scoring.reading import (
    NO_TEXT,
    ONLY_TOOL_CALLS,
    Fault,
    Unreadable,
    read_answer,
    text_of,
)
from promptab.scoring.rubrics import RubricCheck
from promptab.scoring.tool_calls import ToolCallsCheck

__all__ = ["Question", "Reading", "Scorer"]


class Scorer:
    """Reads an answer, lists the model calls that its checks need, and scores it."""

    def __init__(self, contract: Contract, message_column: str | None = None) -> None:
        """A judge's question may call the message by `message_column`."""
        self._contract = contract
        # An answer's reasons are reported in this order.
        self._checks: list[Check] = [
            ToolCallsCheck(),
            FormatCheck(),
            FieldsCheck(contract),
            KeywordsCheck(),
            ForbiddenCheck(contract),
            *(RubricCheck(rubric, contract, message_column) for rubric in contract.rubrics),
            CriteriaCheck(contract, message_column),
            *(FunctionCheck(check, contract) for check in contract.checks),
        ]
        self._asking = [check for check in self._checks if check.asks]
        self._judging = [check for check in self._asking if isinstance(check, RubricCheck)]

    def read(
        self, answer: Answer, case: Case, tools: Sequence[Tool] = (), extract: str | None = None
    ) -> Reading:
        """Parse an answer. An unreadable one gives a reading too, which holds the fault."""
        try:
            fields = read_answer(answer, self._contract, extract)
        except Unreadable as error:
            return Reading(answer, case, None, "", self._fault(error, answer, case), tools, extract)
        text = text_of(fields.get(self._contract.text_field or ""))
        return Reading(answer, case, fields, text, None, tools, extract)

    def questions(self, reading: Reading) -> Sequence[Question]:
        """The distinct model calls whose replies `score` needs."""
        return list(dict.fromkeys(q for check in self._asking for q in check.questions(reading)))

    def judged(self, reading: Reading) -> list[Judged]:
        """Those of the `questions` that are for the judge, with their names."""
        return [judged for rubric in self._judging for judged in rubric.judged(reading)]

    def judged_names(self, cases: Sequence[Case]) -> list[str]:
        """The names of the questions that the judge can get on these cases."""
        names = (n for rubric in self._judging for case in cases for n in rubric.judged_names(case))
        return list(dict.fromkeys(names))

    def score(self, reading: Reading, replies: Replies) -> Score:
        results: list[CheckResult] = []
        for check in self._checks:
            results += check.results(reading, replies)
        return Score(reading.fields, tuple(results))

    def most_questions(self, case: Case, section: str) -> int:
        """How many calls to a section's model the scoring of one answer to this case can take."""
        return sum(check.most_questions(case) for check in self._asking if check.asks == section)

    def _fault(self, error: Unreadable, answer: Answer, case: Case) -> Fault | None:
        """An unreadable text is no fault where tool calls are all that the case is judged on."""
        needs_text = any(check.needs_text(case) for check in self._checks)
        if error.reason in NO_TEXT:
            if answer.tool_calls:
                return Fault(ONLY_TOOL_CALLS, ONLY_TOOL_CALLS) if needs_text else None
        elif not (needs_text or self._contract.checks) and self._takes_any_text(answer, case):
            return None
        return Fault(error.reason, error.note)

    def _takes_any_text(self, answer: Answer, case: Case) -> bool:
        """Whether the text only introduces calls, or has a format that nobody has asked for."""
        is_free = bool(answer.tool_calls) or self._contract.schema is TRIAGE_SCHEMA
        return is_free and answer.ending == "complete" and case.expected_tool_calls is not None
