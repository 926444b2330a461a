"""Whether a project still is what was evaluated. Asks no server, and needs no stored run."""

from collections.abc import Iterator
from itertools import takewhile

from promptab.decision.summary import Setup, Summary
from promptab.errors import InputError, Refused, StorageError
from promptab.inputs.contract.contract import load_contract
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.inputs.prompts.files import read_prompt
from promptab.model.identities import is_refinement
from promptab.pipeline.loading import working_cases
from promptab.pipeline.setups import (
    answering_changes,
    asks_for_same_model,
    model_changes,
    model_settings,
    on_present_model,
    schema_hash,
    scoring_changes,
    tools_hash,
)
from promptab.promotion.record import prompt_path, refusal, require_champion, sound_record
from promptab.records.variant import Variant
from promptab.store.champion import Evidence, Promotion
from promptab.store.runs import stored_runs
from promptab.store.tries import require_recorded_tries


def verify(project: Project) -> Promotion:
    champion = require_champion(sound_record(project.files, project.config), project.config)
    if changes := list(changes_since(project, champion)):
        raise refusal(
            f"{champion.prompt.id} is no longer what was evaluated:",
            changes,
            "Undo that, or evaluate it: `promptab run`, then `promptab promote`.",
        )
    try:
        require_recorded_tries(project)
    except StorageError as error:
        raise Refused(str(error)) from None
    return champion


def changes_since(project: Project, evidence: Evidence) -> Iterator[str]:
    """Name all in which the project's files, and the models last seen, differ from the evidence."""
    yield from _changed_files(project, evidence)
    yield from _changed_models(project, evidence)


def _changed_files(project: Project, was: Evidence) -> Iterator[str]:
    path = prompt_path(project, was.prompt)
    try:
        placed = on_present_model(project, was)
        if placed is None:
            yield f"the model of {was.prompt.id} is no longer in the settings"
            return
        prompt = Variant.of(read_prompt(project, path), placed.prompt_id, placed.model)
        setup: dict[str, object] = {"settings": model_settings(project, prompt)}
    except InputError as error:
        yield f"the prompt or its model cannot be read: {error}"
        return
    if prompt.content != was.prompt.content:
        yield f"the prompt {shown(path)} has changed"

    scoring: dict[str, object] = {}
    try:
        contract = load_contract(project)
        setup["schema_hash"] = schema_hash(project, prompt, contract)
        setup["tools_hash"] = tools_hash(prompt, contract)
        scoring = {"contract_hash": contract.hash, "check_modules": contract.check_modules}
        dataset = working_cases(project, contract)
        if (dataset.held is None) != (was.holdout_hash is None):
            yield f"Experiment.Holdout was switched {'on' if dataset.held else 'off'}"
        elif dataset.hash != was.dataset_hash:
            yield f"the cases in {shown(project.dataset_path)} have changed"
        elif dataset.holdout_hash != was.holdout_hash:
            yield "the held-out cases have changed"
    except InputError as error:
        yield f"the contract or the cases cannot be read: {error}"
    now = was.model_copy(update={"setup": was.setup.model_copy(update=setup), **scoring})
    yield from model_changes(was, now)
    yield from scoring_changes(was, now)


def _changed_models(project: Project, evidence: Evidence) -> Iterator[str]:
    """Look at the newest later run that asked for the same model, and for the same judge."""
    unseen = {"model": evidence.setup} | ({"judge": evidence.judge} if evidence.judge else {})
    for summary in _later_runs(project, evidence.run_id):
        judges = [summary.judge] if summary.judge else []
        answered = {"model": list(summary.setups.values()), "judge": judges}
        for role, was in list(unseen.items()):
            alike = [setup for setup in answered[role] if asks_for_same_model(was, setup)]
            # Two servers may have models of one name, and one of them is then the champion's.
            now = min(alike, key=lambda s: any(answering_changes(role, was, s)), default=None)
            # An incomplete run may have had no answer, so only other weights are news.
            if now and (summary.winner or _have_other_weights(was, now)):
                del unseen[role]
                for change in answering_changes(role, was, now):
                    yield f"{change}, as the later run {summary.run_id} shows"
        if not unseen:
            return


def _have_other_weights(one: Setup, other: Setup) -> bool:
    ours, theirs = one.identity, other.identity
    return not (is_refinement(ours, theirs) or is_refinement(theirs, ours))


def _later_runs(project: Project, run_id: str) -> Iterator[Summary]:
    """Yield the runs on a model since this one, newest first."""
    later = takewhile(lambda run: run.id > run_id, stored_runs(project))
    return (run.summary for run in later if run.summary.is_on_model)
