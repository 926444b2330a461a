"""From an evaluation to its summary: ranking, comparisons and the gate. Pure."""

from collections.abc import Mapping, Sequence

from promptab.decision.comparisons import compare, compare_ranking, compare_with_winner
from promptab.decision.drift import Night
from promptab.decision.gate import harmful_edits, losses, real_drops, shortfalls
from promptab.decision.groups import Groups, count_groups, find_groups
from promptab.decision.outcomes import Outcomes, beside, scored_outcomes
from promptab.decision.standings import measure, quality, rank, slice_cases
from promptab.decision.summary import CaseAnswers, GateVerdict, Standing, Summary
from promptab.inputs.experiment import Experiment
from promptab.inputs.remarks import remarks_on
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.examples import example_remarks
from promptab.pipeline.judged_cases import dropped_sentence, judged_cases
from promptab.pipeline.nights import drift_tonight
from promptab.pipeline.recorded import since_promotion
from promptab.records.answer import Answer
from promptab.records.call import Result, grouped
from promptab.records.case import Case
from promptab.store.champion import Promotion
from promptab.text import excerpt, storable

MOST_CASES_SHOWN, LONGEST_MESSAGE, LONGEST_ANSWER = 50, 120, 500


def summarize(
    evaluation: Evaluation, champion: Promotion | None = None, nights: Mapping[str, Night] = {}
) -> Summary:
    """An incomplete run gets no figures: those of the calls that were answered would mislead."""
    summary, experiment = _described(evaluation), evaluation.experiment
    if evaluation.failure:
        return summary
    if experiment.dataset.expects_nothing:
        return summary.model_copy(update={"status": "unscored", "answers": _answers(evaluation)})
    if evaluation.lost_cause:
        return _stopped(evaluation, summary, evaluation.lost_cause)
    summary, outcomes = _ranked(evaluation, summary)
    # To the record, the cases that a trial leaves out would look as if they were removed.
    if champion and not summary.trial:
        summary = _with_record(experiment, summary, outcomes, champion)
    return _gated(experiment, summary, outcomes, nights)


def _described(evaluation: Evaluation) -> Summary:
    experiment, results = evaluation.experiment, evaluation.results + evaluation.example_results
    project, lineup, selection = experiment.project, experiment.lineup, experiment.selection
    answered = evaluation.calls.sent + evaluation.calls.cached
    return Summary(
        run_id=evaluation.run_id,
        status="incomplete",
        mode="mock" if project.is_mock else "live",
        provider=", ".join(evaluation.providers),
        model=", ".join(evaluation.models),
        endpoint=", ".join(dict.fromkeys(evaluation.endpoints.values())),
        endpoints={name or "Llm": address for name, address in evaluation.endpoints.items()},
        calls=evaluation.calls,
        judge_calls=evaluation.judge_calls,
        embedding_calls=evaluation.embedding_calls,
        unanswered=(len(results) or experiment.call_count) - answered,
        unanswered_cases=sorted({result.case.id for result in results if not result.score}),
        failure=evaluation.failure,
        gate=GateVerdict(
            floor=project.settings.gate.min_pass_rate, margin=project.settings.gate.margin
        ),
        trial=bool(selection),
        selection=selection,
        trigger=evaluation.trigger,
        commit=project.change and project.change.commit,
        started_at=evaluation.started_at,
        seconds=evaluation.seconds,
        cases=len(experiment.dataset.cases),
        repeats=experiment.repeats,
        fields=experiment.scored_fields,
        text_field=experiment.contract.text_field,
        rubrics=experiment.score_names,
        has_keywords=any(case.must_contain for case in experiment.dataset.cases),
        has_forbidden_keywords=any(case.forbidden for case in experiment.dataset.cases),
        dataset_hash=experiment.dataset.hash,
        contract_hash=experiment.contract.hash,
        check_modules=experiment.contract.check_modules,
        champion=lineup.champion,
        champion_file=lineup.champion_file,
        champion_absence=lineup.champion_absence,
        prompts=lineup.variants,
        setups=evaluation.setups,
        judge=evaluation.judge,
        judge_check=evaluation.judge_check,
        excluded_cases=experiment.dataset.excluded,
        skipped_files=lineup.skipped_files,
        remarks=[*lineup.remarks, *remarks_on(experiment), *evaluation.remarks],
    )


def _answers(evaluation: Evaluation) -> list[CaseAnswers]:
    """Return each variant's first answer to the first cases."""
    firsts = grouped((r for r in evaluation.results if not r.repeat), lambda r: r.case.id)
    return [
        CaseAnswers(
            case_id=case.id,
            message=excerpt(_asked(case), LONGEST_MESSAGE),
            answers={r.variant.id: _answered(r.answer) for r in firsts[case.id] if r.answer},
        )
        for case in evaluation.experiment.dataset.cases[:MOST_CASES_SHOWN]
    ]


def _asked(case: Case) -> str:
    if case.turns:
        return str(case.turns[-1]["content"] or "")
    return "; ".join(f"{name}: {value}" for name, value in {**case.other, **case.variables}.items())


def _answered(answer: Answer) -> str:
    return storable(excerpt(f"{answer.text} {answer.tool_calls or ''}", LONGEST_ANSWER))


