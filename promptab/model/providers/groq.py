"""Groq."""

from promptab.model.providers.base import Hosted


class Groq(Hosted):
    messages = {
        "unknown_model": "has been decommissioned",
        "overflow": "please reduce the length of the messages",
    }
    max_tokens_name = "max_completion_tokens"


PROVIDER = Groq()
