"""Everything that one run evaluates, checked against itself."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from promptab.inputs.contract.contract import Contract
from promptab.inputs.project import Project
from promptab.records.case import Dataset
from promptab.records.variant import Variant
from promptab.text import counted, listing, squash, suggestion

MAX_CALLS = 2_000_000
Trigger = Literal["manual", "nightly", "commit"]


def left_out(cases: list[str], files: list[str]) -> Iterator[str]:
    if cases:
        yield f"The settings leave out {counted(len(cases), 'case')}: {listing(cases)}."
    if files:
        yield f"Not in PromptFiles, so not run: {listing(files)}."


@dataclass
class Lineup:
    """The variants, and the baselines that run beside them."""

    variants: list[Variant]
    skipped_files: list[str] = field(default_factory=list)
    champion: str | None = None
    parents: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    # The variant that is now in the champion's file, edited or not.
    champion_file: str | None = None

    @property
    def protected(self) -> list[str]:
        """The champion and its own file, which the gate needs measured on every case."""
        return [name for name in dict.fromkeys([self.champion, self.champion_file]) if name]


@dataclass
class Experiment:
    project: Project
    lineup: Lineup
    contract: Contract
    dataset: Dataset

    @property
    def repeats(self) -> int:
        return self.project.settings.experiment.repeats

    @property
    def call_count(self) -> int:
        return len(self.lineup.variants) * len(self.dataset.cases) * self.repeats

    @property
    def scored_fields(self) -> list[str]:
        """The fields that some case expects, in the contract's order."""
        cases = self.dataset.cases
        return [name for name in self.contract.fields if any(name in c.labels for c in cases)]

    @cached_property
    def idle_rubrics(self) -> list[str]:
        """The rubrics that grade no case."""
        cases = self.dataset.cases
        return [r.name for r in self.contract.rubrics if not any(r.criteria_for(c) for c in cases)]

    def contradictions(self) -> Iterator[str]:
        if self.call_count > MAX_CALLS:
            yield f"{self.call_count:,} calls are over the limit of {MAX_CALLS:,}. Split the run."
        yield from self._unfilled_variables()
        yield from self._floors_on_nothing()
        llm = self.project.settings.llm
        formats = {variant.sampling(llm).response_format for variant in self.lineup.variants}
        if self.contract.is_plain_text and formats != {"none"}:
            yield "ResponseFormat asks for JSON, but Contract.Format is text. Remove one of them."

    def _unfilled_variables(self) -> Iterator[str]:
        for variant in self.lineup.variants:
            for name in variant.variables:
                if ids := [c.id for c in self.dataset.cases if squash(name) not in c.values]:
                    yield (
                        f"{variant.file}: the variable {name} has no value in "
                        f"{counted(len(ids), 'case')} ({listing(ids, 5)}). "
                        "Give it under Variables, or in a column of that name."
                    )

    def _floors_on_nothing(self) -> Iterator[str]:
        gate, cases = self.project.settings.gate, self.dataset.cases
        rubrics = [name for name in self.contract.rubric_names if name not in self.idle_rubrics]
        for key, floors, known in [
            ("MinFieldAccuracy", gate.min_field_accuracy, self.scored_fields),
            ("MinRubricScore", gate.min_rubric_score, rubrics),
            ("MinTagPassRate", gate.min_tag_pass_rate, {tag for c in cases for tag in c.tags}),
        ]:
            for name in floors:
                if name.casefold() not in map(str.casefold, known):
                    yield f"Gate.{key}: no case has {name}. {suggestion(name, known)}"
