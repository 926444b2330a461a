"""LiteLLM's proxy, where a name is an alias for one or more deployments."""

import json
from typing import Any

from promptab.errors import InputError
from promptab.inputs.settings.schema import Sampling
from promptab.model.providers.base import Api, Description
from promptab.model.providers.compatible import Gateway
from promptab.model.reply import as_object, objects
from promptab.text import digest, listing

# A deployment's own settings that change answers. Others, such as its key or its limits, do not.
_SAMPLING = {*Sampling.model_fields, "top_k", "stop", "thinking", "extra_body", "drop_params"}
_SAMPLING |= {"max_completion_tokens", "frequency_penalty", "presence_penalty"}


class LiteLlm(Gateway):
    messages = {
        # Without a database, the proxy can look up no key but its master key.
        "bad_key": "^no connected db",
        "unknown_model": "invalid model name passed in model=",
        "overflow": r"^litellm\.contextwindowexceedederror",
        "blocked": r"^litellm\.contentpolicyviolationerror",
        "no_quota": "^budget has been exceeded",
    }
    # An alias may be a pattern, and the proxy refuses a name that fits none.
    lists_every_model = False
    resolves_aliases = True

    async def is_at(self, api: Api) -> bool:
        return any("litellm_params" in deployment for deployment in await _deployments(api))

    async def describe(self, api: Api, name: str, entry: dict[str, Any]) -> Description:
        behind = [d for d in await _deployments(api) if d.get("model_name") == name]
        settings = [as_object(deployment.get("litellm_params")) for deployment in behind]
        models = sorted({str(each.get("model")) for each in settings})
        # One model may be pooled across vendors, each with a prefix of its own.
        if len({model.rpartition("/")[2] for model in models}) > 1:
            raise InputError(
                f"{name} is answered by several models ({listing(models)}), so its score would be "
                "a mix. Give the proxy an alias for each, and name one as ModelId."
            )
        deciding = {json.dumps(_deciding(each), sort_keys=True) for each in settings}
        setup = digest(sorted(deciding))[:12] if deciding else None
        return Description({"models": models, "setup": setup}, aliases=tuple(models))


async def _deployments(api: Api) -> list[dict[str, Any]]:
    return objects((await api.get("/v1/model/info")).get("data"))


def _deciding(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in _SAMPLING or key == "api_base"}


PROVIDER = LiteLlm()
