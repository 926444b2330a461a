"""Making a variant the champion.

Evidence counts only if champion and challenger both ran as they would ship, on the cases that
the record names. Where the champion did not, its recorded outcomes stand in for it.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from promptab.decision.gate import shortfalls
from promptab.decision.outcomes import Outcomes
from promptab.decision.summary import (
    HOW_TO_EXPECT,
    Fate,
    Standing,
)
from promptab.errors import InputError, Refused
from promptab.inputs.contract.contract import load_contract
from promptab.inputs.project import Project
from promptab.inputs.prompts.files import read_prompt
from promptab.inputs.prompts.rendering import awaits_answer
from promptab.pipeline.judged_cases import case_hashes, dropped_sentence, judged_cases
from promptab.pipeline.loading import working_cases
from promptab.pipeline.recorded import since_promotion
from promptab.promotion.ground import (
    Ground,
    find_ground,
    given_up,
    leaks_of,
    why_no_basis,
    why_too_much,
)
from promptab.promotion.recheck import recheck
from promptab.promotion.record import author, locked_record, now, prompt_path
from promptab.promotion.verify import changes_since
from promptab.records.variant import Variant
from promptab.store.champion import Evidence, Promotion, write_champions
from promptab.store.rescoring import rescored_champion
from promptab.store.runs import Run
from promptab.store.tried import read_index, versions_tried
from promptab.text import listing, suggestion

_CASE_LISTS = {"fixed_cases", "broken_by_check"}
_OF_A_YES = {"id", "margin", "level", "figures"}


class Overrides(NamedTuple):
    force: bool = False
    allow_forbidden: bool = False
    reason: str | None = None

    @property
    def has_reason(self) -> bool:
        return bool((self.reason or "").strip())


def promote(project: Project, run: Run, variant_id: str | None, overrides: Overrides) -> Promotion:
    if (overrides.force or overrides.allow_forbidden) and not overrides.has_reason:
        raise InputError("An override is recorded with its reason. Add --reason TEXT.")
    with locked_record(project) as record:
        standing, champion = _eligible(project, run, variant_id), record.champion
        evidence = _current_evidence(project, run, standing.id)
        judge_check = _judge_check(project, run)
        if champion and (champion.run_id, champion.prompt) == (run.id, evidence.prompt):
            return champion
        promotion = _justified(project, run, evidence, champion, overrides)
        if judge_check:
            promotion = promotion.model_copy(update={"judge_check": judge_check})
        recheck(project, run, standing.id)
        write_champions(record.extended(promotion), project.config)
    return promotion


def _eligible(project: Project, run: Run, variant_id: str | None) -> Standing:
    summary = run.summary
    if summary.status == "unscored":
        raise Refused(f"{run.id} expected nothing, so it is no evidence. {HOW_TO_EXPECT}")
    if summary.mode == "mock":
        raise Refused(f"{run.id} ran on the mock, which is no evidence. Run on a real model.")
    if not summary.is_on_model:
        raise Refused(
            f"{run.id} ran on a function that `verify` cannot check. Name it in the settings, as "
            "Llm.Function."
        )
    if summary.trial:
        raise Refused(f"{run.id} is a trial, which is no evidence. Run every case and variant.")
    if summary.partial:
        raise Refused(f"{run.id} was stopped early, as sure to fail. Fix the prompt and run again.")
    if summary.winner is None:
        raise Refused(f"{run.id} is incomplete. Run again; only what is missing is sent.")
    ids = [standing.id for standing in summary.variants if standing.role == "variant"]
    name = variant_id or summary.winner
    if name not in ids:
        raise InputError(f"{run.id} has no variant {name}. {suggestion(name, ids)}")
    standing = summary.standing(name)
    if standing.partial:
        raise Refused(f"{name} was dropped from the race. Run without --race to measure it whole.")
    # A floor counts whether it was set for the run or has been set since.
    if missed := dict.fromkeys(
        [*standing.shortfalls, *shortfalls(standing, project.settings.gate)]
    ):
        raise Refused(
            f"Not promoted. {'. '.join(missed)}. Fix the prompt or the floor, and run again."
        )
    return standing


def _current_evidence(project: Project, run: Run, variant_id: str) -> Evidence:
    """Return what the variant was evaluated on, or refuse if any of it has changed since."""
    evidence = Evidence.of(run.summary, variant_id)
    if changes := list(changes_since(project, evidence)):
        raise Refused(f"Since {run.id}, {'; '.join(changes)}. Run again, and promote that run.")
    return evidence.model_copy(update={"prompt": _as_recorded(project, evidence.prompt)})


def _judge_check(project: Project, run: Run) -> dict[str, Any] | None:
    """Return what is now known of the run's judge, or refuse if it is no evidence."""
    if not run.summary.judge:
        return None
    from promptab.pipeline.calibration import current_check

    check = current_check(project, run)
    if check and check.objection:
        raise Refused(check.objection)
    return check.model_dump(mode="json") if check else {"status": "unchecked"}


