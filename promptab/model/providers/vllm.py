"""vLLM. Its `/models` gives the path of the weights, which other weights may take."""

from promptab.model.providers.base import Provider


class Vllm(Provider):
    owner = "vllm"
    messages = {
        "unknown_model": "^the model .{0,200} does not exist",
        "overflow": "maximum context length|longer than the maximum model length",
    }
    least_slots = 4
    enforces_any_schema = True


PROVIDER = Vllm()
