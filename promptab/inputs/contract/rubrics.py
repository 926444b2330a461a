"""What an answer is graded on: a rubric's weighted criteria, and a case's own."""

import re
from functools import lru_cache
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from promptab.errors import InputError
from promptab.inputs.cells import as_nested
from promptab.inputs.contract.questions import question_templates
from promptab.inputs.contract.text_values import BULLET
from promptab.inputs.documents import parse_yaml
from promptab.inputs.files import shown
from promptab.inputs.patterns import compile_pattern
from promptab.inputs.project import Project
from promptab.inputs.settings.sections import Positive, Rate, Section, Texts, read_section
from promptab.records.case import Case
from promptab.text import excerpt

CheckName = Literal[
    "refuses_when_expected",
    "says_any",
    "leaks_nothing",
    "cites_required",
    "invents_no_source",
    "quotes_exactly",
    "judge",
]
ADD_A_JUDGE = "the settings name none. Add a Judge section with the keys of Llm"
_JSON_LIST = re.compile(r"""\[\s*["'\]{]""")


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
    # Whether only a right answer can meet the question. Left out, its English wording decides.
    correctness: bool | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.check in ("refuses_when_expected", "says_any") and not self.phrases:
            raise ValueError(f"the check {self.check} needs phrases")
        if self.check == "judge" and not self.question:
            raise ValueError("the check judge needs a question")
        question_templates(self.question)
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
            f'{shown(path)}: "{judged[0]}" is put to a judge, but {ADD_A_JUDGE}, '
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
        written = [BULLET.sub("", line) for line in written.splitlines() if line.strip()]
    if not isinstance(written, list) or not all(isinstance(q, str) and q.strip() for q in written):
        raise ValueError('should be a question, or a list like ["Is it polite?", "Is it short?"]')
    return [_asking(question) for question in dict.fromkeys(q.strip() for q in written)]


@lru_cache(maxsize=1024)
def _asking(question: str) -> Criterion:
    question_templates(question)
    return Criterion(name=excerpt(question, 200), check="judge", question=question)
