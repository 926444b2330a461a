"""Scoring a stored run's answers again, where an earlier release's rules scored them."""

from contextlib import suppress

from promptab.decision.outcomes import Outcomes, outcomes_of
from promptab.errors import InputError, StorageError
from promptab.inputs.contract.contract import Contract
from promptab.inputs.project import Project
from promptab.records.answer import Answer
from promptab.records.case import Dataset
from promptab.scoring.version import SCORING_VERSION, Rescorer
from promptab.store.champion import Promotion
from promptab.store.runs import Run, find_run


def rescored_outcomes(run: Run, variant_id: str, contract: Contract, dataset: Dataset) -> Outcomes:
    """Return a variant's outcomes on the cases that are unchanged and need no new verdict."""
    hashes, scorer, prompt = dataset.hashes, Rescorer(contract), run.summary.prompt(variant_id)
    unchanged = hashes.items() & run.case_hashes().items()
    cases = {case.id: case for case in dataset.cases if (case.id, hashes[case.id]) in unchanged}
    rows, unknown = [], set()
    for row in run.rows("results"):
        if row["variant_id"] == variant_id and (case := cases.get(row["case_id"])):
            answer = Answer(row["response"], row["ending"], tool_calls=row.get("tool_calls") or "")
            reasons = scorer.reasons(answer, case, prompt, row["reasons"], row["structured"])
            if reasons is None:
                unknown.add(case.id)
            rows.append((case.id, reasons or (), ()))
    outcomes = outcomes_of(row for row in rows if row[0] not in unknown)
    if unknown and not outcomes:
        raise InputError("Its answers would need new verdicts from the judge.")
    return outcomes


def rescored_champion(
    project: Project, champion: Promotion, contract: Contract, dataset: Dataset
) -> Promotion:
    """Return the champion with its outcomes under today's rules, or as it is without its run."""
    if champion.scoring_version == SCORING_VERSION or champion.contract_hash != contract.hash:
        return champion
    with suppress(InputError, StorageError):
        run = find_run(project, champion.run_id)
        found = rescored_outcomes(run, champion.prompt.id, contract, dataset)
        shares = {c: found[c].share if c in found else was for c, was in champion.outcomes.items()}
        return champion.model_copy(update={"outcomes": shares, "scoring_version": SCORING_VERSION})
    return champion
