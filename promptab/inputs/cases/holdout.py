"""Splitting the held-out cases from the working ones.

A case's side depends on that case alone, so no edit of another case can move it.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from promptab.errors import InputError
from promptab.inputs.cases.dataset import load_dataset
from promptab.inputs.contract.contract import Contract
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.records.case import Case, Dataset
from promptab.text import digest, fold, listing


def case_key(case: Case) -> str:
    """Identify a case by what it asks, whatever its id, labels and place in the file."""
    asked = replace(case, message=fold(case.message))
    return asked.made_id(with_columns=not case.message).removeprefix("m-")


def unit_key(case: Case) -> str:
    """Identify the cases that stay on one side: a `Group`, or else those that ask the same."""
    name = case.column("Group")
    return case_key(case) if name is None else digest(["group", str(name).strip()])[:10]


def keys_of(cases: Iterable[Case]) -> set[str]:
    """Return the keys of these cases and their groups, which outlast a new id or a removal."""
    return {key(case) for case in cases for key in (case_key, unit_key)}


def split_share(
    dataset: Dataset, share: float, salt: str = "", retired: Collection[str] = ()
) -> Dataset:
    """Return the working cases, with about this share of the groups as their `held`.

    Each `salt` gives an independent split. A critical case is never held, since every run must
    check it, and neither is one whose key is `retired`.
    """
    working, held = list[Case](), list[Case]()
    for case in dataset.cases:
        unit = unit_key(case)
        is_drawn = int(digest(["holdout", salt, unit])[:12], 16) < share * 16**12
        is_retired = retired and (unit in retired or case_key(case) in retired)
        (held if is_drawn and not (case.critical or is_retired) else working).append(case)
    return _divided(dataset, working, held)


def split_off(
    project: Project, contract: Contract, dataset: Dataset, retired: Collection[str]
) -> Dataset:
    """Return the working cases, with those that `Experiment.Holdout` names as their `held`."""
    share = project.settings.experiment.holdout
    if not isinstance(share, float):
        return _with_file(project, contract, dataset)
    split = split_share(dataset, share, retired=retired)
    if not split.cases:
        raise InputError(
            f"Experiment.Holdout: {share:g} holds out every case of {shown(project.dataset_path)}, "
            "since a Group, or cases with one message, stay together. Lower it, give the cases "
            "more groups, or name a file of held-out cases."
        )
    return split


def _with_file(project: Project, contract: Contract, dataset: Dataset) -> Dataset:
    settings, path = project.settings, project.holdout_path
    assert path
    named = settings.experiment.model_copy(update={"dataset_path": str(path), "exclude_cases": ()})
    own = load_dataset(
        replace(project, settings=settings.model_copy(update={"experiment": named})), contract
    )
    keys = keys_of(own.cases)
    if shared := [c.id for c in dataset.cases if case_key(c) in keys or unit_key(c) in keys]:
        raise InputError(
            f"{shown(project.dataset_path)}, {listing(shared)}: the holdout {shown(path)} has the "
            "same request or Group. Keep each case, and each group, in one of the two files."
        )
    return _divided(replace(dataset, files=(*dataset.files, *own.files)), dataset.cases, own.cases)


def _divided(dataset: Dataset, working: list[Case], held: list[Case]) -> Dataset:
    return replace(dataset, cases=working, held=replace(dataset, cases=held, held=None))
