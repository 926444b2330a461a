"""What each edit did: a variant against the stored answers of its last run, at no model call."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from promptab.decision.comparisons import compare
from promptab.decision.copies import compare_copy, find_copies
from promptab.decision.groups import find_groups
from promptab.decision.outcomes import Outcomes, outcomes_of, pass_rate
from promptab.decision.summary import Comparison, Previous, Summary
from promptab.errors import InputError, PromptabError
from promptab.inputs.experiment import Experiment
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.setups import model_changes, scoring_changes
from promptab.records.answer import Answer
from promptab.records.call import Result, grouped
from promptab.records.variant import Variant
from promptab.scoring.embedding import EMBEDDING
from promptab.scoring.judge import JUDGE
from promptab.scoring.scorer import Scorer
from promptab.store.champion import Evidence
from promptab.store.last_runs import last_runs
from promptab.store.runs import Run
from promptab.text import counted, squash

Row = dict[str, Any]


class _Edit(NamedTuple):
    previous: Previous
    rows: list[Row]
    before: Outcomes
    after: Outcomes


def with_edits(evaluation: Evaluation, summary: Summary) -> tuple[Summary, list[Row]]:
    """Return a manual run's summary with its edits, and the rows that they are compared with."""
    if summary.trigger != "manual" or not summary.variants:
        return summary, []
    experiment, skipped = evaluation.experiment, list[str]()
    runs = last_runs(experiment.project, summary, experiment.dataset, skipped.append)
    edits, remarks = {}, [*summary.remarks]
    for name in (standing.id for standing in summary.variants if standing.id in runs):
        if runs[name].summary.prompt(name).fingerprint != summary.prompt(name).fingerprint:
            try:
                edits[name] = _edit(name, runs[name], evaluation, summary, skipped)
            except PromptabError as error:
                remarks.append(
                    f"{name} was edited, but cannot be compared with its last run, "
                    f"{runs[name].id}. {error}"
                )
    found = {
        "edits": _compared(edits, summary),
        "previous": {name: edit.previous for name, edit in edits.items()},
        "copies": _copies(evaluation, summary, runs),
        "remarks": remarks,
    }
    return summary.model_copy(update=found), [row for e in edits.values() for row in e.rows]


def _copies(
    evaluation: Evaluation, summary: Summary, ran_before: Collection[str]
) -> list[Comparison]:
    if not (pairs := [*find_copies(summary, ran_before)]):
        return []
    results = grouped(evaluation.results, lambda result: result.variant.id)
    outcomes = {name: _outcomes(own, evaluation.experiment) for name, own in results.items()}
    return [compare_copy(pair, summary, outcomes) for pair in pairs]


def _outcomes(results: Iterable[Result], experiment: Experiment) -> Outcomes:
    groups = find_groups(experiment.dataset.cases, experiment.lineup.variants)
    return outcomes_of(((r.case.id, r.score.reasons, ()) for r in results if r.score), groups)


def _compared(edits: dict[str, _Edit], summary: Summary) -> list[Comparison]:
    family = [(name, edit.previous.prompt.id) for name, edit in edits.items()]
    outcomes = {name: edit.after for name, edit in edits.items()}
    outcomes |= {edit.previous.prompt.id: edit.before for edit in edits.values()}
    # Cases that were picked by their outcome gain or lose by chance alone.
    is_picked = summary.selection and summary.selection.is_picked
    untested = {name for name in edits if is_picked or summary.standing(name).partial}
    return compare(family, outcomes, untested, margin=summary.gate.margin)


