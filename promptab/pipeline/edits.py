"""What each edit did: a variant against the stored answers of its last run, at no model call."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from promptab.decision.comparisons import compare
from promptab.decision.copies import compare_copy, find_copies
from promptab.decision.groups import find_groups
from promptab.decision.outcomes import (
    Outcomes,
    beside,
    outcomes_of,
    pass_rate,
    scored_outcomes,
    with_examples,
)
from promptab.decision.summary import Comparison, Previous, Summary
from promptab.errors import InputError, PromptabError
from promptab.inputs.experiment import Experiment
from promptab.pipeline.evaluation import Evaluation
from promptab.pipeline.setups import model_changes, scoring_changes
from promptab.records.answer import Answer
from promptab.records.call import Result, grouped
from promptab.records.case import Dataset
from promptab.records.variant import Variant
from promptab.scoring.embedding import EMBEDDING
from promptab.scoring.judge import JUDGE
from promptab.scoring.scorer import Scorer
from promptab.store.champion import Evidence
from promptab.store.last_runs import LastRun, last_runs
from promptab.store.runs import Run
from promptab.text import counted, squash

Row = dict[str, Any]
# What a stored case's details hold besides what is asked.
_EXPECTED = ("required_citations", "should_refuse", "expected_tool_calls")


class _Edit(NamedTuple):
    previous: Previous
    rows: list[Row]
    before: Outcomes
    after: Outcomes


def with_edits(evaluation: Evaluation, summary: Summary) -> tuple[Summary, list[Row]]:
    """Return a manual run's summary with its edits, and the rows that they are compared with."""
    if summary.trigger != "manual" or not (summary.variants or summary.partial):
        return summary, []
    experiment, skipped = evaluation.experiment, list[str]()
    runs = last_runs(experiment.project, summary, experiment.dataset, skipped.append)
    edits, remarks = {}, [*summary.remarks]
    for name in (v.id for v in summary.variants or summary.prompts if v.id in runs):
        last = runs[name]
        if last.prompt.fingerprint == summary.prompt(name).fingerprint:
            remarks += _reminder(last)
            continue
        try:
            edits[name] = _edit(name, last, evaluation, summary, skipped)
        except PromptabError as error:
            remarks.append(
                f"{name} was edited, but cannot be compared with its last run, "
                f"{last.run.id}. {error}"
            )
    found = {
        "edits": _compared(edits, summary),
        "previous": {name: edit.previous for name, edit in edits.items()},
        "copies": _copies(evaluation, summary, runs),
        "remarks": remarks,
    }
    return summary.model_copy(update=found), [row for e in edits.values() for row in e.rows]


def _reminder(last: LastRun) -> list[str]:
    """A second run of a harmful edit has no edit to report, and must not look like a cure."""
    return [
        f"{edit.variant} is unchanged since an edit broke {counted(edit.broken, 'case')} and "
        f"fixed {edit.fixed:,}. `promptab report {last.run.id}` shows it."
        for edit in last.run.summary.edits
        if edit.variant == last.prompt.id and edit.difference < 0
    ]


def _copies(
    evaluation: Evaluation, summary: Summary, ran_before: Collection[str]
) -> list[Comparison]:
    if not (pairs := [*find_copies(summary, ran_before)]):
        return []
    results = grouped(evaluation.results, lambda result: result.variant.id)
    experiment = evaluation.experiment
    groups = find_groups(experiment.dataset.cases, experiment.lineup.variants)
    outcomes = {name: scored_outcomes(own, groups) for name, own in results.items()}
    return [compare_copy(pair, summary, outcomes) for pair in pairs]


def _compared(edits: dict[str, _Edit], summary: Summary) -> list[Comparison]:
    family = [(name, edit.previous.prompt.id) for name, edit in edits.items()]
    outcomes = {name: edit.after for name, edit in edits.items()}
    outcomes |= {edit.previous.prompt.id: edit.before for edit in edits.values()}
    # Cases that were picked by their outcome, or by a race's stop, gain or lose by chance alone.
    is_picked = summary.partial or summary.has_picked_cases
    untested = {name for name in edits if is_picked or summary.standing(name).partial}
    return compare(family, outcomes, untested, margin=summary.gate.margin)


