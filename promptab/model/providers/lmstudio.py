"""LM Studio."""

from typing import Any

from promptab.model.providers.base import Api, Description, Provider, find_named
from promptab.model.reply import as_count, as_object, objects


class LmStudio(Provider):
    messages = {
        "unknown_model": (
            r'^no models loaded|no models loaded\. please|failed to load model "|^failed to load'
        ),
        # Under status 200, for any path that it does not know.
        "no_endpoint": "^unexpected endpoint",
        "crowded": "context size has been exceeded",
        "overflow": "trying to keep the first|(exceed|greater than|overflow).{0,40}context",
    }
    keeps_many_prefixes = False
    enforces_any_schema = True

    async def is_at(self, api: Api) -> bool:
        return any("key" in model for model in await _models(api)) or bool(await _older(api))

    async def describe(self, api: Api, name: str, entry: dict[str, Any]) -> Description:
        listed = Description.of_entry(entry).facts
        models = await _models(api)
        if not models:
            quantization = find_named(await _older(api), "id", name).get("quantization")
            return Description(listed | {"quantization": quantization}, efforts=())
        holders = (model for model in models if _instance(model, name))
        model = find_named(models, "key", name) or next(holders, {})
        config = as_object(_instance(model, name).get("config"))
        facts = {
            "key": model.get("key"),
            "quantization": as_object(model.get("quantization")).get("name"),
            "size": model.get("size_bytes"),
        }
        return Description(
            listed | facts,
            is_exact=all(facts.values()),
            window=as_count(config.get("context_length")),
            slots=as_count(config.get("parallel")),
            efforts=_efforts(model),
        )


async def _models(api: Api) -> list[dict[str, Any]]:
    return objects((await api.get("/api/v1/models")).get("models"))


async def _older(api: Api) -> list[dict[str, Any]]:
    """The list of versions before 0.4."""
    return objects((await api.get("/api/v0/models")).get("data"))


def _instance(model: dict[str, Any], name: str) -> dict[str, Any]:
    return find_named(objects(model.get("loaded_instances")), "id", name)


def _efforts(model: dict[str, Any]) -> tuple[str, ...]:
    """Versions that list no options ignore `reasoning_effort`."""
    reasoning = as_object(as_object(model.get("capabilities")).get("reasoning"))
    options = map(str, reasoning.get("allowed_options") or ())
    return tuple("none" if option == "off" else option for option in options if option != "on")


PROVIDER = LmStudio()
