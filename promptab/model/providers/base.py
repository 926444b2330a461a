"""What all OpenAI-compatible servers have in common, for each provider to add to."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, Protocol, Self, get_args

from promptab.errors import InputError
from promptab.inputs.settings.schema import Sampling
from promptab.model.names import is_same_model
from promptab.model.reply import ErrorBody, Reply, as_count, as_object
from promptab.model.strict_schema import Schema, is_strict, made_strict
from promptab.records.answer import Answer, Outcome
from promptab.records.request import Request, ServedModel
from promptab.text import listing

# The first that fits counts. The model's own failures lead, since their messages may quote it.
Cause = Literal[
    "malformed",
    "blocked",
    "cut_off",
    "bad_key",
    "unknown_model",
    "no_endpoint",
    "no_quota",
    "crowded",
    "overflow",
    "loading",
]
_CAUSES: tuple[Cause, ...] = get_args(Cause)
# A code or a status means the same from any server. A message's wording is one provider's own.
_CODES: Mapping[Cause, set[str]] = {
    "malformed": {"json_validate_failed", "tool_use_failed", "output_parse_failed"},
    "blocked": {"content_filter", "content_policy_violation", "invalid_prompt"},
    "bad_key": {"invalid_api_key"},
    "unknown_model": {"model_not_found", "deploymentnotfound"},
    "no_quota": {"insufficient_quota"},
    "overflow": {"context_length_exceeded", "exceed_context_size_error"},
}
_STATUSES: Mapping[Cause, set[int]] = {
    "bad_key": {401},
    "no_endpoint": {404, 405, 501, *range(300, 400)},
    "overflow": {413},
}
# These causes become a score, so their wording counts only under a status that fits. A gateway
# may pass on a 500 as a 502.
_WORDING_STATUSES: Mapping[Cause, set[int]] = {
    "malformed": {200, 500, 502},
    "blocked": {200, 400, 403},
    "cut_off": {200, 400},
}


class Api(Protocol):
    """A server's own pages, by their path from its root. Each raises a fault that may pass."""

    address: str

    async def get(self, path: str, may_load_model: bool = False) -> dict[str, Any]:
        """The page's document, or an empty one if there is no such page."""

    async def post(self, path: str, body: object) -> Reply: ...

    async def chat(self, body: object) -> Reply: ...


class Description(NamedTuple):
    """What a server says of one model. `facts` make its identity; see `ServedModel`."""

    facts: dict[str, Any]
    is_exact: bool = False
    window: int | None = None
    slots: int | None = None
    aliases: tuple[str, ...] = ()
    efforts: tuple[str, ...] | None = None

    @classmethod
    def of_entry(cls, entry: dict[str, Any]) -> Self:
        """From the model's entry in `/models`, to which some servers add."""
        meta = as_object(entry.get("meta"))
        facts = {"size": meta.get("size"), "n_params": meta.get("n_params")}
        window = as_count(meta.get("n_ctx") or entry.get("max_model_len"))
        return cls(facts | {"root": entry.get("root")}, bool(facts["size"]), window)

    @property
    def is_known(self) -> bool:
        return any(self.facts.values())


