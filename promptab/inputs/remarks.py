"""What was probably meant to have an effect and has none. `check` and `run` both say it."""

import re
from collections.abc import Iterator

from promptab.inputs.cases.columns import expected_column, how_to_map
from promptab.inputs.experiment import Experiment
from promptab.inputs.prompts.rendering import MESSAGE, Renderer
from promptab.records.case import is_expectation
from promptab.text import listing, nearest, squash

# Columns that have a meaning to us, but are kept like the user's own.
_NAMED_COLUMNS = ("Reference", "Criteria", "Group")
_SINGLE_BRACES = re.compile(r"(?<!\{)\$?\{ ?(\w[\w -]{0,80})\}")


def remarks_on(experiment: Experiment) -> list[str]:
    finders = _unscored_labels, _numbered_labels, _near_misses, _unfilled, _judge_elsewhere
    return [remark for find in finders for remark in find(experiment)]


def used_variables(experiment: Experiment) -> set[str]:
    """Return the squashed names that any prompt fills."""
    return {name for variant in experiment.lineup.variants for name in Renderer(variant).names}


def _is_read(experiment: Experiment, column: str) -> bool:
    """Whether a prompt, the judge or one of the user's own checks may read an own column."""
    contract, name = experiment.contract, squash(column)
    questions = " ".join(c.question for rubric in contract.rubrics for c in rubric.criteria)
    judged = {"reference", *map(squash, re.findall(r"\{\{\s*(\w+)", questions))}
    is_judged = experiment.project.settings.judge and name in judged
    return bool(contract.checks or is_judged) or name in used_variables(experiment)


def _unscored_labels(experiment: Experiment) -> Iterator[str]:
    for column, field in experiment.dataset.unscored_labels.items():
        if not _is_read(experiment, column):
            yield (
                f"The column {column} looks like a label, but is not scored. "
                f"{how_to_map(column, field)}."
            )


def _judge_elsewhere(experiment: Experiment) -> Iterator[str]:
    llm, judge = experiment.project.settings.llm, experiment.project.settings.judge
    is_unplaced = judge and not judge.model_fields_set & {"provider", "base_url", "function"}
    if judge and is_unplaced and judge.address != llm.address:
        yield (
            f"Judge names no server and inherits none from Llm, so it is asked at {judge.address}. "
            "Set Judge.Provider and Judge.BaseUrl to say where it runs."
        )


def _numbered_labels(experiment: Experiment) -> Iterator[str]:
    """Public sets number their classes, and only Parquet says what the numbers stand for."""
    for field in experiment.scored_fields:
        names = experiment.contract.fields[field].labels
        labels = (case.labels[field] for case in experiment.dataset.cases if field in case.labels)
        if names and not any(map(str.isdigit, names)) and all(map(str.isdigit, labels)):
            yield (
                f"{expected_column(field)} holds numbers, but the schema lists names "
                f"({listing(list(names), 4)}), so no answer can pass. Write the names in the file."
            )


def _near_misses(experiment: Experiment) -> Iterator[str]:
    dataset, mapping = experiment.dataset, experiment.project.settings.experiment.columns
    present = set(map(squash, [*dataset.columns, *dataset.expectations, *mapping]))
    absent = [name for name in _NAMED_COLUMNS if squash(name) not in present]
    for column in dataset.columns:
        name, meant = squash(column), nearest(column, absent, cutoff=0.8)
        # `Preference` and `Reference no` are near as well, and mean something else.
        if not meant or name[0] != meant[0].lower() or abs(len(name) - len(meant)) > 1:
            continue
        is_bibliography = name == "references" and any(column in c.nested for c in dataset.cases)
        is_mapped = name in map(squash, mapping.values())
        if not (is_bibliography or is_mapped or _is_read(experiment, column)):
            yield (
                f"The column {column} is only kept for slicing. Did you mean {meant}? "
                f'If so, add {{"{meant}": "{column}"}} to Experiment.Columns.'
            )


def _unfilled(experiment: Experiment) -> Iterator[str]:
    """Name the variables that a prompt writes as Python or a shell would."""
    prompts = {v.prompt_id: v for v in experiment.lineup.variants if v.role == "variant"}
    for prompt_id, prompt in prompts.items():
        written = {m[0]: m[1].strip() for m in _SINGLE_BRACES.finditer(prompt.text)}
        if not written:
            continue
        renderer = Renderer(prompt)
        unused = _given_names(experiment) - renderer.names.keys()
        if renderer.uses_message:
            unused -= _message_names(experiment)
        if found := [text for text, name in written.items() if squash(name) in unused]:
            name = written[found[0]].replace(" ", "_").replace("-", "_")
            is_declared = prompt.variables or "variables" in prompt.header.lower()
            declare = ", and list it under `variables`" if is_declared else ""
            yield (
                f"{prompt_id} sends {listing(found)} as written, since only double braces are "
                f"filled. Write {{{{ {name} }}}}{declare}."
            )


def _message_names(experiment: Experiment) -> set[str]:
    return {MESSAGE, squash(experiment.project.settings.experiment.message_column or MESSAGE)}


def _given_names(experiment: Experiment) -> set[str]:
    cases = experiment.dataset.cases
    names = {name for case in cases for name in (*case.other, *case.variables)}
    names |= {"sources" for case in cases if case.sources}
    if any(case.message for case in cases):
        names |= _message_names(experiment)
    return {squash(name) for name in names if not is_expectation(name)}
