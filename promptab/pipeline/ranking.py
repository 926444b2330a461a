"""The stage that turns scored calls into the run's summary."""

import time
from typing import Any

from promptab.decision.comparisons import compare, compare_ranking
from promptab.decision.gate import harmful_edits, real_drops, shortfalls
from promptab.decision.outcomes import outcomes_of
from promptab.decision.standings import group_cases, measure, quality, rank
from promptab.decision.summary import Calls, GateVerdict, Setup, Summary
from promptab.model.function import Application
from promptab.model.session import Session
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.nights import drift_tonight
from promptab.pipeline.setups import model_settings
from promptab.scoring.call import grouped
from promptab.store.runs import new_run_id


def summarize(evaluation: Evaluation) -> Summary:
    """An incomplete run gets no figures: those of the calls that were answered would mislead."""
    summary = _describe(evaluation)
    return (
        summary if evaluation.failure else summary.model_copy(update=_decide(evaluation, summary))
    )


def _describe(evaluation: Evaluation) -> Summary:
    experiment, session = evaluation.experiment, evaluation.model
    project, lineup = experiment.project, experiment.lineup
    answered = sum(call.answer is not None for call in evaluation.calls)
    provider = "mock" if project.is_mock else session.llm.provider
    setups = {
        variant.id: Setup(
            model=session.answering.get(target.model.name, target.model.name),
            identity=target.model.identity,
            settings=model_settings(project, variant),
            is_exact=bool(target.model.identity),
        )
        for variant in lineup.variants
        if (target := evaluation.targets.get(variant.id))
    }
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
        champion=lineup.champion,
        prompts=lineup.variants,
        setups=setups,
        excluded_cases=experiment.dataset.excluded,
        skipped_files=lineup.skipped_files,
        remarks=lineup.remarks,
    )


def _calls(session: Session, answered: int) -> Calls:
    return Calls(sent=len(session.sent), cached=answered - len(session.sent))


def _decide(evaluation: Evaluation, summary: Summary) -> dict[str, Any]:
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

    edits = compare(list(lineup.parents.items()), outcomes)
    critical = {case.id for case in experiment.dataset.cases if case.critical}
    reasons = [*winner.shortfalls, *harmful_edits(edits, ranking, critical, gate.min_pass_rate)]
    drift = []
    if summary.trigger == "nightly":
        drift = drift_tonight(experiment.project, summary, outcomes, experiment.dataset.hashes)
        champions = [s for s in ranking if s.id == lineup.champion and s is not winner]
        reasons += [*(reason for s in champions for reason in s.shortfalls), *real_drops(drift)]
    return {
        "status": "failed" if reasons else "passed",
        "winner": winner.id,
        "tied_on_quality": [other.id for other in others if quality(other) == quality(winner)],
        "gate": GateVerdict(floor=gate.min_pass_rate, reasons=reasons),
        "variants": ranking,
        "comparisons": compare_ranking(ranking, outcomes, lineup.champion),
        "edits": edits,
        "drift": drift,
    }
