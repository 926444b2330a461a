"""The stage that turns scored calls into the run's summary."""

import time
from typing import Any

from promptab.decision.comparisons import compare, compare_ranking
from promptab.decision.gate import harmful_edits, losses, real_drops, shortfalls
from promptab.decision.outcomes import Outcomes, outcomes_of
from promptab.decision.standings import group_cases, measure, quality, rank
from promptab.decision.summary import Calls, GateVerdict, Setup, Summary
from promptab.inputs.experiment import Experiment
from promptab.model.function import Application
from promptab.model.session import Session
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.judged_cases import dropped_sentence, judged_cases
from promptab.pipeline.nights import drift_tonight
from promptab.pipeline.recorded import since_promotion
from promptab.pipeline.setups import judge_settings, model_settings, schema_hash
from promptab.records.call import grouped
from promptab.records.request import Target
from promptab.store.champion import read_champions
from promptab.store.runs import new_run_id


def summarize(evaluation: Evaluation) -> Summary:
    """An incomplete run gets no figures: those of the calls that were answered would mislead."""
    summary = describe(evaluation)
    if evaluation.failure:
        return summary
    summary, outcomes = _ranked(evaluation, summary)
    experiment = evaluation.experiment
    return _gated(experiment, _with_record(experiment, summary, outcomes), outcomes)


def describe(evaluation: Evaluation) -> Summary:
    """Say what ran and what answered, with no figures."""
    experiment, session = evaluation.experiment, evaluation.model
    project, lineup = experiment.project, experiment.lineup
    answered = sum(call.answer is not None for call in evaluation.calls)
    provider = "mock" if project.is_mock else session.llm.provider
    setups = {
        variant.id: _setup(
            session,
            target,
            model_settings(project, variant),
            schema_hash(project, variant, experiment.contract),
        )
        for variant in lineup.variants
        if (target := evaluation.targets.get(variant.id))
    }
    judge = None
    if evaluation.judge and evaluation.judge_target:
        judge = _setup(evaluation.judge, evaluation.judge_target, judge_settings(project))
    models = dict.fromkeys(target.model.name for target in evaluation.targets.values())
    return Summary(
        run_id=new_run_id(evaluation.started_at),
        status="incomplete",
        mode="mock" if project.is_mock else "live",
        provider="function" if isinstance(session.backend, Application) else provider,
        model=", ".join(models) or session.llm.model_id or "unknown",
        endpoint=session.backend.endpoint,
        calls=_calls(session, answered),
        judge_calls=evaluation.judge and _calls(evaluation.judge, len(evaluation.judge.answers)),
        unanswered=(len(evaluation.calls) or experiment.call_count) - answered,
        unanswered_cases=sorted({call.case.id for call in evaluation.calls if not call.score}),
        failure=evaluation.failure and str(evaluation.failure),
        gate=GateVerdict(floor=project.settings.gate.min_pass_rate),
        trigger=evaluation.options.trigger,
        commit=project.change and project.change.commit,
        started_at=evaluation.started_at,
        seconds=round(time.monotonic() - evaluation.began, 3),
        cases=len(experiment.dataset.cases),
        repeats=experiment.repeats,
        fields=experiment.scored_fields,
        text_field=experiment.contract.text_field,
        rubrics=experiment.contract.rubric_names,
        dataset_hash=experiment.dataset.hash,
        contract_hash=experiment.contract.hash,
        check_modules=experiment.contract.check_modules,
        champion=lineup.champion,
        champion_file=lineup.champion_file,
        prompts=lineup.variants,
        setups=setups,
        judge=judge,
        excluded_cases=experiment.dataset.excluded,
        skipped_files=lineup.skipped_files,
        remarks=[*lineup.remarks, *evaluation.remarks],
    )


def _setup(
    session: Session, target: Target, settings: dict[str, Any], schema: str | None = None
) -> Setup:
    return Setup(
        model=session.answering.get(target.model.name, target.model.name),
        identity=target.model.identity,
        settings=settings,
        is_exact=target.model.is_exact,
        schema_hash=schema,
    )


def _calls(session: Session, answered: int) -> Calls:
    return Calls(sent=len(session.sent), cached=answered - len(session.sent))


def _ranked(evaluation: Evaluation, summary: Summary) -> tuple[Summary, dict[str, Outcomes]]:
    experiment = evaluation.experiment
    lineup, gate = experiment.lineup, experiment.project.settings.gate
    groups, outcomes, standings = group_cases(experiment.dataset.cases), {}, []
    for name, calls in grouped(evaluation.calls, lambda call: call.variant.id).items():
        rows = ((c.case.id, c.score.reasons, c.score.forbidden) for c in calls if c.score)
        outcomes[name] = outcomes_of(rows)
        standing = measure(calls, outcomes[name], groups, experiment)
        standings.append(standing.model_copy(update={"shortfalls": [*shortfalls(standing, gate)]}))
    ranking = rank(standings)
    winner, *others = [standing for standing in ranking if standing.role == "variant"]
    summary = summary.model_copy(update={"winner": winner.id})
    found = {
        "tied_on_quality": [other.id for other in others if quality(other) == quality(winner)],
        "variants": ranking,
        "comparisons": compare_ranking(ranking, outcomes, lineup.champion, summary.gated),
        "edits": compare(list(lineup.parents.items()), outcomes),
    }
    return summary.model_copy(update=found), outcomes


def _with_record(
    experiment: Experiment, summary: Summary, outcomes: dict[str, Outcomes]
) -> Summary:
    project, dataset = experiment.project, experiment.dataset
    champion = read_champions(project.files, project.config).champion
    if champion is None:
        return summary
    judged = judged_cases(champion, experiment.contract, dataset)
    found: dict[str, object] = {}
    if judged.dropped:
        found["remarks"] = [*summary.remarks, dropped_sentence(judged.dropped)]
    if summary.is_on_model:
        found["since_promotion"] = since_promotion(champion, summary, outcomes, dataset, judged)
    return summary.model_copy(update=found)


def _gated(experiment: Experiment, summary: Summary, outcomes: dict[str, Outcomes]) -> Summary:
    ranking, floor = summary.variants, summary.gate.floor
    winner = next(standing for standing in ranking if standing.id == summary.winner)
    critical = {case.id for case in experiment.dataset.cases if case.critical}
    reasons = [*winner.shortfalls, *harmful_edits(summary.edits, ranking, critical, floor)]
    reasons += losses(summary)
    drift = []
    if summary.trigger == "nightly":
        drift = drift_tonight(experiment.project, summary, outcomes, experiment.dataset.hashes)
        champions = [s for s in ranking if s.id == summary.champion and s is not winner]
        reasons += [*(reason for s in champions for reason in s.shortfalls), *real_drops(drift)]
    status, gate = "failed" if reasons else "passed", GateVerdict(floor=floor, reasons=reasons)
    return summary.model_copy(update={"status": status, "gate": gate, "drift": drift})