def _as_recorded(project: Project, evaluated: Variant) -> Variant:
    """Return the prompt with its notes as they are now, and a path that holds in any clone."""
    path = prompt_path(project, evaluated)
    read = Variant.of(read_prompt(project, path), evaluated.prompt_id, evaluated.model)
    prompt = read if read.fingerprint == evaluated.fingerprint else evaluated
    file = Path(os.path.relpath(path, project.prompt_directory)).as_posix()
    return prompt.model_copy(update={"file": file})


def _justified(
    project: Project, run: Run, evidence: Evidence, champion: Promotion | None, overrides: Overrides
) -> Promotion:
    """Build the record's entry, or refuse for a rule that is neither met nor overridden."""
    name, outcomes = evidence.prompt.id, run.outcomes()
    contract = load_contract(project)
    dataset = working_cases(project, contract)
    ground, objections = Ground("first", None, {}), []
    dropped: dict[str, Fate] = {}
    lost, margin = 0.0, project.settings.gate.margin
    if champion:
        champion = rescored_champion(project, champion, contract, dataset)
        judged = judged_cases(champion, contract, dataset)
        since = since_promotion(champion, run.summary, outcomes, judged)
        ground = find_ground(project, contract, run, evidence, outcomes, champion, since)
        dropped, lost = judged.dropped, given_up(champion, ground)
        if ground.basis == "no_worse" and margin and lost >= margin:
            if not overrides.force:
                objections.append(why_too_much(name, champion, lost, margin))
            ground, lost = ground._replace(basis="forced"), 0
        elif ground.basis == "forced" and not overrides.force:
            objections.append(why_no_basis(run.summary, name, ground, since, margin))
    held = ground.yes.figures if ground.yes else None
    if held and held.broken_critical_cases:
        objections.append(
            f"{name} breaks a critical case of the holdout: "
            f"{listing(held.broken_critical_cases)}. Fix the prompt."
        )
    if dropped and not overrides.has_reason:
        objections.append(f"{dropped_sentence(dropped)} Undo that, or say why with --reason TEXT.")
    said = leaks_of(outcomes[name])
    new = [case for case in said if not set(said[case]) <= set(ground.known_leaks.get(case, ()))]
    new += held.new_forbidden_cases if held else []
    if new and not overrides.allow_forbidden:
        objections.append(
            f"{name} {'newly says' if champion else 'says'} a forbidden keyword: {listing(new)}. "
            "Fix the prompt, or override this with --allow-forbidden --reason TEXT."
        )
    if objections:
        raise Refused("\n".join(objections))
    comparison, standing = ground.comparison, run.summary.standing(name)
    versions = versions_tried(project, dataset, read_index(project, dataset))
    return Promotion(
        **dict(evidence),
        by=author(project),
        at=now(),
        basis=ground.basis,
        reason=overrides.reason,
        allowed_forbidden=bool(new),
        comparison=comparison and comparison.model_dump(mode="json", exclude=_CASE_LISTS),
        prompt_hash=evidence.prompt.hash,
        pass_rate=standing.pass_rate,
        forbidden_found=said,
        needs_message=all(map(awaits_answer, dataset.cases)),
        message_column=project.settings.experiment.message_column,
        excluded_cases=run.summary.excluded_cases,
        dropped_cases=dropped,
        outcomes=_shares(outcomes[name]),
        example_outcomes=_shares(standing.examples),
        case_hashes=case_hashes(evidence.prompt, contract, dataset),
        given_up=lost,
        versions_tried=len(versions),
        versions=" ".join(sorted(versions)),
        confirmation=ground.yes and ground.yes.model_dump(mode="json", include=_OF_A_YES),
    )


def _shares(outcomes: Outcomes) -> dict[str, int | float]:
    return {case: o.share if o.share % 1 else int(o.share) for case, o in sorted(outcomes.items())}
