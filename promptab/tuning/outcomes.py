"""Whether cases pass under a prompt: from a stored run if one still holds, or else by asking."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from promptab.decision.summary import Calls
from promptab.errors import Unanswered
from promptab.inputs.experiment import Experiment
from promptab.pipeline.plan import plan
from promptab.pipeline.runner import Runner
from promptab.pipeline.setups import model_settings
from promptab.records.call import Call, grouped, passed
from promptab.records.variant import Variant
from promptab.scoring.version import SCORING_VERSION
from promptab.store.runs import Run
from promptab.text import digest

# By case, whether each of its repeats passed.
Passes = dict[str, list[bool]]


class Asker:
    """Gets calls answered and scored, and counts them. A call without a score is an error."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        # By request, whether it was sent.
        self._was_sent: dict[bytes, bool] = {}

    @property
    def calls(self) -> Calls:
        sent = sum(self._was_sent.values())
        return Calls(sent=sent, cached=len(self._was_sent) - sent)

    def plan(
        self, experiment: Experiment, prompt: Variant, case_ids: Collection[str], repeats: int = 1
    ) -> list[Call]:
        if not case_ids:
            return []
        calls = plan(experiment.narrowed([prompt], set(case_ids), repeats), self.runner).calls
        self._raise_failure()
        return calls

    def uncached(self, calls: Sequence[Call]) -> int:
        """How many requests it would take to answer these."""
        missing = set()
        for together in grouped(calls, lambda call: call.variant.model).values():
            session = self.runner.session(together[0].variant)
            session.recall([call.request for call in together])
            missing |= {call.request.key for call in together} - session.answers.keys()
        return len(missing)

    def passes(self, calls: Sequence[Call]) -> list[bool]:
        runner, progress = self.runner, self.runner.options.progress
        progress.total = self.uncached(calls) + progress.done
        results = list(runner.run(calls))
        runner.note_gaps(calls)
        self._raise_failure()
        for result in results:
            self._was_sent.setdefault(result.request.key, not result.is_cached)
        return list(map(passed, results))

    def holding(self, prompt: Variant, runs: Sequence[Run]) -> Iterator[tuple[Run, str]]:
        """The runs that asked and scored the prompt as a run would now, each with its id there."""
        experiment, contract = self.runner.experiment, self.runner.experiment.contract
        targets = self.runner.targets([prompt])
        self._raise_failure()
        target, settings = targets[prompt.id], model_settings(experiment.project, prompt)
        scoring = [contract.hash, contract.check_modules, SCORING_VERSION]
        now = digest([target.model.identity, target.options, settings])
        for run in runs:
            was = run.summary
            if [was.contract_hash, was.check_modules, was.scoring_version] == scoring:
                for name, setup in was.setups.items():
                    is_alike = digest([setup.identity, setup.parameters, setup.settings]) == now
                    if is_alike and was.prompt(name).fingerprint == prompt.fingerprint:
                        yield run, name

    def stored(self, prompt: Variant, runs: Sequence[Run]) -> Passes:
        """What the last run that holds has of the present cases. A full run comes first."""
        experiment, passes = self.runner.experiment, defaultdict(list)
        runs = sorted(runs, key=lambda run: run.summary.trial or run.summary.partial)
        for run, name in islice(self.holding(prompt, runs), 1):
            same = dict(experiment.dataset.hashes.items() & run.case_hashes().items())
            for row in run.rows("results", "variant_id", "case_id", "passed"):
                is_scored = row["passed"] is not None
                if is_scored and row["variant_id"] == name and row["case_id"] in same:
                    passes[row["case_id"]].append(row["passed"])
        repeats = experiment.repeats
        return {case: each[:repeats] for case, each in passes.items() if len(each) >= repeats}

    def _raise_failure(self) -> None:
        if self.runner.failure:
            raise Unanswered(f"Incomplete, so nothing is blamed. {self.runner.failure}")
