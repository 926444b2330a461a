"""llama.cpp's server, alone or as a router."""

import asyncio
import json
import re
from typing import Any
from urllib.parse import quote

from promptab.inputs.settings.addresses import is_loopback
from promptab.inputs.settings.schema import Sampling
from promptab.model.providers.base import Api, Description, Provider, listed_entry
from promptab.model.reply import as_count, as_object, objects
from promptab.model.strict_schema import Schema
from promptab.model.weights import weights_checksum
from promptab.records.request import ServedModel
from promptab.text import digest


class LlamaCpp(Provider):
    owner = "llamacpp"
    messages = {
        "malformed": (
            "failed to parse input at pos [0-9]"
            "|the model produced output that does not match the expected .{1,40} format"
        ),
        "unknown_model": "^model .{0,200} not found",
        "crowded": "context size has been exceeded",
        "overflow": "exceeds the available context size",
        "loading": "^loading model",
    }
    enforces_any_schema = True

    async def describe(self, api: Api, name: str, entry: dict[str, Any]) -> Description:
        props = await api.get(f"/props?model={quote(name)}", may_load_model=True)
        # A router lists a model's size only while it is loaded, which asking for its props ensures.
        loaded = listed_entry(objects((await api.get("/v1/models")).get("data")), name) or entry
        if not loaded:
            # Alone, the server gives its one model's props for any name.
            return Description({})
        listed, path = Description.of_entry(loaded), str(props.get("model_path") or "")
        template = str(props.get("chat_template") or "")
        defaults = as_object(props.get("default_generation_settings")).get("params")
        # The server reports nothing that tells two fine-tunes of one model apart.
        is_here = path and is_loopback(api.address)
        weights = await asyncio.to_thread(weights_checksum, path) if is_here else None
        facts = {
            "file": re.split(r"[/\\]", path)[-1],
            "template": template and digest(ascii(template))[:12],
            "defaults": defaults and digest(json.dumps(defaults, sort_keys=True))[:12],
            "weights": weights,
        }
        return Description(
            listed.facts | facts,
            is_exact=bool(weights),
            window=listed.window,
            slots=as_count(props.get("total_slots")),
            efforts=_efforts(template),
        )

    def parameters(self, sampling: Sampling, schema: Schema, model: ServedModel) -> dict[str, Any]:
        parameters = super().parameters(sampling, schema, model)
        # The server drops `reasoning_effort`, and hands only these to the chat template.
        if effort := parameters.pop("reasoning_effort"):
            off = {"enable_thinking": False} if effort == "none" else {}
            parameters["chat_template_kwargs"] = {"reasoning_effort": effort, **off}
        return parameters


def _efforts(template: str) -> tuple[str, ...] | None:
    if not template or "reasoning_effort" in template:
        return None
    return ("none",) if "enable_thinking" in template else ()


PROVIDER = LlamaCpp()
