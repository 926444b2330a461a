"""Choosing the challenger and the rival that the holdout is asked about."""

from promptab.decision.summary import Setup, Summary
from promptab.errors import InputError
from promptab.inputs.experiment import Experiment
from promptab.inputs.project import Project
from promptab.pipeline.calibration import current_check
from promptab.pipeline.setups import (
    as_promoted,
    asks_for_same_model,
    other_weights,
    runs_as_recorded,
)
from promptab.promotion.record import sound_record
from promptab.records.variant import Variant
from promptab.store.runs import stored_runs
from promptab.text import listing, suggestion


def last_full_run(project: Project) -> Summary | None:
    """Return the last on a model. Raises if it showed that the judge is no evidence."""
    full = (run for run in stored_runs(project) if run.winner and not run.summary.trial)
    run = next((run for run in full if run.summary.is_on_model), None)
    if run and (check := current_check(project, run)) and check.objection:
        raise InputError(check.objection)
    return run.summary if run else None


def find_rival(experiment: Experiment, against: str | None) -> Variant:
    """Return the champion or, with none, the variant that is named."""
    project, name = experiment.project, experiment.lineup.champion
    champion = sound_record(project.files, project.config).champion
    if champion is None:
        if against is None:
            raise InputError(
                "There is no champion to compare with. Make one with `promptab promote`, or name "
                "the rival with --against VARIANT."
            )
        return variant_named(experiment, against)
    if against not in (None, name):
        raise InputError(f"The rival is the champion, {champion.prompt.id}. Leave out --against.")
    rival = as_promoted(project, experiment.contract, champion)
    if not (name and rival):
        raise InputError(
            f"The champion {champion.prompt.id} cannot run as it was promoted, and has no recorded "
            "outcome on held-out cases. Undo the change of its provider, function, tools or cases. "
            "To confirm another provider or function, list both under Models."
        )
    present = variant_named(experiment, name)
    return present if runs_as_recorded(project, present, champion) else rival


def require_promoted_weights(project: Project, seen: Setup | None) -> None:
    """A yes against other weights would spend the holdout, and be no basis for a promotion."""
    champion = sound_record(project.files, project.config).champion
    if not (champion and seen and asks_for_same_model(champion.setup, seen)):
        return
    if change := other_weights(champion, seen):
        raise InputError(
            f"The champion did not run as it was promoted: {change}. No try is used. Restore "
            "that model and run again, or first promote the champion on the new one."
        )


def best_challenger(experiment: Experiment, rival: Variant, last: Summary | None) -> str:
    present = [v.id for v in experiment.lineup.variants if v.role == "variant" and v != rival]
    ranked = [standing.id for standing in last.variants if standing.id in present] if last else []
    if ranked or len(present) == 1:
        return (ranked or present)[0]
    if not present:
        raise InputError(f"{rival.id} has no challenger. Edit its prompt, or add another.")
    raise InputError(f"No full run ranks {listing(present)}. Name one, or run `promptab run`.")


def variant_named(experiment: Experiment, name: str) -> Variant:
    variants = {variant.id: variant for variant in experiment.lineup.variants}
    if name not in variants:
        raise InputError(f"There is no variant {name}. {suggestion(name, variants)}")
    return variants[name]
