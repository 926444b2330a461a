"""Putting the checks' questions to the judge."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from promptab.model.gaps import CaseError
from promptab.model.retries import retry_until_outage
from promptab.model.session import Session
from promptab.records.answer import Answer
from promptab.records.request import Request, Target
from promptab.scoring.judge import VERDICT, lacks_verdict
from promptab.scoring.scorer import Question


class Judge:
    def __init__(self, session: Session) -> None:
        self.session = session
        # Known from the first question on.
        self.target: Target | None = None
        self._requests: dict[Question, Request] = {}
        self._given_up: list[Request] = []
        session.vet = lacks_verdict

    @property
    def requests(self) -> list[Request]:
        return list(self._requests.values())

    def ask(self, questions: Iterable[tuple[Sequence[Question], str]]) -> None:
        """Each item is one answer's questions, with its case's id."""
        session, requests = self.session, []
        for asked, case_id in questions:
            for question in asked:
                self.target = self.target or session.target(session.model.llm, VERDICT.schema)
                self._requests[question] = self.target.request(question.messages, case_id)
                requests.append(self._requests[question])
        session.expect(requests)
        try:
            with suppress(CaseError):
                retry_until_outage(lambda: session.ask(requests))
        finally:
            self._given_up += [request for request in requests if request.key in session.gaps.found]
        session.confirm()

    def replies(
        self, asked: Sequence[Question]
    ) -> tuple[dict[Question, Answer] | None, float | None]:
        """The replies to all of these and their cost, or None for either."""
        requests = [self._requests[question] for question in asked if question in self._requests]
        replies = [self.session.answers[r.key] for r in requests if r.key in self.session.answers]
        if len(replies) < len(asked):
            return None, None
        return dict(zip(asked, replies, strict=True)), self.session.cost_of(requests)

    def require_verdicts(self) -> None:
        self.session.gaps.require_none(self._given_up, is_final=True)
