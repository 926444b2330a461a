"""The check that runs a user's own function."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from promptab.errors import InputError
from promptab.inputs.cells import as_text
from promptab.inputs.contract.checks import OwnCheck
from promptab.inputs.contract.contract import Contract
from promptab.records.case import Case
from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Reading, Replies
from promptab.scoring.reading import ONLY_TOOL_CALLS
from promptab.text import excerpt


class FunctionCheck(Check):
    def __init__(self, check: OwnCheck, contract: Contract) -> None:
        self._name, self._function = check.name, check.function
        self._without_text = {contract.text_field: ""} if contract.text_field else {}

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        name = self._name
        if reading.fault:
            return [CheckResult("rubric", name)]
        if self._holds(reading):
            return [full_credit("rubric", name)]
        return [CheckResult("rubric", name, reason=f"{name} check", note=f"{name}: returned False")]

    def _holds(self, reading: Reading) -> bool:
        fields, place = reading.fields, reading.case.id
        if fields is None:
            fields, place = self._without_text, f"{place}, whose answer is {ONLY_TOOL_CALLS}"
        # Copies, so that a function that changes them changes no other score.
        arguments = copy.deepcopy(fields), copy.deepcopy(_with_texts(reading.case))
        try:
            verdict = self._function(*arguments)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The check {self._name} raised {error!r} on {place}. Fix it; the answers are kept."
            ) from error
        if not isinstance(verdict, bool):
            raise InputError(
                f"The check {self._name} returned {excerpt(repr(verdict))} on {place}. "
                "Make it return True or False; the answers are kept."
            )
        return verdict


def _with_texts(case: Case) -> Case:
    """The case as a user's function sees it: expected values and scalar variables are texts."""
    variables = {
        name: value if isinstance(value, list | dict) else as_text(value)
        for name, value in case.variables.items()
    }
    return replace(case, expected=case.labels, variables=variables)
