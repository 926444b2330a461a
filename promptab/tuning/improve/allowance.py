"""Asking the models for a search, within a number of calls.

An answer from the cache counts like any other. So a search that is started again makes the same
choices, and stops at the same place.
"""

from collections.abc import Sequence

from promptab.errors import InputError
from promptab.inputs.prompts.rendering import Renderer, RenderError
from promptab.inputs.settings.models import OPTIMIZER, Model
from promptab.inputs.settings.schema import Llm
from promptab.model.meter import Progress
from promptab.model.retries import retry_until_outage
from promptab.model.session import Session
from promptab.pipeline.runner import Runner
from promptab.records.answer import Answer
from promptab.records.call import Call, Result
from promptab.records.case import Case, Message
from promptab.records.request import Target
from promptab.records.variant import Variant
from promptab.scoring.embedding import EMBEDDING
from promptab.scoring.judge import JUDGE

Job = tuple[Variant, Case]


class OutOfCalls(Exception):
    """What was asked for could pass the allowance, so none of it was sent."""


def most_calls(runner: Runner, case: Case) -> int:
    """How many calls one scored answer to this case can take, over all models."""
    return 1 + sum(runner.scorer.most_questions(case, section) for section in (JUDGE, EMBEDDING))


class Allowance:
    """Counts the distinct requests to all models. Prompts are told apart by their ids."""

    def __init__(self, runner: Runner, limit: int) -> None:
        self.runner, self.limit = runner, limit
        self.results: dict[tuple[str, str], Result] = {}
        # By the section of the settings that names the model.
        self.sessions = {g.session.model.section: g.session for g in runner.graders}
        self._senders: dict[str, tuple[Renderer, Target]] = {}

    @property
    def spent(self) -> int:
        return sum(len(s.answers) + len(s.gaps.found) for s in [*self.sessions.values()])

    @property
    def cached(self) -> int:
        return sum(len(s.answers) - len(s.sent) for s in self.sessions.values())

    @property
    def left(self) -> int:
        return max(self.limit - self.spent, 0)

    def cost(self, jobs: Sequence[Job]) -> int:
        return sum(most_calls(self.runner, case) for _, case in self._open(jobs))

    def score(self, jobs: Sequence[Job]) -> None:
        """Add all of these to `results`, or raise. A call without a score is an error."""
        if self.cost(jobs) > self.left:
            raise OutOfCalls
        calls = [self._call(prompt, case) for prompt, case in self._open(jobs)]
        results = list(self.runner.run(calls))
        self._raise_failure()
        self.runner.note_gaps(calls)
        self._raise_failure()
        self.results |= {(result.variant.id, result.case.id): result for result in results}

    def ask_optimizer(self, messages: Sequence[Message], repeat: int) -> Answer:
        session = self._optimizer()
        target = session.target(session.model.sampling({"response_format": "none"}), {})
        request = target.request(messages, "a request for a proposal", repeat)
        if request.key not in session.answers and not self.left:
            raise OutOfCalls
        self._raise_failure()
        retry_until_outage(lambda: session.ask([request]))
        session.confirm()
        return session.answers[request.key]

    def _optimizer(self) -> Session:
        if OPTIMIZER not in self.sessions:
            experiment = self.runner.experiment
            model = Model(OPTIMIZER, experiment.project.settings.optimizer or Llm())
            self.sessions[OPTIMIZER] = self.runner.open(model, experiment.contract, Progress())
        return self.sessions[OPTIMIZER]

    def _open(self, jobs: Sequence[Job]) -> list[Job]:
        distinct = {(prompt.id, case.id): (prompt, case) for prompt, case in jobs}
        return [job for key, job in distinct.items() if key not in self.results]

    def _call(self, prompt: Variant, case: Case) -> Call:
        if prompt.id not in self._senders:
            targets, session = self.runner.targets([prompt]), self.runner.session(prompt)
            self._raise_failure()
            self.sessions[session.model.section] = session
            self._senders[prompt.id] = Renderer(prompt), targets[prompt.id]
        renderer, target = self._senders[prompt.id]
        try:
            messages = renderer.messages(case)
        except RenderError as error:
            raise InputError(f"{error}, for the case {case.id}.") from None
        return Call(prompt, case, 0, target.request(messages, case.id, 0, case.tools))

    def _raise_failure(self) -> None:
        if self.runner.failure:
            raise self.runner.failure
