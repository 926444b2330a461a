"""Everything that one run evaluates, checked against itself."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal

from pydantic import BaseModel

from promptab.errors import Problems
from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.question_faults import question_faults
from promptab.inputs.files import shown
from promptab.inputs.offered_tools import label_flaws, tools_not_offered
from promptab.inputs.patterns import compile_pattern
from promptab.inputs.project import Project
from promptab.inputs.prompts.validation import render_all
from promptab.inputs.settings.schema import Sampling
from promptab.records.case import Dataset, Message
from promptab.records.check_result import CRITERIA, TOOL_CALLS
from promptab.records.variant import Variant
from promptab.text import counted, digest, keyword_pattern, listing, suggestion

MAX_CALLS = 2_000_000
Trigger = Literal["manual", "nightly", "commit"]


def left_out(cases: list[str], files: list[str]) -> Iterator[str]:
    if cases:
        yield f"The settings leave out {counted(len(cases), 'case')}: {listing(cases)}."
    if files:
        yield f"Not in PromptFiles, or no prompt, and so not run: {listing(files, 30)}."


def sampling_of(project: Project, variant: Variant) -> Sampling:
    return project.models[variant.model].sampling(variant.overrides)


@dataclass
class Lineup:
    """The variants, and the baselines that run beside them."""

    variants: list[Variant]
    skipped_files: list[str] = field(default_factory=list)
    champion: str | None = None
    parents: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    # The variant that is now in the champion's file and on its model, edited or not.
    champion_file: str | None = None
    # Why the champion cannot run, if it cannot.
    champion_absence: str | None = None

    @property
    def protected(self) -> list[str]:
        """The champion and its own file, which the gate needs measured on every case."""
        return [name for name in dict.fromkeys([self.champion, self.champion_file]) if name]


class Selection(BaseModel, frozen=True, defer_build=True):
    """How a trial's cases and variants were chosen."""

    flags: str
    # The size of the whole set.
    out_of: int
    # By name or by outcome, so that no test on them means anything.
    is_picked: bool


