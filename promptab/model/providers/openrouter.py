"""OpenRouter, which spreads one name over several vendors."""

from typing import Any

from promptab.inputs.settings.schema import Sampling
from promptab.model.providers.base import Hosted
from promptab.model.strict_schema import Schema
from promptab.records.request import ServedModel


class OpenRouter(Hosted):
    messages = {
        "blocked": "requires moderation.{0,100} your input was flagged for",
        "unknown_model": "is not a valid model id",
        "overflow": "maximum context length",
    }

    def parameters(self, sampling: Sampling, schema: Schema, model: ServedModel) -> dict[str, Any]:
        parameters = super().parameters(sampling, schema, model)
        # Or a vendor that lacks these would ignore them.
        if parameters["response_format"] or parameters["reasoning_effort"]:
            parameters["provider"] = {"require_parameters": True}
        # Or a model with a small window would lose the middle of a long request.
        return parameters | {"plugins": [{"id": "context-compression", "enabled": False}]}


PROVIDER = OpenRouter()
