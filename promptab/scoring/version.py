"""The version of the scoring rules, and scoring an answer again that other rules have scored."""

from collections.abc import Sequence
from copy import copy

from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.rubrics import Rubric
from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.scoring.scorer import Scorer

# Raise it whenever the same answer, case and contract can get another outcome.
SCORING_VERSION = 2


class Rescorer:
    """Scores stored answers with no model call. A rubric that asks the judge keeps its result."""

    def __init__(self, contract: Contract) -> None:
        self._judged = [rubric for rubric in contract.rubrics if _uses(rubric, "judge")]
        self._contract = copy(contract)
        self._contract.rubrics = [r for r in contract.rubrics if r not in self._judged]
        self._scorer = Scorer(self._contract)

    def reasons(
        self, answer: Answer, case: Case, prompt: Variant, stored: Sequence[str], was_read: bool
    ) -> list[str] | None:
        """Return why the answer fails today, or None if only a new verdict could tell.

        `stored` are the reasons that it had, and `was_read` is whether it fitted the contract.
        """
        tools = case.tools or prompt.tools or self._contract.tools
        reading = self._scorer.read(answer, case, tools, prompt.extract)
        if self._scorer.questions(reading):
            return None
        judged = [rubric for rubric in self._judged if rubric.criteria_for(case)]
        # The stored result stands only if the judge saw the answer, and would see nothing new.
        if judged and not was_read and not reading.fault:
            return None
        if any(case.column("Reference") or _uses(rubric, "leaks_nothing") for rubric in judged):
            return None
        kept = {f"{rubric.name} rubric" for rubric in judged}.intersection(stored)
        return [*self._scorer.score(reading, {}).reasons, *kept]


def _uses(rubric: Rubric, check: str) -> bool:
    return any(criterion.check == check for criterion in rubric.criteria)
