"""A prompt on a model."""

from typing import Any, Literal

from promptab.records.prompt import Prompt


class Variant(Prompt, frozen=True):
    # `<prompt>`, then `+<model>` under `Models`, then `@<origin>` for a baseline.
    id: str
    role: Literal["variant", "baseline"] = "variant"
    # An entry of `Models`, or None for `Llm`.
    model: str | None = None

    @staticmethod
    def of(prompt: Prompt, prompt_id: str, model: str | None) -> "Variant":
        name = f"{prompt_id}+{model}" if model else prompt_id
        return Variant.model_validate(
            {**dict(prompt), "id": name, "role": "variant", "model": model}
        )

    @property
    def prompt_id(self) -> str:
        """The id without the model."""
        before, plus, after = self.id.rpartition(f"+{self.model}")
        return before + after if self.model and plus else self.id

    @property
    def name(self) -> str:
        stem, at, origin = self.prompt_id.partition("@")
        words = " ".join(word[:1].upper() + word[1:] for word in stem.split("_"))
        return words + (f" on {self.model}" if self.model else "") + at + origin

    @property
    def fingerprint(self) -> list[Any]:
        """Equal for two variants that make the same requests and read the answers alike."""
        model = [self.model] if self.model else []
        return [*self.content, sorted(self.overrides.items()), *model]

    def on(self, model: str | None) -> "Variant":
        return Variant.of(self, self.prompt_id, model)

    def as_baseline(self, name: str) -> "Variant":
        return self.model_copy(update={"id": name, "role": "baseline"})
