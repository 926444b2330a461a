"""Asking a few cached answers again, where the server cannot show that its model is the same."""

import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from promptab.errors import Refused, Unanswered
from promptab.inputs.experiment import Experiment, Lineup
from promptab.inputs.project import Project, open_project
from promptab.model.cache import CACHE_FILE, Cache
from promptab.pipeline.evaluation import Evaluation, Options
from promptab.pipeline.loading import load_cases
from promptab.pipeline.ranking import describe
from promptab.pipeline.setups import answering_changes
from promptab.records.case import Dataset
from promptab.store.runs import Run
from promptab.text import listing

# Enough to notice, 19 times in 20, a model that gets a sixth of them differently.
CASES_ASKED_AGAIN = 16


def recheck(config: Path, run: Run, challenger: str) -> None:
    """Refuse unless the cached answers that favour the challenger still hold.

    Those are its own passes, and the champion's failures.
    """
    expected = {run.summary.champion: False, challenger: True}
    for name, passed in expected.items():
        if name and (ids := _sample(run, name, passed)):
            changes = list(_changes(open_project(config, live=True), run, name, ids, passed))
            if changes:
                raise Refused(
                    f"{run.id} rests on cached answers that no longer hold: {'; '.join(changes)}. "
                    "The model has changed, or it varies. Promote a run made with --fresh."
                )


def _sample(run: Run, name: str, passed: bool) -> list[str]:
    """Some cases with this outcome in every repeat, whose answers or verdicts were cached."""
    summary = run.summary
    judge, verdicts = summary.judge, summary.judge_calls
    is_judge_in_doubt = judge and not judge.is_exact and verdicts and verdicts.cached
    if summary.setups[name].is_exact and not is_judge_in_doubt:
        return []
    doubted, otherwise = set(), set()
    for row in run.rows("results", "variant_id", "case_id", "passed", "cached"):
        if row["variant_id"] == name and row["passed"] != passed:
            otherwise.add(row["case_id"])
        elif row["variant_id"] == name and (row["cached"] or is_judge_in_doubt):
            doubted.add(row["case_id"])
    ids = sorted(doubted - otherwise)
    return random.Random(run.id).sample(ids, min(len(ids), CASES_ASKED_AGAIN))


def _changes(project: Project, run: Run, name: str, ids: list[str], passed: bool) -> Iterator[str]:
    contract, dataset = load_cases(project)
    once = project.settings.experiment.model_copy(update={"repeats": 1})
    project = replace(project, settings=project.settings.model_copy(update={"experiment": once}))
    cases = Dataset([case for case in dataset.cases if case.id in ids], [])
    experiment = Experiment(project, Lineup([run.summary.prompt(name)]), contract, cases)
    # These answers are kept apart, since the cache must not hold two models' under one name.
    with TemporaryDirectory() as folder:
        options = Options(open_cache=lambda: Cache(Path(folder) / CACHE_FILE))
        with Evaluation(experiment, options) as evaluation:
            evaluation.collect(evaluation.ask_until_outage)
            evaluation.score()
    if evaluation.failure:
        raise Unanswered(
            f"{run.id} rests on cached answers from a model whose weights cannot be identified, "
            f"so a few must be asked again. {evaluation.failure}"
        )
    yield from answering_changes(
        "model", run.summary.setups[name], describe(evaluation).setups[name]
    )
    if flipped := [c.case.id for c in evaluation.calls if c.score and c.score.passed != passed]:
        yield f"asked again, {name} {'fails' if passed else 'passes'} {listing(flipped)}"
