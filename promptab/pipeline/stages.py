"""The stages from a plan to a stored run, which `run_direct` and the flow call in order."""

from collections.abc import Iterable
from typing import Any

from promptab.decision.summary import Calls, Setup, Summary
from promptab.inputs.experiment import Experiment
from promptab.model.session import Session
from promptab.pipeline.edits import with_edits
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.examples import split_results
from promptab.pipeline.holdout import exposure_of
from promptab.pipeline.judge_check import check_judge
from promptab.pipeline.judging import Grader
from promptab.pipeline.nights import pin_first_nights
from promptab.pipeline.plan import Plan, plan
from promptab.pipeline.runner import Invoke, Runner
from promptab.pipeline.setups import (
    embedding_settings,
    judge_settings,
    model_settings,
    schema_hash,
    tools_hash,
)
from promptab.pipeline.summarize import summarize
from promptab.records.request import Target
from promptab.records.variant import Variant
from promptab.store.champion import read_champions
from promptab.store.nights import pinned_nights
from promptab.store.rescoring import rescored_champion
from promptab.store.runs import Run, new_run_id, save_run


def run_direct(runner: Runner) -> Run:
    """Run the runner's own experiment without Prefect, and store it."""
    evaluation = evaluate(runner.experiment, runner)
    return store(evaluation, rank(evaluation))


def evaluate(experiment: Experiment, runner: Runner) -> Evaluation:
    """Get an experiment answered and scored. Only the answers are stored."""
    return score(send(plan(experiment, runner), runner), runner)


def send(planned: Plan, runner: Runner, invoke: Invoke | None = None) -> Plan:
    """Return the plan as it was carried out, which a race may have made smaller."""
    runner.expect(planned.calls)
    if runner.options.race and not planned.experiment.dataset.expects_nothing:
        from promptab.pipeline.race import race

        planned = race(planned, runner, invoke)
    if not runner.failure:
        runner.send(planned.calls, invoke)
    return planned


def score(planned: Plan, runner: Runner) -> Evaluation:
    experiment, project = planned.experiment, planned.experiment.project
    results = list(runner.results(planned.calls))
    counting, examples = split_results(experiment, results)
    judge_check = check_judge(experiment, runner, counting)
    runner.note_gaps(planned.calls)
    variants, judge = experiment.lineup.variants, runner.judge
    sessions = {variant.model: runner.session(variant) for variant in variants}.values()
    asked = [target.model.name for target in planned.targets.values()]
    sent = sum(not result.is_cached for result in results if result.answer)
    every_session = [*sessions, *(grader.session for grader in runner.graders)]
    return Evaluation(
        experiment=experiment,
        trigger=runner.options.trigger,
        run_id=new_run_id(runner.started_at),
        started_at=runner.started_at,
        seconds=runner.seconds,
        results=counting,
        example_results=examples,
        setups=setups_of(variants, planned.targets, runner),
        judge=_grader_setup(judge, judge_settings(project)),
        providers=_distinct(session.provider for session in sessions),
        models=_distinct(
            asked or (session.model.llm.model_id or "unknown" for session in sessions)
        ),
        endpoints={v.model: runner.session(v).backend.endpoint for v in variants},
        calls=Calls(sent=sent, cached=sum(result.is_cached for result in results)),
        judge_calls=judge.calls if judge else None,
        embedding_calls=runner.embedder.calls if runner.embedder else None,
        failure=str(runner.failure) if runner.failure else None,
        remarks=[remark for session in every_session for remark in session.remarks],
        judge_check=judge_check,
        lost_cause=planned.lost_cause,
    )


def setups_of(
    variants: Iterable[Variant], targets: dict[str, Target], runner: Runner
) -> dict[str, Setup]:
    """What decided the answers of each variant that has a target."""
    project, contract = runner.experiment.project, runner.experiment.contract
    embedding = _grader_setup(runner.embedder, embedding_settings(project))
    return {
        variant.id: _setup(
            runner.session(variant),
            target,
            settings=model_settings(project, variant),
            schema_hash=schema_hash(project, variant, contract),
            tools_hash=tools_hash(variant, contract),
            parameters=target.options,
            **({"embedding": embedding} if embedding else {}),
        )
        for variant in variants
        if (target := targets.get(variant.id))
    }


def rank(evaluation: Evaluation) -> Summary:
    """Summarize it against the project's champion and, for a nightly, its baseline nights."""
    experiment, project = evaluation.experiment, evaluation.experiment.project
    contract, dataset = experiment.contract, experiment.dataset
    if champion := read_champions(project.files, project.config).champion:
        champion = rescored_champion(project, champion, contract, dataset)
    nights = pinned_nights(project, contract, dataset) if evaluation.trigger == "nightly" else {}
    summary = summarize(evaluation, champion, nights)
    return summary.model_copy(update={"exposure": exposure_of(evaluation)})


def store(evaluation: Evaluation, summary: Summary) -> Run:
    """Store it, along with what each edit since the last run did."""
    experiment = evaluation.experiment
    summary, previous = with_edits(evaluation, summary)
    run = save_run(experiment.project, summary, evaluation.results, experiment.dataset, previous)
    pin_first_nights(experiment.project, run)
    return run


def _setup(session: Session, target: Target, **known: object) -> Setup:
    model = target.model
    seen = {
        "model": session.answering(model),
        "identity": model.identity,
        "is_exact": model.is_exact,
    }
    return Setup.model_validate(seen | known)


def _grader_setup(grader: Grader | None, settings: dict[str, Any]) -> Setup | None:
    """None unless it was asked something."""
    if not (grader and grader.target):
        return None
    return _setup(grader.session, grader.target, settings=settings)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
