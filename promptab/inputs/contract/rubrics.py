"""What an answer is graded on: a rubric's weighted criteria, and a case's own."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from promptab.errors import InputError
from promptab.inputs.cells import as_nested
from promptab.inputs.documents import parse_yaml
from promptab.inputs.files import shown
from promptab.inputs.patterns import compile_pattern
from promptab.inputs.project import Project
from promptab.inputs.prompts.templates import (
    MissingValue,
    Template,
    TemplateError,
    compile_template,
)
from promptab.inputs.prompts.values import Sources
from promptab.inputs.settings.sections import Positive, Rate, Section, Texts, read_section
from promptab.records.case import Case
from promptab.records.check_result import CRITERIA
from promptab.text import excerpt, listing, squash

CheckName = Literal[
    "refuses_when_expected",
    "says_any",
    "leaks_nothing",
    "cites_required",
    "invents_no_source",
    "quotes_exactly",
    "judge",
]
_ADD_A_JUDGE = "the settings name none. Add a Judge section with the keys of Llm"
_OUTPUT = re.compile(r"\{\{[-+]?(.*?)-?\}\}", re.DOTALL)
_JSON_LIST = re.compile(r"""\[\s*["'\]{]""")
_BULLET = re.compile(r"^\s*([-*\u2022]|\d+[.)])\s+")


class Criterion(Section):
    name: str
    check: CheckName
    weight: Positive = 1
    required: bool = False
    when: Literal["always", "should_refuse", "should_answer"] = "always"
    phrases: Texts = ()
    # Turns off the common wordings that a list of stock phrases about refusals stands for.
    only_phrases: bool = False
    question: str = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.check in ("refuses_when_expected", "says_any") and not self.phrases:
            raise ValueError(f"the check {self.check} needs phrases")
        if self.check == "judge" and not self.question:
            raise ValueError("the check judge needs a question")
        _templates(self.question)
        return self


class Rubric(Section):
    name: str
    cases_with: Literal["ShouldRefuse", "Sources"] | None = None
    threshold: Rate = 1
    citation_pattern: str = r"\[([^\[\]]+)\](?!\()"
    citation_field: str | None = None
    criteria: tuple[Criterion, ...] = Field(min_length=1)

    def criteria_for(self, case: Case) -> list[Criterion]:
        has = {"ShouldRefuse": case.should_refuse is not None, "Sources": bool(case.sources)}
        if self.cases_with and not has[self.cases_with]:
            return []
        situation = "should_refuse" if case.should_refuse else "should_answer"
        return [c for c in self.criteria if c.when in ("always", situation)]

    @field_validator("citation_pattern")
    @classmethod
    def _one_group(cls, pattern: str) -> str:
        if compile_pattern(pattern).groups != 1:
            raise ValueError("needs exactly one group, around the source's id")
        return pattern


def read_rubric(project: Project, written: str) -> Rubric:
    path = project.path(written)
    data = parse_yaml(project.files.read_text(path), shown(path))
    rubric = read_section(Rubric, data, shown(path))
    judged = [criterion.name for criterion in rubric.criteria if criterion.check == "judge"]
    if judged and not project.settings.judge:
        raise InputError(
            f'{shown(path)}: "{judged[0]}" is put to a judge, but {_ADD_A_JUDGE}, '
            "or remove the criterion."
        )
    return rubric


def own_criteria(case: Case) -> list[Criterion]:
    """A case's `Criteria`: a list, or a text with one on each line. Raises ValueError."""
    written = case.other and case.column("Criteria")
    if not written:
        return []
    if isinstance(written, str) and _JSON_LIST.match(written.strip()):
        if not (written := as_nested(written)):
            raise ValueError("is an empty list. Leave the cell blank")
    elif isinstance(written, str):
        written = [_BULLET.sub("", line) for line in written.splitlines() if line.strip()]
    if not isinstance(written, list) or not all(isinstance(q, str) and q.strip() for q in written):
        raise ValueError('should be a question, or a list like ["Is it polite?", "Is it short?"]')
    return [_asking(question) for question in dict.fromkeys(q.strip() for q in written)]


class Filled(NamedTuple):
    """A question for one case."""

    text: str
    # With `<name>` in place of each value, so that it holds only its author's words.
    outline: str


def fill_question(question: str, case: Case, message_column: str | None) -> Filled:
    """Raises `TemplateError`."""
    whole, outline, bare = _templates(question)
    if not whole:
        return Filled(question, question)
    values = _values(case, message_column)
    return Filled(whole.fill(values), outline.fill(values) if outline else bare)


def question_faults(
    project: Project, rubrics: Sequence[Rubric], cases: Sequence[Case]
) -> Iterator[str]:
    """Name each question that could not be put to the judge, with its cases."""
    dataset, column = shown(project.dataset_path), project.settings.experiment.message_column
    files = [shown(project.path(file)) for file in project.settings.contract.rubrics]
    # The ids of the cases, by the place and the fault.
    faults: dict[tuple[str, str], list[str]] = defaultdict(list)
    asked: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        for file, rubric in zip(files, rubrics, strict=False):
            for criterion in rubric.criteria_for(case):
                if criterion.check == "judge":
                    asked[f'{file}, "{criterion.name}"', criterion.question].append(case)
        try:
            for criterion in own_criteria(case):
                asked[f"{dataset}, Criteria", criterion.question].append(case)
        except ValueError as error:
            faults[f"{dataset}, Criteria", str(error)].append(case.id)
    if any(place == f"{dataset}, Criteria" for place, _ in asked):
        if not project.settings.judge:
            yield (
                f"{dataset}: Criteria are put to a judge, but {_ADD_A_JUDGE}. If the column is "
                'your own, give it another name in Experiment.Columns: {"Remark": "Criteria"}.'
            )
        checks = [written.rpartition(":")[2] for written in project.settings.contract.checks]
        if CRITERIA in map(squash, [*checks, *(rubric.name for rubric in rubrics)]):
            yield (
                f"{shown(project.config)}, Contract: a rubric or a check is named {CRITERIA}, as "
                "is the score of the cases' Criteria. Rename it."
            )
    for (place, question), some in asked.items():
        for fault, case_id in _unfilled(question, some, cases, column):
            faults[place, fault].append(case_id)
    for (place, fault), ids in faults.items():
        yield f"{place}, on {listing(list(dict.fromkeys(ids)), 5)}: {fault}."


def _unfilled(
    question: str, cases: Sequence[Case], every_case: Sequence[Case], column: str | None
) -> Iterator[tuple[str, str]]:
    """Yield each fault in filling a question, with its case's id."""
    if not (template := _templates(question).whole):
        return
    # In an `if`, a misspelled name would be false for every case, and raise nothing.
    unknown = [k for k in template.names if not any(k in _values(c, column) for c in every_case)]
    for case in cases:
        try:
            fill_question(question, case, column)
            if unknown and unknown != ["reference"]:
                raise MissingValue(*template.names[next(k for k in unknown if k != "reference")])
        except MissingValue as error:
            names = listing(sorted(_values(case, column)))
            yield f"{error}. A question can use {names}", case.id
        except TemplateError as error:
            yield str(error), case.id


def _values(case: Case, message_column: str | None) -> dict[str, Any]:
    """What a question can be filled with, by squashed name."""
    values = case.values
    if case.sources and values["sources"] is case.sources:
        values["sources"] = Sources(case.sources)
    if case.message and message_column:
        values[squash(message_column)] = case.message
    if (reference := case.column("Reference")) is not None:
        values["reference"] = reference
    if case.expected:
        values["expected"] = case.expected
    return values | {f"expected{squash(name)}": value for name, value in case.expected.items()}


class _Templates(NamedTuple):
    # Each is None if it has nothing to fill.
    whole: Template | None
    outline: Template | None
    outline_text: str


@lru_cache(maxsize=1024)
def _templates(question: str) -> _Templates:
    text = _OUTPUT.sub(lambda found: f"<{found[1].strip()}>", question)
    try:
        return _Templates(compile_template(question, None), compile_template(text, None), text)
    except TemplateError as error:
        # The rest of its message is a remedy for prompts.
        said = str(error).partition(". To send")[0]
        raise ValueError(
            f'"{excerpt(question)}" is {said}. To send braces as they are, put them between '
            "{% raw %} and {% endraw %}"
        ) from None


@lru_cache(maxsize=1024)
def _asking(question: str) -> Criterion:
    _templates(question)
    return Criterion(name=excerpt(question, 200), check="judge", question=question)
