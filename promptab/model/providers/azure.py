"""Azure OpenAI's v1 API, where `ModelId` names a deployment and replies name its model."""

from promptab.model.providers.openai import OpenAi
from promptab.model.strict_schema import BOUNDS


class Azure(OpenAi):
    resolves_aliases = True
    unsupported_keywords = (*BOUNDS, "pattern", "format")


PROVIDER = Azure()
