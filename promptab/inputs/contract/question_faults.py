"""Finding out, before any call, whether each question can be put to the judge."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from promptab.inputs.contract.questions import fill_question, question_templates, question_values
from promptab.inputs.contract.rubrics import ADD_A_JUDGE, Rubric, own_criteria
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.inputs.prompts.templates import (
    MissingValue,
    TemplateError,
)
from promptab.records.case import Case
from promptab.records.check_result import CRITERIA
from promptab.text import listing, squash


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
                f"{dataset}: Criteria are put to a judge, but {ADD_A_JUDGE}. If the column is "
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
    if not (template := question_templates(question).whole):
        return
    # In an `if`, a misspelled name would be false for every case, and raise nothing.
    unknown = [
        k for k in template.names if not any(k in question_values(c, column) for c in every_case)
    ]
    for case in cases:
        try:
            fill_question(question, case, column)
            if unknown and unknown != ["reference"]:
                raise MissingValue(*template.names[next(k for k in unknown if k != "reference")])
        except MissingValue as error:
            names = listing(sorted(question_values(case, column)))
            yield f"{error}. A question can use {names}", case.id
        except TemplateError as error:
            yield str(error), case.id
