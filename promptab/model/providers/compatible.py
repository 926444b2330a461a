"""Any other server. It may be a gateway that passes on the errors of any provider behind it."""

from promptab.inputs.settings.providers import PROVIDERS
from promptab.model.providers import provider_named
from promptab.model.providers.base import Api, Provider
from promptab.model.reply import Reply, as_object
from promptab.records.answer import Answer, Outcome, Overflow
from promptab.records.request import Request

# Ollama keeps a whole window, which is usually a power of two, or half of it and two tokens more.
_USUAL_CUTS = {2**power + more for power in range(9, 19) for more in (0, 2)}


class Gateway(Provider):
    def error_sources(self) -> list[Provider]:
        return [provider_named(name) for name in PROVIDERS]

    def answering_model(self, reply: Reply) -> str:
        # LiteLLM's reply repeats the alias, and its header names the model behind that.
        return reply.headers.get("x-litellm-model-name") or super().answering_model(reply)

    async def check_fit(self, api: Api, request: Request, answer: Answer) -> Outcome:
        """A count that equals a usual window is a cut if a longer request gets the same count."""
        read, (*earlier, last) = answer.prompt_tokens or 0, request.messages
        if read not in _USUAL_CUTS or request.size < 2 * read:
            return answer
        longer = [*earlier, last | {"content": last["content"] + " and so on" * 4}]
        reply = await api.chat(request.target.options | {"messages": longer, "max_tokens": 1})
        is_cut = self.token_counts(as_object(reply.document.get("usage")))[0] == read
        return Overflow(f"the server cut the request to {read:,} tokens") if is_cut else answer


PROVIDER = Gateway()
