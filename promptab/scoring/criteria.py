"""The check that puts a case's own `Criteria` to the judge."""

import json
from typing import Any

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.rubrics import Criterion, Rubric, own_criteria
from promptab.records.case import Case
from promptab.records.check_result import CRITERIA
from promptab.scoring.check import Reading
from promptab.scoring.judge import JUDGE
from promptab.scoring.rubrics import RubricCheck


class CriteriaCheck(RubricCheck):
    """A rubric whose criteria come from each case. All weigh the same, and all must be met."""

    def __init__(self, contract: Contract, message_column: str | None) -> None:
        rubric = Rubric.model_construct(name=CRITERIA, criteria=())
        super().__init__(rubric, contract, message_column)
        self._failure = "criteria not met"
        self.asks = JUDGE

    def needs_text(self, case: Case) -> bool:
        return False

    def _criteria(self, case: Case) -> list[Criterion]:
        return own_criteria(case)

    def _name(self, criterion: Criterion) -> str:
        return "the cases' Criteria"

    def _graded(self, reading: Reading) -> dict[str, Any]:
        """All of the answer, since a criterion may be about any field or tool call."""
        answer = reading.text if self._contract.is_plain_text else reading.fields or ""
        calls = reading.answer.tool_calls
        return {"answer": answer, **({"tool_calls": json.loads(calls)} if calls else {})}
