"""OpenAI."""

from promptab.model.providers.base import Cause, Hosted
from promptab.model.reply import ErrorBody

_SPENT = ("credit_balance_exhausted", "spend_limit_exceeded", "usage_limit_exceeded")


class OpenAi(Hosted):
    messages = {
        "cut_off": "could not finish the message because max_tokens (or model output limit )?was",
        "bad_key": "incorrect api key provided",
        # The second is a 429 for a request that is larger than a whole minute's tokens.
        "overflow": "maximum context length|^request too large",
    }
    max_tokens_name = "max_completion_tokens"
    # An alias comes back as its own dated snapshot, which counts as the same name.
    resolves_aliases = False

    def says(self, cause: Cause, error: ErrorBody) -> bool:
        is_spent = cause == "no_quota" and any(code.endswith(_SPENT) for code in error.codes)
        return is_spent or super().says(cause, error)


PROVIDER = OpenAi()