@dataclass(frozen=True)
class Experiment:
    project: Project
    lineup: Lineup
    contract: Contract
    dataset: Dataset
    repeats: int
    is_narrowed: bool = False
    # Set in a trial.
    selection: Selection | None = None
    # By the prompt's content, since one prompt may run on several models.
    _rendered: dict[str, list[list[Message]]] = field(default_factory=dict, init=False)

    def narrowed(
        self,
        variants: list[Variant] | Lineup,
        case_ids: set[str],
        repeats: int,
        selection: Selection | None = None,
    ) -> "Experiment":
        """The same experiment on other variants and some of its cases."""
        kept = [case.id in case_ids for case in self.dataset.cases]
        cases = replace(self.dataset, cases=[*compress(self.dataset.cases, kept)])
        lineup = variants if isinstance(variants, Lineup) else Lineup(variants)
        part = replace(
            self,
            lineup=lineup,
            dataset=cases,
            repeats=repeats,
            is_narrowed=True,
            selection=selection,
        )
        # Filling them again would miss a variable that only the other cases give.
        part._rendered.update(
            {key: [*compress(each, kept)] for key, each in self._rendered.items()}
        )
        return part

    def reuse_messages(self, other: "Experiment") -> None:
        """Take over what another experiment on the same cases has filled of these prompts."""
        shared = {digest(v.content) for v in self.lineup.variants} & other._rendered.keys()
        self._rendered.update({key: other._rendered[key] for key in shared})

    def messages(self, variant: Variant) -> list[list[Message]]:
        """What the variant sends for each case. Raises `InputError` if it cannot be filled."""
        if (key := digest(variant.content)) not in self._rendered:
            path = shown(self.project.prompt_directory / variant.file)
            file = path if variant.role == "variant" else variant.id
            self._rendered[key] = render_all(variant, file, self.dataset)
        return self._rendered[key]

    @property
    def call_count(self) -> int:
        return len(self.lineup.variants) * len(self.dataset.cases) * self.repeats

    @property
    def scored_fields(self) -> list[str]:
        """The fields that some case expects, in the contract's order."""
        cases = self.dataset.cases
        return [name for name in self.contract.fields if any(name in c.labels for c in cases)]

    @cached_property
    def score_names(self) -> list[str]:
        """All that gives an answer a named score: rubrics, own checks, tool calls and criteria."""
        cases = self.dataset.cases
        calls = [TOOL_CALLS] * any(case.expected_tool_calls is not None for case in cases)
        criteria = [CRITERIA] * any(case.other and case.column("Criteria") for case in cases)
        return [*self.contract.rubric_names, *calls, *criteria]

    @cached_property
    def idle_rubrics(self) -> list[str]:
        """The rubrics that grade no case."""
        cases = self.dataset.cases
        return [r.name for r in self.contract.rubrics if not any(map(r.criteria_for, cases))]

    def validate(self) -> None:
        """Raise every way in which the parts do not fit together."""
        problems = Problems([*self._floors_on_nothing(), *self._bad_patterns()])
        problems.extend(question_faults(self.project, self.contract.rubrics, self.dataset.cases))
        problems.extend(self._meaning_without_embedding())
        if self.call_count > MAX_CALLS:
            problems.append(
                f"{self.call_count:,} calls are over the limit of {MAX_CALLS:,}. Split the run."
            )
            problems.raise_any()
        for variant in {variant.prompt_id: variant for variant in self.lineup.variants}.values():
            with problems.collect():
                self.messages(variant)
        problems.extend(self._check_expected_calls())
        if not self.contract.extracted_fields:
            problems.extend(
                f"{file}: has an extract, but no field to apply it to. Set Contract.TextField, or "
                "give the field an Extract in Contract.Match."
                for file in sorted({v.file for v in self.lineup.variants if v.extract})
            )
        formats = {sampling_of(self.project, v).response_format for v in self.lineup.variants}
        if self.contract.is_plain_text and formats != {"none"}:
            problems.append(
                "ResponseFormat asks for JSON, but Contract.Format is text. Remove one of them."
            )
        problems.raise_any()

    def _check_expected_calls(self) -> list[str]:
        """Return the calls that no offered tool allows, and remark on flaws in the labels."""
        cases = [case for case in self.dataset.cases if case.expected_tool_calls is not None]
        remarks, problems, seen = self.lineup.remarks, list[str](), []
        # Nobody can edit a baseline, so one that lacks a tool only fails those cases.
        for variant in (v for v in self.lineup.variants if cases and v.role == "variant"):
            if (tools := variant.tools or self.contract.tools) not in seen:
                seen.append(tools)
                problems += tools_not_offered(cases, tools, variant.file)
                remarks += [flaw for flaw in label_flaws(cases, tools) if flaw not in remarks]
        return [f"{shown(self.project.dataset_path)}, {p}" for p in dict.fromkeys(problems)]

    def _bad_patterns(self) -> Iterator[str]:
        for keyword, place in self._keyword_patterns().items():
            try:
                compile_pattern(keyword[1:-1])
            except ValueError as error:
                yield (
                    f"{place}: {keyword} is {error}. Correct it, or drop a slash from its ends "
                    "to have it sought as text."
                )

    def _keyword_patterns(self) -> dict[str, str]:
        """Return each keyword that is a pattern, with the first place that has it."""
        file, places = shown(self.project.dataset_path), dict[tuple[str, ...], str]()
        for case in self.dataset.cases:
            if case.must_contain not in places:
                places[case.must_contain] = f"{file}, case {case.id}, MustContainKeywords"
            if case.forbidden not in places:
                places[case.forbidden] = f"{file}, case {case.id}, ForbiddenKeywords"
        for rubric in self.contract.rubrics:
            for criterion in (c for c in rubric.criteria if c.check == "leaks_nothing"):
                places[tuple(criterion.phrases)] = f"The rubric {rubric.name}, {criterion.name}"
        return {k: at for some, at in reversed(places.items()) for k in some if keyword_pattern(k)}

    def _meaning_without_embedding(self) -> Iterator[str]:
        for path, rule in self.contract.match.items():
            if rule.kind == "meaning" and not self.project.settings.embedding:
                yield (
                    f"{shown(self.project.config)}, Contract.Match.{path}: As: meaning needs an "
                    "embedding model. Add an Embedding section with the keys of Llm."
                )

    def _floors_on_nothing(self) -> Iterator[str]:
        gate, cases = self.project.settings.gate, self.dataset.cases
        rubrics = [name for name in self.score_names if name not in self.idle_rubrics]
        for key, floors, known in [
            ("MinFieldAccuracy", gate.min_field_accuracy, self.scored_fields),
            ("MinRubricScore", gate.min_rubric_score, rubrics),
            ("MinTagPassRate", gate.min_tag_pass_rate, {tag for c in cases for tag in c.tags}),
        ]:
            for name in floors:
                if name.casefold() not in map(str.casefold, known):
                    yield f"Gate.{key}: no case has {name}. {suggestion(name, known)}"