def _edit(
    name: str, last: LastRun, evaluation: Evaluation, now: Summary, skipped: list[str]
) -> _Edit:
    """Pair the answers of both runs by case and repeat. Raises if there is no such pair."""
    experiment, run, was = evaluation.experiment, last.run, last.run.summary
    prompt, ends = (
        last.prompt.as_baseline(f"{name}@previous"),
        (
            Evidence.of(was, last.prompt.id),
            Evidence.of(now, name),
        ),
    )
    own = {(r.case.id, r.repeat): r for r in evaluation.results if r.variant.id == name}
    unchanged, relabelled = _comparable_cases(experiment.dataset, run)
    kept = unchanged | relabelled
    pairs = [
        (row, result)
        for row in run.rows("results")
        if row["variant_id"] == last.prompt.id and row["case_id"] in kept
        if (result := own.get((row["case_id"], row["repeat"])))
    ]
    if not pairs:
        raise InputError("That run has none of these cases as they are now.")
    remarks = [*_other_changes(*ends, was, now), *skipped]
    if others := len({case for case, _ in own} - kept):
        remarks.append(f"Left out: {counted(others, 'case')}, changed since that run or not in it.")
    changes = scoring_changes(*ends)
    changes += ["another release scored it"] * (was.scoring_version != now.scoring_version)
    outdated = kept if changes else relabelled
    if count := len(relabelled.intersection(case for case, _ in own)):
        changes.append(f"the labels or tags of {counted(count, 'case')} have changed")
    if changes:
        count, pairs = len(pairs), [*_rescored(pairs, outdated, prompt, experiment, now)]
        why = f"The scoring differs: {'; '.join(changes)}."
        if not pairs:
            raise InputError(f"{why} Scoring its answers again would take model calls.")
        remarks.append(f"{why} The earlier answers were scored again.")
        if lost := (count - len(pairs)) // min(was.repeats, now.repeats):
            remarks.append(f"Left out: {counted(lost, 'case')} whose scoring takes a model call.")
    before = outcomes_of((row["case_id"], row["reasons"], ()) for row, _ in pairs)
    groups = find_groups(experiment.dataset.cases, experiment.lineup.variants)
    after = scored_outcomes((result for _, result in pairs), groups)
    rates = pass_rate(before.values()), pass_rate(after.values())
    previous = Previous(
        run_id=run.id, prompt=prompt, setup=ends[0].setup, pass_rates=rates, remarks=remarks
    )
    rows = [row | {"run_id": run.id, "variant_id": prompt.id} for row, _ in pairs]
    examples = {} if now.partial else now.standing(name).examples
    # Only their outcomes are stored, so they cannot be scored again or paired by repeat.
    if (alike := examples.keys() & (unchanged - outdated)) and was.repeats == now.repeats:
        then = with_examples(run.outcomes()[last.prompt.id])
        before = beside(before, {case: then[case] for case in alike if case in then})
        after = beside(after, examples)
    return _Edit(previous, rows, before, after)


def _comparable_cases(dataset: Dataset, run: Run) -> tuple[set[str], set[str]]:
    """The cases that are as in that run, and those that differ only in what is not sent."""
    from promptab.store.tables import case_rows

    hashes = run.case_hashes()
    unchanged = {case for case, _ in dataset.hashes.items() & hashes.items()}
    if not (changed := (dataset.hashes.keys() & hashes.keys()) - unchanged):
        return unchanged, set()
    then, now = (
        {row["case_id"]: _asked(row) for row in rows if row["case_id"] in changed}
        for rows in (run.rows("cases", "case_id", "message", "details"), case_rows(dataset))
    )
    return unchanged, {case for case in changed if then[case] == now[case]}


def _asked(row: Row) -> str:
    """As JSON, in which 1 and true differ, as they do in a template."""
    details = json.loads(row["details"])
    return json.dumps([row["message"], {k: v for k, v in details.items() if k not in _EXPECTED}])


def _other_changes(before: Evidence, after: Evidence, was: Summary, now: Summary) -> Iterator[str]:
    """Name what else may have moved the answers, or limits the comparison."""
    if before.prompt.id != after.prompt.id:
        yield f"It is taken to be {before.prompt.id}, which it resembles, under a new name."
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


def _rescored(
    pairs: list[tuple[Row, Result]],
    outdated: set[str],
    prompt: Variant,
    experiment: Experiment,
    now: Summary,
) -> Iterator[tuple[Row, Result]]:
    """Score the answers to the `outdated` cases again, less those that could need a model."""
    from promptab.store.tables import result_row

    contract = experiment.contract
    scorer = Scorer(contract)
    for row, result in pairs:
        case = result.case
        if case.id not in outdated:
            yield row, result
        # By the case and not by its answer, or only the unreadable answers would be kept.
        elif not any(scorer.most_questions(case, section) for section in (JUDGE, EMBEDDING)):
            answer = _stored_answer(row)
            tools = case.tools or prompt.tools or contract.tools
            score = scorer.score(scorer.read(answer, case, tools, prompt.extract), {})
            again = replace(result, answer=answer, is_cached=row["cached"], score=score)
            yield result_row(again, now), result


def _stored_answer(row: Row) -> Answer:
    known = {key: row[key] for key in Answer._fields if row.get(key) is not None}
    return Answer(row["response"], **known)
