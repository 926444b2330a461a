"""A prompt on a model."""

import re
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from promptab.records.case import Case
from promptab.text import digest, squash

Sampling = TypeVar("Sampling", bound=BaseModel)
PLACEHOLDER = re.compile(r"\{\{( *\w[^{}\n]*)\}\}")


# Unknown keys are kept, since the promotion record seals those that a later release wrote.
class Variant(BaseModel, frozen=True, extra="allow"):
    id: str
    role: Literal["variant", "baseline"] = "variant"
    file: str
    header: str = ""
    text: str
    owner: str | None = None
    date: str | None = None
    notes: str | None = None
    variables: tuple[str, ...] = ()
    overrides: dict[str, Any] = {}

    @property
    def name(self) -> str:
        stem, at, origin = self.id.partition("@")
        return " ".join(word[:1].upper() + word[1:] for word in stem.split("_")) + at + origin

    @property
    def hash(self) -> str:
        return digest(self.text)

    @property
    def source(self) -> str:
        return f"{self.header}{self.text}\n"

    def sampling(self, defaults: Sampling) -> Sampling:
        return defaults.model_copy(update=self.overrides)

    def has_the_text_of(self, other: "Variant") -> bool:
        return (self.text, set(self.variables)) == (other.text, set(other.variables))

    def asks_the_same_as(self, other: "Variant", defaults: Sampling) -> bool:
        return self.has_the_text_of(other) and self.sampling(defaults) == other.sampling(defaults)

    def missing_variables(self, cases: Sequence[Case]) -> list[str]:
        """The variables for which some case has no value."""
        return [name for name in self.variables if any(squash(name) not in c.values for c in cases)]

    def as_baseline(self, name: str) -> "Variant":
        return self.model_copy(update={"id": name, "role": "baseline"})

    def system_message(self, case: Case) -> str:
        if not self.variables:
            return self.text
        values = case.values
        if case.sources and values["sources"] is case.sources:
            values["sources"] = "\n\n".join(f"[{n}] {text}" for n, text in case.sources.items())
        declared = {squash(name): values[squash(name)] for name in self.variables}
        return PLACEHOLDER.sub(lambda found: declared.get(squash(found[1]), found[0]), self.text)
