"""The requests that were given up on, and the error that names their cases."""

from collections.abc import Iterable

from promptab.errors import InputError, PromptabError, Unanswered
from promptab.records.answer import Failure, Overflow
from promptab.records.request import Request, Target
from promptab.text import counted, listing

# After so many cases in a row, the cause is not in the cases, although others were answered.
# Fewer are enough where each reply gives a cause that would apply to every request.
MOST_IN_A_ROW, MOST_ERRORS_IN_A_ROW = 200, 3
MOST_CASES_NAMED = 50


class CaseError(PromptabError):
    """Some cases got no answer. The rest are still worth asking, so that all are named at once."""


class ContextTooSmall(CaseError, InputError):
    pass


class CasesUnanswered(CaseError, Unanswered):
    pass


class Gaps:
    def __init__(self, subject: str) -> None:
        """`subject` is who answers, as a sentence would begin."""
        self.found: dict[bytes, Overflow | Failure] = {}
        self._subject = subject
        self._working: set[Target] = set()
        self._in_a_row: dict[str, Request] = {}
        self._errors_in_a_row: set[str] = set()

    def note_answer(self, request: Request) -> None:
        self._working.add(request.target)
        self._in_a_row.clear()
        self._errors_in_a_row.clear()

    def add(self, request: Request, gap: Overflow | Failure) -> None:
        """Raises once it is plain that no other request will fare better."""
        is_working = request.target in self._working
        if isinstance(gap, Failure) and gap.error:
            self._errors_in_a_row.add(request.case_id)
            if not is_working or len(self._errors_in_a_row) >= MOST_ERRORS_IN_A_ROW:
                raise gap.error
        self.found[request.key] = gap
        if isinstance(gap, Overflow):
            return
        self._in_a_row[request.case_id] = request
        if len(self._in_a_row) >= (MOST_IN_A_ROW if is_working else gap.cases_to_tell):
            raise self._error(list(self._in_a_row.values()), is_final=True)

    def require_none(self, requests: Iterable[Request], is_final: bool = False) -> None:
        """Raise for those of the requests that were given up on. `is_final` after the last call."""
        missing = (
            [request for request in requests if request.key in self.found] if self.found else []
        )
        if too_long := [r for r in missing if isinstance(self.found[r.key], Overflow)]:
            raise self._overflow(too_long)
        if missing:
            raise self._error(missing, is_final)

    def _overflow(self, requests: list[Request]) -> ContextTooSmall:
        cases, model = _cases(requests), requests[0].target.model
        window = f" of {model.window:,} tokens" if model.window else ""
        return ContextTooSmall(
            f"The context window{window} of {model.name} is too small for "
            f"{counted(len(cases), 'case')} ({self.found[requests[0].key].detail}): "
            f"{', '.join(cases)}. Give the model a larger window, lower MaxTokens, or list them in "
            "Experiment.ExcludeCases. Other answers are kept."
        )

    def _error(self, requests: list[Request], is_final: bool) -> PromptabError:
        by_failure: dict[tuple[str, bool], tuple[Failure, list[Request]]] = {}
        for request in requests:
            failure = self.found[request.key]
            assert isinstance(failure, Failure)
            kind = (failure.remedy, failure.may_be_outage)
            by_failure.setdefault(kind, (failure, []))[1].append(request)
            if is_final and failure.settings_remedy and request.target not in self._working:
                cases = listing(_cases([r for r in requests if r.target is request.target]))
                return InputError(
                    f"{self._subject} refused every request that was tried ({failure.detail}): "
                    f"{cases}. {failure.settings_remedy}."
                )
        sentences = [self._sentence(*found) for found in by_failure.values()]
        return (Unanswered if is_final else CasesUnanswered)(" ".join(sentences))

    def _sentence(self, failure: Failure, requests: list[Request]) -> str:
        cases = listing(_cases(requests), MOST_CASES_NAMED)
        if failure.may_be_outage:
            return (
                f"{self._subject} is failing on every call that is left ({cases}): "
                f"{failure.detail}. {failure.remedy}."
            )
        return (
            f"{self._subject} is failing on {cases}: {failure.detail}. {failure.remedy}, "
            "or list them in Experiment.ExcludeCases."
        )


def _cases(requests: list[Request]) -> list[str]:
    return sorted({request.case_id for request in requests})
