"""Making a variant the champion.

Evidence counts only if champion and challenger both ran as they would ship, on the cases that
the record names. Where the champion did not, its recorded outcomes stand in for it.
"""

import os
from pathlib import Path
from typing import NamedTuple

from promptab.decision.basis import Basis, challenger_basis
from promptab.decision.comparisons import compare_in_hindsight
from promptab.decision.gate import shortfalls
from promptab.decision.outcomes import Outcomes
from promptab.decision.summary import HOW_TO_EXPECT, Comparison, Fate, SincePromotion, Standing
from promptab.errors import InputError, Refused
from promptab.inputs.cases.dataset import load_dataset
from promptab.inputs.contract.contract import load_contract
from promptab.inputs.project import Project
from promptab.inputs.prompts.files import read_prompt
from promptab.inputs.prompts.rendering import awaits_answer
from promptab.pipeline.judged_cases import case_hashes, dropped_sentence, judged_cases
from promptab.pipeline.recorded import is_as_promoted, since_promotion
from promptab.promotion.recheck import recheck
from promptab.promotion.record import author, locked_record, now, prompt_path
from promptab.promotion.verify import changes_since
from promptab.records.variant import Variant
from promptab.store.champion import Evidence, Promotion, write_champions
from promptab.store.rescoring import rescored_champion
from promptab.store.runs import Run
from promptab.text import counted, listing, suggestion

_CASE_LISTS = {"fixed_cases", "broken_by_check"}
_FORCE = "or override this with --force --reason TEXT."

Leaks = dict[str, list[str]]


class Overrides(NamedTuple):
    force: bool = False
    allow_forbidden: bool = False
    reason: str | None = None

    @property
    def has_reason(self) -> bool:
        return bool((self.reason or "").strip())


class _Ground(NamedTuple):
    basis: Basis
    comparison: Comparison | None
    # The forbidden keywords that the champion says too.
    known_leaks: Leaks


def promote(project: Project, run: Run, variant_id: str | None, overrides: Overrides) -> Promotion:
    if (overrides.force or overrides.allow_forbidden) and not overrides.has_reason:
        raise InputError("An override is recorded with its reason. Add --reason TEXT.")
    with locked_record(project) as record:
        standing, champion = _eligible(project, run, variant_id), record.champion
        evidence = _current_evidence(project, run, standing.id)
        if champion and (champion.run_id, champion.prompt) == (run.id, evidence.prompt):
            return champion
        promotion = _justified(project, run, evidence, champion, overrides)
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
    if summary.judge_check and summary.judge_check.objection:
        raise Refused(summary.judge_check.objection)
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
    dataset = load_dataset(project, contract)
    ground, objections = _Ground("first", None, {}), []
    dropped: dict[str, Fate] = {}
    if champion:
        champion = rescored_champion(project, champion, contract, dataset)
        judged = judged_cases(champion, contract, dataset)
        since = since_promotion(champion, run.summary, outcomes, judged)
        ground, dropped = _ground(run, evidence, outcomes, champion, since), judged.dropped
        if ground.basis == "forced" and not overrides.force:
            objections.append(_not_shown_better(name, ground.comparison, since))
    if dropped and not overrides.has_reason:
        objections.append(f"{dropped_sentence(dropped)} Undo that, or say why with --reason TEXT.")
    said = _leaks(outcomes[name])
    new = [case for case in said if not set(said[case]) <= set(ground.known_leaks.get(case, ()))]
    if new and not overrides.allow_forbidden:
        objections.append(
            f"{name} {'newly says' if champion else 'says'} a forbidden keyword: {listing(new)}. "
            "Fix the prompt, or override this with --allow-forbidden --reason TEXT."
        )
    if objections:
        raise Refused("\n".join(objections))
    comparison = ground.comparison
    return Promotion(
        **dict(evidence),
        by=author(project),
        at=now(),
        basis=ground.basis,
        reason=overrides.reason,
        allowed_forbidden=bool(new),
        comparison=comparison and comparison.model_dump(mode="json", exclude=_CASE_LISTS),
        prompt_hash=evidence.prompt.hash,
        pass_rate=run.summary.standing(name).pass_rate,
        forbidden_found=said,
        needs_message=all(map(awaits_answer, dataset.cases)),
        message_column=project.settings.experiment.message_column,
        excluded_cases=run.summary.excluded_cases,
        dropped_cases=dropped,
        outcomes={
            case: outcome.share if outcome.share % 1 else int(outcome.share)
            for case, outcome in sorted(outcomes[name].items())
        },
        case_hashes=case_hashes(evidence.prompt, contract, dataset),
    )


def _ground(
    run: Run,
    evidence: Evidence,
    outcomes: dict[str, Outcomes],
    champion: Promotion,
    since: SincePromotion | None,
) -> _Ground:
    name, known = evidence.prompt.id, champion.forbidden_found
    if since is None:
        return _Ground("forced", None, known)
    if not since.compares_with_record and is_as_promoted(champion, evidence):
        return _Ground("renewed", None, known)
    in_run = None
    if (rival := since.ran_as) and rival != name:
        if rival == run.summary.champion:
            in_run = next(c for c in run.comparisons if c.variant == name)
        else:
            in_run = compare_in_hindsight((name, rival), run.ranking, outcomes)
        if not since.compares_with_record:
            known = _leaks(outcomes[rival])
    return _Ground(*challenger_basis(name, in_run, since), known)


def _not_shown_better(name: str, found: Comparison | None, since: SincePromotion | None) -> str:
    if since is None:
        return f"That run does not measure the present champion. Run again, {_FORCE}"
    why = f"{since.explanation} " if since.compares_with_record else ""
    if since.compares_with_record and since.scoring_changes:
        return f"{why}Make one change at a time, {_FORCE}"
    if since.compares_with_record and since.has_other_rules:
        return f"{why}Renew the champion in the clone that holds its run, {_FORCE}"
    if found is None:
        return f"{why}No case is left to compare. Make one change at a time, {_FORCE}"
    is_recorded = found in since.comparisons
    rival = "the champion's recorded outcomes" if is_recorded else "the champion"
    remedy = "Undo that change, fix those cases" if since.model_changes else "Fix those, add cases"
    return (
        f"{why}{name} is not shown better than {rival} ({found.verdict}: {found.fixed:,} fixed), "
        f"and it breaks {counted(found.broken, 'case')}: {listing(found.broken_cases)}. "
        f"{remedy}, {_FORCE}"
    )


def _leaks(outcomes: Outcomes) -> Leaks:
    return {case: sorted(set(o.forbidden)) for case, o in sorted(outcomes.items()) if o.forbidden}