def _stopped(evaluation: Evaluation, summary: Summary, reason: str) -> Summary:
    """A race stops when the results look bad, so rates and tests on them would mislead."""
    by_variant = grouped(evaluation.results, lambda call: call.variant.id)
    outcomes = {name: scored_outcomes(calls) for name, calls in by_variant.items()}
    champion = summary.champion
    pairs = [(name, champion) for name in outcomes if champion and name != champion]
    found = {
        "status": "failed",
        "partial": True,
        "gate": summary.gate.model_copy(update={"reasons": [reason]}),
        "comparisons": compare(pairs, outcomes, partial=outcomes),
    }
    return summary.model_copy(update=found)


def _ranked(evaluation: Evaluation, summary: Summary) -> tuple[Summary, dict[str, Outcomes]]:
    experiment = evaluation.experiment
    lineup, gate = experiment.lineup, experiment.project.settings.gate
    groups = find_groups(experiment.dataset.cases, lineup.variants)
    ranking, outcomes, on_common = _measured(evaluation, groups)
    qualities = {standing.id: quality(standing) for standing in on_common}
    winner, *others = [standing for standing in ranking if standing.role == "variant"]
    summary = summary.model_copy(update={"winner": winner.id})
    compared = ranking
    if summary.has_picked_cases:
        # Any prompt is "worse" on the cases that it failed. Partial ones are counted, not tested.
        compared = [standing.model_copy(update={"partial": True}) for standing in ranking]
    found = {
        "tied_on_quality": [
            other.id for other in others if qualities[other.id] == qualities[winner.id]
        ],
        "groups": count_groups(summary.cases, groups),
        "variants": ranking,
        "remarks": [*summary.remarks, *example_remarks(experiment, ranking, on_common)],
        "comparisons": compare_ranking(
            compared, outcomes, lineup.champion, summary.gated, gate.margin
        ),
        "against_winner": []
        if lineup.champion
        else compare_with_winner(compared, outcomes, gate.margin),
        "edits": compare(list(lineup.parents.items()), outcomes, margin=gate.margin),
    }
    return summary.model_copy(update=found), outcomes


def _measured(
    evaluation: Evaluation, groups: Groups
) -> tuple[list[Standing], dict[str, Outcomes], list[Standing]]:
    """Return the ranking, the outcomes by variant, and the standings that decided the ranking."""
    experiment, gate = evaluation.experiment, evaluation.experiment.project.settings.gate
    slices = slice_cases(experiment.dataset.cases)
    examples = grouped(evaluation.example_results, lambda call: call.variant.id)
    shown = {call.case.id for call in evaluation.example_results}

    def measured(calls: Sequence[Result]) -> Standing:
        return measure(calls, scored_outcomes(calls, groups), slices, experiment)

    standings, outcomes, ranked = {}, {}, []
    for name, calls in grouped(evaluation.results, lambda call: call.variant.id).items():
        own = scored_outcomes(examples.get(name, ()), groups)
        outcomes[name] = beside(scored_outcomes(calls, groups), own)
        standing = measure(calls, outcomes[name], slices, experiment)
        found: dict[str, object] = {"shortfalls": [*shortfalls(standing, gate)], "examples": own}
        if own:
            # Making an example of a case that fails must not get a prompt past the gate.
            whole = measured([*calls, *examples[name]])
            missed = [f"{said}, with its example cases" for said in shortfalls(whole, gate)]
            found["shortfalls"] = found["shortfalls"] or missed
            found["failed_critical_cases"] = whole.failed_critical_cases
        standings[name] = standing.model_copy(update=found)
        if shown and (common := [call for call in calls if call.case.id not in shown]):
            standing = measured(common).model_copy(update={"partial": standing.partial})
        ranked.append(standing)
    ranked = rank(ranked)
    return [standings[standing.id] for standing in ranked], outcomes, ranked


def _with_record(
    experiment: Experiment, summary: Summary, outcomes: dict[str, Outcomes], champion: Promotion
) -> Summary:
    dataset = experiment.dataset
    judged = judged_cases(champion, experiment.contract, dataset)
    found: dict[str, object] = {}
    if judged.dropped:
        found["remarks"] = [*summary.remarks, dropped_sentence(judged.dropped)]
    if summary.is_on_model:
        found["since_promotion"] = since_promotion(champion, summary, outcomes, judged)
    return summary.model_copy(update=found)


def _gated(
    experiment: Experiment,
    summary: Summary,
    outcomes: dict[str, Outcomes],
    nights: Mapping[str, Night],
) -> Summary:
    ranking, floor = summary.variants, summary.gate.floor
    winner = next(standing for standing in ranking if standing.id == summary.winner)
    critical = {case.id for case in experiment.dataset.cases if case.critical}
    reasons = [*winner.shortfalls, *harmful_edits(summary.edits, ranking, critical, floor)]
    reasons += losses(summary)
    drift = []
    if summary.trigger == "nightly" and not summary.trial:
        drift = drift_tonight(nights, summary, outcomes, experiment.dataset.hashes)
        champions = [s for s in ranking if s.id == summary.champion and s is not winner]
        reasons += [*(reason for s in champions for reason in s.shortfalls), *real_drops(drift)]
    status, gate = (
        "failed" if reasons else "passed",
        summary.gate.model_copy(update={"reasons": reasons}),
    )
    return summary.model_copy(update={"status": status, "gate": gate, "drift": drift})
