"""Putting the checks' questions to the models that grade: the judge, and the embedding model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from promptab.decision.summary import Calls
from promptab.model.gaps import CaseError, Gaps
from promptab.model.meter import token_totals
from promptab.model.retries import retry_until_outage
from promptab.model.session import Session
from promptab.records.answer import Answer
from promptab.records.request import Request, Target
from promptab.scoring.judge import REASONED_VERDICT, VERDICT, lacks_verdict
from promptab.scoring.scorer import Question


class Grader(ABC):
    """Answers the questions for one section of the settings."""

    def __init__(self, session: Session) -> None:
        self.session = session
        # Known from the first question on.
        self.target: Target | None = None
        self._requests: dict[Question, Request] = {}
        self._given_up: list[Request] = []

    @property
    def requests(self) -> list[Request]:
        return list(self._requests.values())

    @property
    def calls(self) -> Calls:
        """The distinct calls so far. Their tokens and cost include those from the cache."""
        answers, sent = self.session.answers, len(self.session.sent)
        prompt, completion = token_totals(answers.values())
        return Calls(
            sent=sent,
            cached=len(answers) - sent,
            prompt_tokens=prompt,
            completion_tokens=completion,
            cost=self.session.cost_of(r for r in self._requests.values() if r.key in answers),
        )

    def ask(self, questions: Iterable[tuple[Sequence[Question], str]]) -> None:
        """Each item is one answer's questions, with its case's id. Only its own are asked."""
        session, section = self.session, self.session.model.section
        own = {q: case_id for asked, case_id in questions for q in asked if q.section == section}
        if not own:
            return
        self.target = self.target or self._find_target()
        self._requests |= self._requests_for(own, self.target)
        requests = [self._requests[question] for question in own]
        session.expect(requests)
        try:
            with suppress(CaseError):
                retry_until_outage(lambda: session.ask(requests))
        finally:
            self._given_up += [request for request in requests if request.key in session.gaps.found]
        session.confirm()

    def replies(self, asked: Sequence[Question]) -> dict[Question, Answer]:
        """The replies that it has to any of these."""
        answers = self.session.answers
        requests = ((q, self._requests[q]) for q in asked if q in self._requests)
        return {question: answers[r.key] for question, r in requests if r.key in answers}

    def cost_of(self, asked: Sequence[Question]) -> float | None:
        return self.session.cost_of(self._requests[question] for question in self.replies(asked))

    def require_replies(self) -> None:
        self.session.gaps.require_none(self._given_up, is_final=True)

    @abstractmethod
    def _find_target(self) -> Target: ...

    def _requests_for(self, cases: dict[Question, str], target: Target) -> dict[Question, Request]:
        return {q: target.request(q.messages, case_id) for q, case_id in cases.items()}


class Judge(Grader):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        session.vet = lacks_verdict

    def _find_target(self) -> Target:
        return self.session.target(self.session.model.llm, REASONED_VERDICT)

    @cached_property
    def _earlier_target(self) -> Target:
        return self.session.target(self.session.model.llm, VERDICT.schema)

    def _requests_for(self, cases: dict[Question, str], target: Target) -> dict[Question, Request]:
        """A question keeps its earlier wording where the cache holds a verdict on that."""
        earlier = {
            question: self._earlier_target.request(question.earlier.messages, case_id)
            for question, case_id in cases.items()
            if question.earlier
        }
        self.session.expect(earlier.values())
        self.session.recall(list(earlier.values()))
        answered = {q: r for q, r in earlier.items() if r.key in self.session.answers}
        return super()._requests_for(cases, target) | answered


class Embedder(Grader):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        session.gaps = Gaps("The embedding model")

    def _find_target(self) -> Target:
        llm = self.session.model.llm
        model = self.session.served_model(llm.model_id)
        options = {"model": model.name, **(llm.extra_body or {})}
        given = {name: value for name, value in options.items() if value is not None}
        return Target(self.session.backend.endpoint, model, given)
