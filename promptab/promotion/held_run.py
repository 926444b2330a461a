"""Comparing two variants on held-out cases, so that nothing comes out but a yes or a no."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from promptab.decision.groups import find_groups
from promptab.decision.holdout import Figures
from promptab.decision.margin import better_p_value, no_worse_p_value
from promptab.decision.outcomes import Outcome, Outcomes, pass_rate, scored_outcomes
from promptab.decision.summary import Calls, Setup
from promptab.errors import InputError, OverBudget, StorageError, Unanswered
from promptab.inputs.experiment import Experiment, Lineup
from promptab.model.cache import CACHE_FILE, Cache
from promptab.model.gaps import ContextTooSmall
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.plan import Plan, plan
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import score, send
from promptab.records.call import grouped
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.store.records import state_folder
from promptab.text import counted

_WITHHELD = "The details could show a held-out case, so they are withheld."
_RESUME = "Then ask again, which takes no further try and sends only what is missing."
_FIND_CAUSE = "`promptab run --direct --fresh --limit 3` shows whether the working cases fail too."

# Variants with a case on which they have no answer.
_Missing = set[tuple[str, str]]


class Verdict(NamedTuple):
    # None for a no.
    figures: Figures | None
    # The challenger's and the rival's.
    setups: list[Setup]
    calls: Calls


class HeldRun:
    """A challenger and its rival on some cases. It counts no try, and stores only sealed answers.

    It spends from the budget of `runner`. Entering it checks the prompts and reaches the models,
    which tells nothing of the outcome.
    """

    def __init__(
        self,
        experiment: Experiment,
        runner: Runner,
        pair: tuple[Variant, Variant],
        cases: list[Case],
    ) -> None:
        project, (challenger, rival) = experiment.project, pair
        lineup = Lineup([challenger, rival.as_baseline(f"{rival.id}@rival")])
        dataset = replace(experiment.dataset, cases=cases, held=None)
        self._experiment = Experiment(
            project, lineup, experiment.contract, dataset, experiment.repeats, is_narrowed=True
        )
        options = replace(
            runner.options,
            race=False,
            open_cache=lambda: Cache(state_folder(project) / CACHE_FILE, seals=True),
        )
        self._runner = Runner(self._experiment, options, runner.meter)

    def __enter__(self) -> Self:
        try:
            if not _is_valid(self._experiment):
                raise InputError(
                    "A prompt cannot be filled for some held-out case, or a case does not fit the "
                    f"contract. {_WITHHELD} Give those cases the columns of the working ones."
                )
            self._runner.targets(self._experiment.lineup.variants)
            if self._runner.failure:
                raise self._runner.failure
        except BaseException:
            self._runner.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.close()

    def decide(self, level: float, margin: float | None = None) -> Verdict:
        """Test at a one-sided level that the challenger is better or, with a margin, no worse."""
        evaluation, missing = self._evaluate()
        names = [variant.id for variant in self._experiment.lineup.variants]
        cases = [c for c in self._experiment.dataset.cases if (names[1], c.id) not in missing]
        groups = find_groups(cases, self._experiment.lineup.variants)
        results = grouped(evaluation.results, lambda result: result.variant.id)
        ours, theirs = (scored_outcomes(results[name], groups) for name in names)
        # Leaving out what only the challenger cannot answer would flatter it.
        failed = {c.id: Outcome(repeats=1, group=groups.get(c.id)) for c in cases}
        ours = {name: ours.get(name, failed[name]) for name in failed}
        if figures := figures_if_shown(cases, ours, theirs, level, margin) if cases else None:
            figures = figures.model_copy(update={"unanswered": len(_cases_in(missing))})
        setups = [evaluation.setups[name] for name in names]
        return Verdict(figures, setups, evaluation.calls)

    def _evaluate(self) -> tuple[Evaluation, _Missing]:
        runner, missing = self._runner, _Missing()
        allowed = self._experiment.project.settings.experiment.holdout_unanswered or 0
        fault: Exception | None
        with _silenced():
            try:
                planned = send(plan(self._experiment, runner), runner)
                missing = self._given_up(planned)
                if len(_cases_in(missing)) <= allowed:
                    kept = [c for c in planned.calls if (c.variant.id, c.case.id) not in missing]
                    planned = replace(planned, calls=kept)
                evaluation = score(planned, runner)
                fault = runner.failure
            except Exception as error:
                fault = error
            finally:
                runner.options.progress.trouble = ""
        # Out here, so that the error does not carry the one that it replaces.
        if fault:
            few = (
                len(_cases_in(missing)) if len(missing) < len(self._experiment.dataset.cases) else 0
            )
            raise _without_details(fault, few if few > allowed else 0)
        return evaluation, missing

    def _given_up(self, planned: Plan) -> _Missing:
        """Return what a server that otherwise works has rejected."""
        return {
            (call.variant.id, call.case.id)
            for call in planned.calls
            if not self._runner.failure
            if call.request.key in self._runner.session(call.variant).gaps.found
        }


def _cases_in(missing: _Missing) -> set[str]:
    return {case for _, case in missing}


def _is_valid(experiment: Experiment) -> bool:
    try:
        experiment.validate()
    except InputError:
        return False
    return True


def figures_if_shown(
    cases: list[Case], ours: Outcomes, theirs: Outcomes, level: float, margin: float | None = None
) -> Figures | None:
    p_value = no_worse_p_value(ours, theirs, margin) if margin else better_p_value(ours, theirs)
    if p_value > level:
        return None
    broken = [case for case in cases if ours[case.id].share < theirs[case.id].share]
    return Figures(
        cases=len(cases),
        pass_rate=pass_rate(ours.values()),
        rival_pass_rate=pass_rate(theirs.values()),
        fixed=sum(ours[name].share > theirs[name].share for name in ours),
        broken=len(broken),
        p_value=p_value,
        broken_critical_cases=[case.id for case in broken if case.critical],
        new_forbidden_cases=[c for c in ours if set(ours[c].forbidden) - set(theirs[c].forbidden)],
    )


def _without_details(fault: Exception, rejected: int) -> Exception:
    """`rejected` counts the cases that the server gave up on, while it answered the others."""
    way_on = ""
    if rejected:
        way_on = (
            f" If it will never answer {counted(rejected, 'case')}, set "
            f"Experiment.HoldoutUnanswered to {rejected} to go on without."
        )
    if isinstance(fault, OverBudget | StorageError):
        return type(fault)(str(fault))
    if isinstance(fault, ContextTooSmall):
        return InputError(
            "The model's context window is too small for some held-out case. Give it a larger "
            f"one.{way_on} {_RESUME}"
        )
    if isinstance(fault, Unanswered):
        return Unanswered(
            "Neither yes nor no: some calls got no answer. "
            f"{_WITHHELD} {_FIND_CAUSE} Fix the server.{way_on} {_RESUME}"
        )
    if isinstance(fault, InputError):
        return InputError(
            "Neither yes nor no: the server refused a request, or one of your checks failed. "
            f"{_WITHHELD} {_FIND_CAUSE} Fix that. {_RESUME}"
        )
    bug = RuntimeError(f"{type(fault).__name__} on the held-out cases. {_WITHHELD}")
    return bug.with_traceback(fault.__traceback__)


@contextmanager
def _silenced() -> Iterator[None]:
    """Drop what the user's own checks and functions print or log."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        sink = Path(os.devnull).open("w", encoding="utf-8", errors="replace")  # noqa: SIM115
        with sink, redirect_stdout(sink), redirect_stderr(sink):
            yield
    finally:
        logging.disable(before)
