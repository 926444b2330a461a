"""The check that runs a user's own function."""

import copy
import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cells import as_text
from promptab.inputs.contract.checks import OwnCheck
from promptab.inputs.contract.contract import Contract
from promptab.records.case import Case
from promptab.records.check_result import CheckResult, full_credit
from promptab.scoring.check import Check, Reading, Replies
from promptab.scoring.judge import LONGEST_REASON
from promptab.scoring.reading import ONLY_TOOL_CALLS
from promptab.text import excerpt, storable


class FunctionCheck(Check):
    def __init__(self, check: OwnCheck, contract: Contract) -> None:
        self._name, self._function = check.name, check.function
        self._without_text = {contract.text_field: ""} if contract.text_field else {}

    def results(self, reading: Reading, replies: Replies) -> Sequence[CheckResult]:
        name = self._name
        if reading.fault:
            return [CheckResult("rubric", name)]
        credit, reason = self._grade(reading)
        if credit == 1:
            result = full_credit("rubric", name)
            return [result._replace(explanation=reason) if reason else result]
        said = reason or f"returned {credit}"
        result = CheckResult("rubric", name, float(credit), False, f"{name} check")
        return [result._replace(note=f"{name}: {said}", explanation=reason or None)]

    def _grade(self, reading: Reading) -> tuple[float, str]:
        """The credit, and the reason on one line."""
        fields, place = reading.fields, reading.case.id
        if fields is None:
            fields, place = self._without_text, f"{place}, whose answer is {ONLY_TOOL_CALLS}"
        # Copies, so that a function that changes them changes no other score.
        arguments = copy.deepcopy(fields), copy.deepcopy(_with_texts(reading.case))
        try:
            verdict: Any = self._function(*arguments)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The check {self._name} raised {error!r} on {place}. Fix it; the answers are kept."
            ) from error
        is_pair = isinstance(verdict, tuple | list) and len(verdict) == 2
        value, reason = verdict if is_pair else (verdict, None)
        if (credit := _credit(value)) is None or not isinstance(reason, str | None):
            raise InputError(
                f"The check {self._name} returned {excerpt(repr(verdict))} on {place}. "
                "Make it return True, False or a number from 0 to 1, alone or as "
                '(value, "reason"); the answers are kept.'
            )
        return credit, storable(excerpt(reason or "", LONGEST_REASON))


def _credit(value: Any) -> float | None:
    """A truth value stays one. None if the value is neither that nor a number from 0 to 1."""
    # A scalar of numpy's, or of a library like it.
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool):
        return value
    if isinstance(value, Real | Decimal):
        with suppress(OverflowError, ValueError):
            # A sum of shares may miss 1 by float noise.
            if 0 <= (credit := round(float(value), 12)) <= 1:
                return abs(credit)
    return None


class _CheckedCase(Case):
    """The case as a user's function sees it: expected values and scalar variables are texts."""

    @property
    def reference(self) -> Any:
        return self.column("Reference")


def _with_texts(case: Case) -> Case:
    seen = _CheckedCase(*[getattr(case, part.name) for part in dataclasses.fields(case)])
    seen.expected = case.labels
    seen.variables = {
        name: value if isinstance(value, list | dict) else as_text(value)
        for name, value in case.variables.items()
    }
    return seen
