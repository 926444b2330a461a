"""Rubrics: weighted criteria that grade an answer's text."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from promptab.errors import InputError
from promptab.inputs.documents import parse_yaml
from promptab.inputs.files import shown
from promptab.inputs.patterns import compile_pattern
from promptab.inputs.project import Project
from promptab.inputs.settings.sections import Positive, Rate, Section, Texts, read_section
from promptab.records.case import Case

CheckName = Literal[
    "refuses_when_expected",
    "says_any",
    "leaks_nothing",
    "cites_required",
    "invents_no_source",
    "quotes_exactly",
    "judge",
]


class Criterion(Section):
    name: str
    check: CheckName
    weight: Positive = 1
    required: bool = False
    when: Literal["always", "should_refuse", "should_answer"] = "always"
    phrases: Texts = ()
    question: str = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.check in ("refuses_when_expected", "says_any") and not self.phrases:
            raise ValueError(f"the check {self.check} needs phrases")
        if self.check == "judge" and not self.question:
            raise ValueError("the check judge needs a question")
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
            f'{shown(path)}: "{judged[0]}" is put to a judge, but the settings name none. '
            "Add a Judge section with the keys of Llm, or remove the criterion."
        )
    return rubric