def _edit(name: str, run: Run, evaluation: Evaluation, now: Summary, skipped: list[str]) -> _Edit:
    """Pair the answers of both runs by case and repeat. Raises if there is no such pair."""
    experiment, was = evaluation.experiment, run.summary
    prompt = was.prompt(name).as_baseline(f"{name}@previous")
    unchanged = {case for case, _ in experiment.dataset.hashes.items() & run.case_hashes().items()}
    own = [result for result in evaluation.results if result.variant.id == name]
    results = {(r.case.id, r.repeat): r for r in own if r.case.id in unchanged}
    pairs = [
        (row, result)
        for row in run.rows("results")
        if row["variant_id"] == name and (result := results.get((row["case_id"], row["repeat"])))
    ]
    if not pairs:
        raise InputError("That run has none of these cases as they are now.")
    remarks = [*_other_changes(name, was, now), *skipped]
    if others := len({result.case.id for result in own} - unchanged):
        remarks.append(f"Left out: {counted(others, 'case')}, changed since that run or not in it.")
    if changes := _scoring_changes(name, was, now):
        count, pairs = len(pairs), [*_rescored(pairs, prompt, experiment, now)]
        why = f"The scoring differs: {'; '.join(changes)}."
        if not pairs:
            raise InputError(f"{why} Scoring its answers again would take model calls.")
        remarks.append(f"{why} The earlier answers were scored again.")
        if lost := (count - len(pairs)) // min(was.repeats, now.repeats):
            remarks.append(f"Left out: {counted(lost, 'case')} whose scoring takes a model call.")
    before = outcomes_of((row["case_id"], row["reasons"], ()) for row, _ in pairs)
    after = _outcomes((result for _, result in pairs), experiment)
    rates = pass_rate(before.values()), pass_rate(after.values())
    previous = Previous(
        run_id=run.id, prompt=prompt, setup=was.setups[name], pass_rates=rates, remarks=remarks
    )
    rows = [row | {"run_id": run.id, "variant_id": prompt.id} for row, _ in pairs]
    return _Edit(previous, rows, before, after)


def _other_changes(name: str, was: Summary, now: Summary) -> Iterator[str]:
    """Name what else may have moved the answers, or limits the comparison."""
    before, after = Evidence.of(was, name), Evidence.of(now, name)
    old, new = before.prompt.overrides, after.prompt.overrides
    edited = {squash(key) for key in old | new if old.get(key, ...) != new.get(key, ...)}
    changes = model_changes(_without(before, edited), _without(after, edited))
    if before.setup.schema_hash != after.setup.schema_hash and not changes:
        changes.append("the schema that is sent has changed")
    if changes and now.mode == "live":
        yield f"The edit may not be the cause, since {'; '.join(changes)}."
    if was.repeats != now.repeats:
        yield (
            f"Each case was asked {counted(was.repeats, 'time')} then and {now.repeats} now, so "
            f"the comparison takes {counted(min(was.repeats, now.repeats), 'answer')} of each."
        )
    if was.trial and not now.trial:
        yield "The earlier text ran only in a trial."


def _without(evidence: Evidence, names: set[str]) -> Evidence:
    settings = {k: v for k, v in evidence.setup.settings.items() if squash(k) not in names}
    setup = evidence.setup.model_copy(update={"settings": settings})
    return evidence.model_copy(update={"setup": setup})


def _scoring_changes(name: str, was: Summary, now: Summary) -> list[str]:
    changes = scoring_changes(Evidence.of(was, name), Evidence.of(now, name))
    return changes + ["another release scored it"] * (was.scoring_version != now.scoring_version)


def _rescored(
    pairs: list[tuple[Row, Result]], prompt: Variant, experiment: Experiment, now: Summary
) -> Iterator[tuple[Row, Result]]:
    """Score the stored answers by today's contract, less the cases that could need a model."""
    from promptab.store.tables import result_row

    contract = experiment.contract
    scorer = Scorer(contract)
    for row, result in pairs:
        case = result.case
        # By the case and not by its answer, or only the unreadable answers would be kept.
        if not any(scorer.most_questions(case, section) for section in (JUDGE, EMBEDDING)):
            answer = _stored_answer(row)
            tools = case.tools or prompt.tools or contract.tools
            score = scorer.score(scorer.read(answer, case, tools, prompt.extract), {})
            again = replace(result, answer=answer, is_cached=row["cached"], score=score)
            yield result_row(again, now), result


def _stored_answer(row: Row) -> Answer:
    known = {key: row[key] for key in Answer._fields if row.get(key) is not None}
    return Answer(row["response"], **known)
