"""Gemini's OpenAI-compatible endpoint."""

from promptab.model.providers.base import Cause, Hosted
from promptab.model.reply import ErrorBody, objects
from promptab.model.strict_schema import Schema


class Gemini(Hosted):
    messages = {
        "bad_key": r"^api key not valid|(^|api key not valid\. )please pass a valid api key",
        "no_quota": r"quota exceeded for metric.{0,200}limit: 0\b",
        "overflow": "exceeds the maximum number of tokens",
    }

    def schema_to_send(self, schema: Schema) -> Schema:
        # It has refused `additionalProperties`, so none is added.
        return schema

    def says(self, cause: Cause, error: ErrorBody) -> bool:
        # The message is the same for a minute's quota and a day's.
        quotas = (q for detail in error.details for q in objects(detail.get("violations")))
        is_spent = cause == "no_quota" and any("PerDay" in str(q.get("quotaId")) for q in quotas)
        return is_spent or super().says(cause, error)


PROVIDER = Gemini()
