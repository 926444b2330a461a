"""Whether a project still is what was evaluated. Asks no server, and needs no stored run."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from promptab.decision.summary import Setup, Summary
from promptab.errors import InputError
from promptab.inputs.cases.dataset import load_dataset
from promptab.inputs.contract.contract import load_contract
from promptab.inputs.files import shown
from promptab.inputs.project import Project, open_project
from promptab.inputs.prompts.variants import read_variant
from promptab.model.identities import is_refinement
from promptab.pipeline.setups import (
    answering_changes,
    asks_for_same_model,
    model_changes,
    model_settings,
    schema_hash,
    scoring_changes,
)
from promptab.promotion.record import prompt_path, refusal, require_champion, sound_record
from promptab.store.champion import Evidence, Promotion
from promptab.store.runs import stored_runs

_NEVER_CALLED = {"BaseUrl": "http://127.0.0.1", "ApiKey": "unused"}


def open_without_server(config: Path | None) -> Project:
    """Open a project with its model settings, needing no address or key, which CI may lack."""
    has_judge = open_project(config, live=False).settings.judge is not None
    sections = ["Llm", "Judge"] if has_judge else ["Llm"]
    return open_project(config, live=True, overrides=dict.fromkeys(sections, _NEVER_CALLED))


def verify(project: Project) -> Promotion:
    champion = require_champion(sound_record(project.files, project.config), project.config)
    if changes := list(changes_since(project, champion)):
        raise refusal(
            f"{champion.prompt.id} is no longer what was evaluated:",
            changes,
            "Undo that, or evaluate it: `promptab run`, then `promptab promote`.",
        )
    return champion


def changes_since(project: Project, evidence: Evidence) -> Iterator[str]:
    """Name all in which the project's files, and the models last seen, differ from the evidence."""
    yield from _changed_files(project, evidence)
    yield from _changed_models(project, evidence)


def _changed_files(project: Project, was: Evidence) -> Iterator[str]:
    path, prompt = prompt_path(project, was.prompt), was.prompt
    try:
        prompt = read_variant(project, path)
    except InputError as error:
        yield f"the prompt cannot be read: {error}"
    if not prompt.has_the_text_of(was.prompt):
        yield f"the prompt {shown(path)} has changed"

    setup: dict[str, object] = {"settings": model_settings(project, prompt)}
    scoring: dict[str, object] = {}
    try:
        contract = load_contract(project)
        setup["schema_hash"] = schema_hash(project, prompt, contract)
        scoring = {"contract_hash": contract.hash, "check_modules": contract.check_modules}
        if load_dataset(project, contract).hash != was.dataset_hash:
            yield f"the cases in {shown(project.dataset_path)} have changed"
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
            now = next((s for s in answered[role] if asks_for_same_model(was, s)), None)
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
