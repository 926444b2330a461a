"""Evaluating an experiment in the background, with each case's result as soon as it is known."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from promptab.model.backend import Stopped
from promptab.model.gaps import CaseError
from promptab.pipeline import stages
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.plan import plan
from promptab.pipeline.runner import Runner
from promptab.records.call import Call, Result, grouped


class Stream:
    """Sends calls in `order`, and hands `note` the repeats of each case of some `variants`.

    It closes the runner when it ends, which after `runner.stop()` is when no call is in flight.
    """

    def __init__(
        self,
        runner: Runner,
        order: Callable[[Call], tuple[int, float]],
        variants: set[str],
        note: Callable[[list[Result]], None],
    ) -> None:
        self.runner = runner
        self.evaluation = Future[Evaluation]()
        self._order, self._variants, self._note = order, variants, note
        self._repeats: dict[tuple[str, str], list[Result]] = defaultdict(list)
        # Each server has a thread of its own.
        self._scoring = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._evaluate, daemon=True).start()

    def _evaluate(self) -> None:
        try:
            with self.runner as runner:
                sent = stages.send(plan(runner.experiment, runner), runner, self._invoke)
                # Scoring a stopped run would only slow the next.
                if isinstance(runner.failure, Stopped):
                    raise runner.failure
                evaluation = stages.score(sent, runner)
            self.evaluation.set_result(evaluation)
        except BaseException as error:
            self.evaluation.set_exception(error)

    def _invoke(self, calls: Sequence[Call]) -> None:
        # The others' answers are mostly cached, and reading those would delay the first result.
        if followed := [call for call in calls if call.variant.id in self._variants]:
            # A case that was given up is named at the end, and must not hold back the others.
            with suppress(CaseError):
                self._follow(sorted(followed, key=self._order))
        if len(followed) < len(calls):
            self.runner.ask_until_outage(calls)

    def _follow(self, calls: list[Call]) -> None:
        waiting = grouped(calls, lambda call: call.request.key)
        arrived = SimpleQueue[bytes]()
        self.runner.session(calls[0].variant).on_answer = arrived.put
        thread = ThreadPoolExecutor(1)
        asking = thread.submit(self.runner.ask_until_outage, calls)
        asking.add_done_callback(lambda _: arrived.put(b""))
        # An error here leaves the runner, which then ends the thread's calls.
        thread.shutdown(wait=False)
        while not (asking.done() and arrived.empty()):
            keys = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
            self._score([call for key in keys for call in waiting.pop(key, ())])
        asking.result()

    def _score(self, calls: list[Call]) -> None:
        with self._scoring:
            for result in self.runner.results(sorted(calls, key=self._order)):
                if result.score and not self.runner.failure:
                    repeats = self._repeats[result.variant.id, result.case.id]
                    repeats.append(result)
                    if len(repeats) == self.runner.experiment.repeats:
                        self._note(repeats)