class Provider:
    # What the server writes as `owned_by` in `/models`, if that gives it away.
    owner: str | None = None
    # Patterns for this server's error messages, in lower case. A message may quote a case, so
    # each is a whole sentence of the server's, or is anchored to the start.
    messages: Mapping[Cause, str] = {}
    max_tokens_name = "max_tokens"
    # A server that keeps one prompt's prefix is fastest when given one prompt at a time.
    keeps_many_prefixes = True
    least_slots = 1
    # If so, a name that `/models` lacks cannot be the model that answers.
    lists_every_model = True
    # If so, a reply may name the model behind an alias, and never one that was not asked for.
    resolves_aliases = False
    # Whether `json_schema` is enforced without `strict`.
    enforces_any_schema = False

    async def is_at(self, api: Api) -> bool:
        """Whether a server of unknown kind is this one."""
        return False

    async def describe(self, api: Api, name: str, entry: dict[str, Any]) -> Description:
        """`entry` is the model's own in `/models`, or empty."""
        return Description.of_entry(entry)

    def parameters(self, sampling: Sampling, schema: Schema, model: ServedModel) -> dict[str, Any]:
        """A request's body, less its messages. What is None is not sent."""
        effort = sampling.reasoning_effort
        if effort and model.efforts is not None and effort not in model.efforts:
            remedy = f"Choose among {listing(model.efforts)}" if model.efforts else "Remove it"
            raise InputError(
                f"ReasoningEffort: this server would not pass {effort} on to {model.name}, so it "
                f"would change nothing. {remedy}."
            )
        return {
            "model": model.name,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": sampling.seed,
            self.max_tokens_name: sampling.max_tokens,
            "stop": sampling.stop,
            "reasoning_effort": effort,
            "response_format": self._response_format(sampling.response_format, schema),
        }

    def schema_to_send(self, schema: Schema) -> Schema:
        return schema

    def enforces(self, schema: Schema) -> bool:
        return self.enforces_any_schema or is_strict(self.schema_to_send(schema))

    def cause_of(self, error: ErrorBody) -> Cause | None:
        for cause in _CAUSES:
            is_stated = error.codes & _CODES.get(cause, set())
            is_said = any(source.says(cause, error) for source in self.error_sources())
            if is_stated or is_said or error.status in _STATUSES.get(cause, ()):
                return cause
        return None

    def error_sources(self) -> "list[Provider]":
        """Those whose errors can come from this server."""
        return [self]

    def says(self, cause: Cause, error: ErrorBody) -> bool:
        """Whether the error gives this cause, in this provider's own words."""
        if cause in _WORDING_STATUSES and error.status not in _WORDING_STATUSES[cause]:
            return False
        return cause in self.messages and bool(re.search(self.messages[cause], error.message))

    def answering_model(self, reply: Reply) -> str:
        return str(reply.document.get("model") or "")

    def token_counts(self, usage: dict[str, Any]) -> tuple[int | None, int | None]:
        """The prompt's and the answer's. Some servers count thinking only in the total."""
        prompt, answer = (
            as_count(usage.get("prompt_tokens")),
            as_count(usage.get("completion_tokens")),
        )
        total = as_count(usage.get("total_tokens"))
        if prompt is not None and total is not None and total - prompt > (answer or 0):
            return prompt, total - prompt
        return prompt, answer

    def may_have_cut(self, request: Request, answer: Answer) -> bool:
        """Whether the server may have dropped part of the request without a word."""
        return False

    async def check_fit(self, api: Api, request: Request, answer: Answer) -> Outcome:
        """The answer, unless it may be to only part of the request."""
        return answer

    def _response_format(self, kind: str, schema: Schema) -> dict[str, Any] | None:
        if kind != "json_schema":
            return None if kind == "none" else {"type": kind}
        sent = self.schema_to_send(schema)
        return {"type": kind, kind: {"name": "answer", "strict": is_strict(sent), "schema": sent}}


class Hosted(Provider):
    """A vendor's API, which refuses a name that it does not know and tells nothing of weights."""

    least_slots = 4
    lists_every_model = False
    resolves_aliases = True
    # Keywords that its strict mode refuses. Answers are checked against them all the same.
    unsupported_keywords: tuple[str, ...] = ()

    def schema_to_send(self, schema: Schema) -> Schema:
        return made_strict(schema, self.unsupported_keywords)


def find_named(entries: Iterable[dict[str, Any]], key: str, name: str) -> dict[str, Any]:
    """The entry whose `key` names this model, or an empty one."""
    alike = [entry for entry in entries if is_same_model(name, str(entry.get(key)))]
    exact = [entry for entry in alike if entry.get(key) in (name, f"{name}:latest")]
    return next(iter(exact or alike), {})


def listed_entry(listed: list[dict[str, Any]], name: str) -> dict[str, Any]:
    """A model's entry in `/models`, by its id or an alias."""
    aliased = (e for e in listed if isinstance(e.get("aliases"), list) and name in e["aliases"])
    return find_named(listed, "id", name) or next(aliased, {})
