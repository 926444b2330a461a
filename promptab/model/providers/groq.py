"""Groq."""

from promptab.model.providers.base import Hosted


class Groq(Hosted):
    messages = {
        "unknown_model": "the model .{0,200} has been decommissioned",
        "overflow": "please reduce the length of the messages",
    }
    max_tokens_name = "max_completion_tokens"


PROVIDER = Groq()
