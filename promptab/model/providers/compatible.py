"""Any other server. It may be a gateway that passes on the errors of any provider behind it."""

from promptab.inputs.providers import PROVIDERS
from promptab.model.providers import provider_named
from promptab.model.providers.base import Provider
from promptab.model.reply import Reply


class Gateway(Provider):
    def error_sources(self) -> list[Provider]:
        return [provider_named(name) for name in PROVIDERS]

    def answering_model(self, reply: Reply) -> str:
        # LiteLLM's reply repeats the alias, and its header names the model behind that.
        return reply.headers.get("x-litellm-model-name") or super().answering_model(reply)


PROVIDER = Gateway()
