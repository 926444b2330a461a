"""Finding out what kind of server is at an address, and which model it holds."""

import json
from typing import Any

from promptab.errors import InputError, Unanswered
from promptab.inputs.settings.providers import PROVIDERS
from promptab.inputs.settings.schema import Llm
from promptab.model.connection import Connection
from promptab.model.faults import Fault
from promptab.model.identities import is_refinement
from promptab.model.providers import Api, provider_named
from promptab.model.providers.base import listed_entry
from promptab.model.reply import Reply, objects
from promptab.model.server_errors import raise_if_transient, read_error
from promptab.records.request import ServedModel
from promptab.text import listing

# The default provider is often left as it is while BaseUrl names another server.
_UNSURE = ("lmstudio", "compatible")


class ServerApi(Api):
    def __init__(self, connection: Connection, llm: Llm, section: str) -> None:
        self.address = llm.address
        self._connection = connection
        self._llm = llm
        self._section = section
        self._kind = ""
        self._identities: dict[str, str] = {}

    async def get(self, path: str, may_load_model: bool = False) -> dict[str, Any]:
        return self._document(await self._connection.get(self._url(path), may_load_model))

    async def post(self, path: str, body: object) -> Reply:
        return self._settled(await self._connection.post(self._url(path), body))

    async def chat(self, body: object) -> Reply:
        return self._settled(await self._connection.chat(body, self._llm.timeout_seconds))

    async def identify(self, model_id: str | None) -> ServedModel:
        """Raises a `Fault` if asking again may help."""
        reply = await self._connection.get(f"{self.address}/models")
        provider = provider_named(self._llm.provider)
        if reply.is_error and not model_id and provider.cause_of(reply.error) == "bad_key":
            read_error(reply, provider, self._section)
        listed = [entry for entry in objects(self._document(reply).get("data")) if entry.get("id")]
        name, served_as = model_id or self._only_model(listed), self._llm.served_as
        entry = listed_entry(listed, name) or listed_entry(listed, served_as or name)

        self._kind = self._kind or await self._recognize(listed)
        provider = provider_named(self._kind)
        found = await provider.describe(self, name, entry)
        if listed and provider.lists_every_model and not (entry or served_as or found.is_known):
            raise InputError(
                f"{self.address} has no model {name}: it lists {listing(_ids(listed))}. Load it, "
                f"or correct {self._section}.ModelId. If one of those answers to that name, "
                "set ServedAs to it."
            )
        facts = {key: value for key, value in found.facts.items() if value}
        identity = json.dumps(facts, sort_keys=True) if facts else ""
        first = self._identities.setdefault(name, identity)
        if identity != first and is_refinement(identity, first):
            status = f" ({reply.describe()})" if reply.is_error else ""
            raise Fault(f"it no longer says which weights {name} has{status}")
        aliases = (served_as, entry.get("id"), *found.aliases)
        return ServedModel(
            name,
            identity,
            found.window,
            found.slots,
            tuple(str(alias) for alias in aliases if alias),
            self._kind,
            found.is_exact,
            found.efforts,
        )

    async def _recognize(self, listed: list[dict[str, Any]]) -> str:
        """The server's real kind, where it tells, and else the one that the settings name."""
        named, owners = self._llm.provider, [entry.get("owned_by", "") for entry in listed]
        for kind in PROVIDERS:
            if provider_named(kind).owner in owners:
                return kind
        if named not in _UNSURE:
            return named
        for kind in PROVIDERS:
            try:
                if await provider_named(kind).is_at(self):
                    return kind
            except (Fault, Unanswered):
                # A server of another kind may fail on a path that it does not know.
                if kind == named:
                    raise
        return "compatible"

    def _only_model(self, listed: list[dict[str, Any]]) -> str:
        # LM Studio always lists an embedding model of its own.
        names = [name for name in _ids(listed) if "embed" not in name.casefold()] or _ids(listed)
        if len(names) != 1:
            raise InputError(
                f"{self.address} lists {listing(names) or 'no model'}. Set {self._section}.ModelId."
            )
        return names[0]

    def _url(self, path: str) -> str:
        return self.address.removesuffix("/v1") + path

    def _document(self, reply: Reply) -> dict[str, Any]:
        return {} if self._settled(reply).is_error else reply.document

    def _settled(self, reply: Reply) -> Reply:
        raise_if_transient(reply, provider_named(self._kind or self._llm.provider))
        return reply


def _ids(listed: list[dict[str, Any]]) -> list[str]:
    return [str(entry["id"]) for entry in listed]
