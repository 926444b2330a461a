"""What decides a variant's answers besides its text, and how two such setups differ."""

from collections.abc import Iterator, Mapping
from typing import Any

from promptab.decision.summary import Setup
from promptab.inputs.contract.contract import Contract
from promptab.inputs.experiment import sampling_of
from promptab.inputs.functions import model_function
from promptab.inputs.project import Project
from promptab.inputs.settings.models import Model
from promptab.inputs.settings.schema import Sampling
from promptab.model.identities import is_refinement
from promptab.model.names import plain_name
from promptab.records.variant import Variant
from promptab.store.champion import Evidence
from promptab.text import digest

_JUDGE, _EMBEDDING = "Judge.", "Embedding."


def model_settings(project: Project, variant: Variant) -> dict[str, Any]:
    """The settings of the model and its graders, less the address, which may differ in CI."""
    judging = {_JUDGE + key: value for key, value in judge_settings(project).items()}
    judging |= {_EMBEDDING + key: value for key, value in embedding_settings(project).items()}
    model = project.models[variant.model]
    return _named(project, model, model.sampling(variant.overrides)) | judging


def judge_settings(project: Project) -> dict[str, Any]:
    judge = project.settings.judge
    return _named(project, Model("Judge", judge), judge.sampling) if judge else {}


def embedding_settings(project: Project) -> dict[str, Any]:
    """The settings of the embedding model, less the sampling, which is not sent."""
    llm, sent = project.settings.embedding, {"provider", "model_id", "extra_body"}
    return llm.model_dump(by_alias=True, exclude_none=True, include=sent) if llm else {}


def schema_hash(project: Project, variant: Variant, contract: Contract) -> str | None:
    """Hash the schema as it is sent, if it is: a model writes the properties in their order."""
    is_sent = sampling_of(project, variant).response_format == "json_schema"
    return digest(contract.schema) if is_sent else None


def tools_hash(variant: Variant, contract: Contract) -> str | None:
    """Hash the contract's tools, if they are sent. A prompt's own are part of its content."""
    return digest(contract.tools) if contract.tools and not variant.tools else None


def on_present_model(project: Project, evidence: Evidence) -> Variant | None:
    """Return the evaluated prompt on the model that now stands for its own, if any does.

    That is the entry of the same name, edited or not. Failing that, one with the same settings.
    """
    was, entries = evidence.prompt, project.settings.models
    if was.model in entries:
        return was
    for name in [*entries, None]:
        if runs_as_recorded(project, was.on(name), evidence):
            return was.on(name)
    return None if entries else was.on(None)


def as_promoted(project: Project, contract: Contract, champion: Evidence) -> Variant | None:
    """Return the champion on its recorded model id and sampling, if today's server can run it."""
    if (variant := on_present_model(project, champion)) is None:
        return None
    was = champion.setup
    recorded = {
        name: was.settings.get(f.alias or name) for name, f in Sampling.model_fields.items()
    }
    if not runs_as_recorded(project, variant, champion):
        variant = variant.model_copy(update={"overrides": recorded})
    schemas = {was.schema_hash, schema_hash(project, variant, contract)} - {None}
    is_reordered = len(schemas) > 1 and contract.hash == champion.contract_hash
    if is_reordered or was.tools_hash != tools_hash(variant, contract):
        return None
    is_same = runs_as_recorded(project, variant, champion)
    return variant.as_baseline(f"{variant.id}@record") if is_same else None


def other_weights(champion: Evidence, seen: Setup) -> str | None:
    """Say how the model that answered differs from the one that the champion was promoted on."""
    return next(_identity_changes("model", champion.setup, seen), None)


def runs_as_recorded(project: Project, variant: Variant, evidence: Evidence) -> bool:
    return not any(setting_changes(evidence.setup.settings, model_settings(project, variant)))


def model_changes(was: Evidence, now: Evidence) -> list[str]:
    """Name what differs in how the answers were made, the prompt's text aside."""
    changes = list(setting_changes(was.setup.settings, now.setup.settings))
    if asks_for_same_model(was.setup, now.setup):
        changes += _identity_changes("model", was.setup, now.setup)
    schemas = {was.setup.schema_hash, now.setup.schema_hash} - {None}
    # Any other edit of the schema is a change of the contract.
    if len(schemas) > 1 and was.contract_hash == now.contract_hash:
        changes.append("the order of keys in the schema that is sent has changed")
    if was.setup.tools_hash != now.setup.tools_hash:
        changes.append("the tools in Contract.Tools have changed")
    return changes


def scoring_changes(was: Evidence, now: Evidence) -> list[str]:
    """Name what differs in how the answers were scored."""
    changes = list(setting_changes(was.setup.settings, now.setup.settings, of_judge=True))
    if was.judge and now.judge and asks_for_same_model(was.judge, now.judge):
        changes += answering_changes("judge", was.judge, now.judge)
    changes += _embedding_changes(was.setup, now.setup)
    if was.contract_hash != now.contract_hash:
        changes.append("the contract has changed")
    if was.check_modules is not None and now.check_modules is not None:
        paths = {path for path, _ in was.check_modules.items() ^ now.check_modules.items()}
        changes += [f"{path}, which a check imports, has changed" for path in sorted(paths)]
    return changes


def setting_changes(
    was: Mapping[str, Any], now: Mapping[str, Any], of_judge: bool = False
) -> Iterator[str]:
    for key in sorted(was.keys() | now.keys()):
        before, after = was.get(key, "not set"), now.get(key, "not set")
        if before != after and key.startswith((_JUDGE, _EMBEDDING)) == of_judge:
            if key.endswith("Code") and key in was and key in now:
                yield f"the code of {now[key.replace('Code', 'Function')]} has changed"
            else:
                yield f"the model setting {key} was {before} and is now {after}"


def asks_for_same_model(one: Setup, other: Setup) -> bool:
    keys = ("Provider", "ModelId", "Function", "Code", "Version")
    return all(one.settings.get(key) == other.settings.get(key) for key in keys)


def answering_changes(role: str, was: Setup, now: Setup) -> Iterator[str]:
    """Name what differs in the models that answered, the embedding model included."""
    yield from _identity_changes(role, was, now)
    yield from _embedding_changes(was, now)


def _embedding_changes(was: Setup, now: Setup) -> Iterator[str]:
    if was.embedding and now.embedding and asks_for_same_model(was.embedding, now.embedding):
        yield from _identity_changes("embedding model", was.embedding, now.embedding)


def _identity_changes(role: str, was: Setup, now: Setup) -> Iterator[str]:
    if plain_name(was.model) != plain_name(now.model):
        yield f"the {role} that answers was {was.model} and is now {now.model}"
    elif not is_refinement(was.identity, now.identity):
        identity = now.identity or "unknown"
        yield f"the weights of the {role} {now.model} were {was.identity} and are now {identity}"


def _named(project: Project, model: Model, sampling: Sampling) -> dict[str, Any]:
    llm = model.llm
    if not (function := model_function(project, model)):
        return {"Provider": llm.provider, **sampling.model_dump(by_alias=True, exclude_none=True)}
    code = function.code_hash
    version = {"Version": llm.version} if llm.version else {}
    return {"Provider": "function", "Function": llm.function, "Code": code, **version}
