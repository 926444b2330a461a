"""The cases that the champion was judged on, and what has become of them."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from promptab.decision.summary import Fate
from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.rubrics import own_criteria
from promptab.inputs.prompts.rendering import Renderer, RenderError
from promptab.inputs.prompts.templates import has_jinja
from promptab.records.case import NOTHING, Case, Dataset, hash_of_cases
from promptab.records.variant import Variant
from promptab.store.champion import Promotion
from promptab.text import digest, listing, squash

_FOR_THE_JUDGE = ("reference", "criteria")


class CaseHash(NamedTuple):
    """What decides a case's outcome under one prompt. A part that does not apply is empty."""

    # The turns, the sources and the expectations.
    own: str
    # The prompt, filled with the case's variables.
    filled: str
    # The other columns, where the user's own checks or a judge's question could read them.
    columns: str

    def differences(self, other: "CaseHash") -> set[str]:
        parts = zip(self._fields, self, other, strict=True)
        return {name for name, ours, theirs in parts if ours and theirs and ours != theirs}


class JudgedCases(NamedTuple):
    # The recorded outcomes that a run can be compared with.
    outcomes: dict[str, int | float]
    # The cases that no longer hold a challenger to the champion's results.
    dropped: dict[str, Fate]


def case_hashes(prompt: Variant, contract: Contract, dataset: Dataset) -> dict[str, str]:
    renderer = Renderer(prompt)
    hashes = {case.id: ":".join(_hash(case, renderer, contract)) for case in dataset.cases}
    return dict(sorted(hashes.items()))


def judged_cases(champion: Promotion, contract: Contract, dataset: Dataset) -> JudgedCases:
    """A case that has since been held out is not compared, and does not count as dropped."""
    recorded = champion.outcomes | champion.example_outcomes
    if not dataset.held:
        return _judged(champion, recorded, contract, dataset)
    working = dataset.hashes
    moved = [c for c in dataset.held.cases if c.id in recorded and c.id not in working]
    found = _judged(champion, recorded, contract, replace(dataset, cases=[*dataset.cases, *moved]))
    outcomes = {name: share for name, share in found.outcomes.items() if name in working}
    return JudgedCases(outcomes, found.dropped)


def _judged(
    champion: Promotion, recorded: dict[str, int | float], contract: Contract, dataset: Dataset
) -> JudgedCases:
    kept = {name: dataset.hashes[name] for name in recorded if name in dataset.hashes}
    if hash_of_cases(kept) == champion.dataset_hash:
        return JudgedCases(recorded, {})
    excluded, renderer = set(dataset.excluded), Renderer(champion.prompt)
    outcomes = {name: recorded[name] for name in kept}
    dropped: dict[str, Fate] = {
        name: "excluded" if name in excluded else "removed" for name in recorded if name not in kept
    }
    for case in (case for case in dataset.cases if case.id in kept):
        fate: Fate | None = "possibly edited"
        if champion.case_hashes is not None:
            was = CaseHash(*champion.case_hashes[case.id].split(":"))
            changed = was.differences(_hash(case, renderer, contract))
            if changed - {"columns"}:
                fate = "edited"
                del outcomes[case.id]
            elif not changed:
                fate = None
        # Editing a case that the champion failed cannot hide a loss.
        if fate and recorded[case.id]:
            dropped[case.id] = fate
    return JudgedCases(outcomes, dict(sorted(dropped.items())))


def dropped_sentence(dropped: dict[str, Fate]) -> str:
    groups = (
        f"{fate}: {listing([case for case in dropped if dropped[case] == fate], 20)}"
        for fate in sorted(set(dropped.values()))
    )
    return f"Cases that the champion was judged on are now {'; '.join(groups)}."


def _hash(case: Case, renderer: Renderer, contract: Contract) -> CaseHash:
    graded_by = {n: text for n, text in case.other.items() if squash(n) in _FOR_THE_JUDGE}
    own = replace(case, variables=NOTHING, tags=(), critical=False, other=graded_by, nested=NOTHING)
    columns = Case(variables=case.variables, other=case.other)
    filled = ""
    if renderer.names:
        with suppress(RenderError):
            filled = digest(renderer.messages(case))[:16]
    criteria = [*own_criteria(case), *(c for r in contract.rubrics for c in r.criteria)]
    are_read = contract.checks or any(has_jinja(criterion.question) for criterion in criteria)
    return CaseHash(own.hash(), filled, columns.hash() if are_read else "")
