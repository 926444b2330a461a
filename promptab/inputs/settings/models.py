"""The models that prompts run on: `Llm`, and each entry of `Models` with what it inherits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from promptab.inputs.settings.schema import Llm, Sampling, Settings

# What belongs to the server of `Llm`, or to its model, and so goes nowhere else.
_OF_THE_SERVER = {"provider", "base_url", "api_key", "headers", "model_id", "function", "version"}
_OF_THE_MODEL = {"served_as", "function", "version"}
# A function is the user's own code, which seldom expects hundreds of calls at once.
FUNCTION_CONCURRENCY = 8
OPTIMIZER = "Optimizer"


class Model(NamedTuple):
    # Where its settings stand, for errors.
    section: str
    llm: Llm
    # The sampling settings that its entry sets to null, since the model takes none.
    omitted: frozenset[str] = frozenset()
    # Whether it is on the server of `Llm`, and so may have its key and headers.
    shares_server: bool = True

    def sampling(self, overrides: Mapping[str, Any]) -> Sampling:
        """Its own, with a prompt's laid over it."""
        given = {name: value for name, value in overrides.items() if name not in self.omitted}
        if given.get("extra_body"):
            given["extra_body"] = (self.llm.extra_body or {}) | given["extra_body"]
        return self.llm.sampling.model_copy(update=given)

    @property
    def subject(self) -> str:
        """Its name at the start of a sentence."""
        if self.section in ("Judge", OPTIMIZER):
            return f"The {self.section.lower()}"
        return f"The model {self.section.partition('.')[2]}".strip()

    @property
    def concurrency(self) -> int:
        is_default = self.llm.function and "max_concurrency" not in self.llm.model_fields_set
        return FUNCTION_CONCURRENCY if is_default else self.llm.max_concurrency


def resolve_models(settings: Settings) -> dict[str | None, Model]:
    base = settings.llm
    entries: dict[str | None, Model] = {
        name: _inheriting(name, entry, base) for name, entry in settings.models.items()
    }
    servers = {(llm.provider, llm.address) for llm in [base, *(m.llm for m in entries.values())]}
    for llm in (model.llm for model in entries.values()):
        is_only = sum(provider == llm.provider for provider, _ in servers) == 1
        llm._reads_key_variable = is_only or (llm.provider, llm.address) == (
            base.provider,
            base.address,
        )
    return {None: Model("Llm", base), **entries}


def _inheriting(name: str, entry: Llm, base: Llm) -> Model:
    own = {key: getattr(entry, key) for key in entry.model_fields_set}
    has_own_server = any(own.get(key) for key in ("provider", "base_url", "function"))
    withheld = _OF_THE_SERVER | _OF_THE_MODEL if has_own_server else set()
    withheld |= _OF_THE_MODEL if "model_id" in own else set()
    inherited = {key: getattr(base, key) for key in base.model_fields_set - withheld}
    inherited["prices"] = base.prices | own.pop("prices", {})
    if has_own_server:
        own.setdefault("provider", "compatible")
    section = f"Models.{name}"
    return Model(
        section,
        Llm().model_copy(update=inherited | own),
        frozenset(key for key in Sampling.model_fields if own.get(key, ...) is None),
        not has_own_server,
    )
