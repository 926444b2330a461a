"""Anthropic's OpenAI-compatible endpoint."""

from typing import Any

from promptab.model.providers.base import Api, Cause, Description, Hosted
from promptab.model.reply import ErrorBody
from promptab.model.strict_schema import BOUNDS


class Anthropic(Hosted):
    messages = {
        "no_quota": (
            "^your credit balance is too low|credit balance is too low to access the anthropic api"
            "|you have reached your specified .{0,20}usage limits"
        ),
        "overflow": "^prompt is too long",
    }
    unsupported_keywords = BOUNDS

    async def describe(self, api: Api, name: str, entry: dict[str, Any]) -> Description:
        # This endpoint ignores `reasoning_effort`.
        return Description({}, efforts=())

    def says(self, cause: Cause, error: ErrorBody) -> bool:
        is_spent = cause == "no_quota" and "enforced_spend_limit_reached" in error.codes
        return is_spent or super().says(cause, error)


PROVIDER = Anthropic()
