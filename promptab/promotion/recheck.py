"""Asking a few cached answers again, where the server cannot show that its model is the same."""

import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from promptab.errors import Refused, Unanswered
from promptab.inputs.experiment import Experiment
from promptab.inputs.project import Project
from promptab.model.cache import CACHE_FILE, Cache
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.plan import plan
from promptab.pipeline.runner import Runner
from promptab.pipeline.setups import answering_changes
from promptab.pipeline.stages import evaluate, score, send
from promptab.records.call import grouped
from promptab.store.runs import Run
from promptab.text import listing

# Enough to notice, 19 times in 20, a model that gets a sixth of them differently.
CASES_ASKED_AGAIN = 16


def recheck(project: Project, run: Run, challenger: str) -> None:
    """Refuse unless the cached answers that favour the challenger still hold.

    Those are its own passes, and the champion's failures.
    """
    for name, passed in {run.summary.champion: False, challenger: True}.items():
        if not (name and (ids := _sample(run, name, passed))):
            continue
        experiment, variant = load_experiment(project), run.summary.prompt(name)
        if changes := list(_changes(experiment.narrowed([variant], ids, repeats=1), run, passed)):
            _forget(experiment)
            raise Refused(
                f"{run.id} rests on cached answers that no longer hold: {'; '.join(changes)}. "
                "The model has changed, or it varies, so they were dropped. Run again, and promote "
                "that run."
            )


def _sample(run: Run, name: str, passed: bool) -> set[str]:
    """Some cases with this outcome in every repeat, whose answers or verdicts were cached."""
    summary = run.summary
    setup = summary.setups[name]
    graders = [(summary.judge, summary.judge_calls), (setup.embedding, summary.embedding_calls)]
    is_grader_in_doubt = any(g and not g.is_exact and used and used.cached for g, used in graders)
    if setup.is_exact and not is_grader_in_doubt:
        return set()
    doubted, otherwise = set(), set()
    for row in run.rows("results", "variant_id", "case_id", "passed", "cached"):
        if row["variant_id"] == name and row["passed"] != passed:
            otherwise.add(row["case_id"])
        elif row["variant_id"] == name and (row["cached"] or is_grader_in_doubt):
            doubted.add(row["case_id"])
    ids = sorted(doubted - otherwise)
    return set(random.Random(run.id).sample(ids, min(len(ids), CASES_ASKED_AGAIN)))


def _changes(sample: Experiment, run: Run, passed: bool) -> Iterator[str]:
    name = sample.lineup.variants[0].id
    # These answers are kept apart, since the cache must not hold two models' under one name.
    with TemporaryDirectory() as folder:
        options = Options(open_cache=lambda: Cache(Path(folder) / CACHE_FILE))
        with Runner(sample, options) as runner:
            again = evaluate(sample, runner)
    if again.failure:
        raise Unanswered(
            f"{run.id} rests on cached answers from a model whose weights cannot be identified, "
            f"so a few must be asked again. {again.failure}"
        )
    yield from answering_changes("model", run.summary.setups[name], again.setups[name])
    if flipped := [r.case.id for r in again.results if r.score and r.score.passed != passed]:
        yield f"asked again, {name} {'fails' if passed else 'passes'} {listing(flipped)}"


def _forget(experiment: Experiment) -> None:
    """Drop the experiment's answers and verdicts from each model whose weights are unknown."""
    with Runner(experiment, Options(offline=True)) as runner:
        stored = plan(experiment, runner)
        score(send(stored, runner), runner)
        for grader in runner.graders:
            grader.session.forget_unidentified(grader.requests)
        for calls in grouped(stored.calls, lambda call: call.variant.model).values():
            runner.session(calls[0].variant).forget_unidentified(call.request for call in calls)
