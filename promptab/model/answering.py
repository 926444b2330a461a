"""Checking that the model that answers is the one that was asked for, and always the same."""

from promptab.errors import InputError
from promptab.model.names import is_same_model, plain_name
from promptab.model.providers import provider_named
from promptab.records.request import ServedModel


class AnsweringModels:
    def __init__(self) -> None:
        # The name that replies carry, by the name that was asked for.
        self._names: dict[str, str] = {}

    def name_of(self, asked: ServedModel) -> str:
        """The name to record. Any other says more than an echo of the request."""
        others = (alias for alias in asked.aliases if not is_same_model(asked.name, alias))
        return self._names.get(asked.name) or next(others, asked.name)

    def check(self, asked: ServedModel, answered: str) -> None:
        known = self._names.get(asked.name)
        if answered in ("", asked.name, known):
            return
        # Where the server has not said what is behind an alias, any one model may be.
        is_open = provider_named(asked.provider).resolves_aliases and not asked.identity
        if not (is_open or any(is_same_model(n, answered) for n in (asked.name, *asked.aliases))):
            raise InputError(
                f"Asked for the model {asked.name}, but {answered} answered. Load the right one "
                "or correct ModelId. If both names mean one model, set ServedAs to the second."
            )
        if known and _last_part(known) != _last_part(answered):
            raise InputError(
                f"Some answers for {asked.name} are from {known} and some from {answered}. "
                "Run with --fresh, so that one model gives them all."
            )
        self._names.setdefault(asked.name, answered)


def _last_part(name: str) -> str:
    return plain_name(name).rpartition("/")[2]
