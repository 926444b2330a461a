"""Which cases count as one unit of evidence: those that share a `Group`, or a request."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from promptab.inputs.prompts.rendering import MESSAGE, Renderer
from promptab.records.call import grouped
from promptab.records.case import Case
from promptab.records.prompt import Prompt
from promptab.text import squash

# For each case that is not alone, the id of one case of its group, which names the group.
Groups = Mapping[str, str]
NO_GROUPS: Groups = {}


class Total(NamedTuple):
    """The sum of a group's values, and how many cases it has."""

    value: float
    cases: int


def find_groups(cases: Sequence[Case], prompts: Iterable[Prompt]) -> Groups:
    """Join the cases that share a `Group` or send the same request, and all that these link."""
    parents: dict[str, str] = {}

    def root(case_id: str) -> str:
        while (parent := parents.setdefault(case_id, case_id)) != case_id:
            # Skipping a step keeps a long chain of links from taking quadratic time.
            parents[case_id] = parents[parent]
            case_id = parents[parent]
        return case_id

    for keyed in (_named_groups(cases), _requests(cases, prompts)):
        firsts: dict[Hashable, str] = {}
        for case_id, key in keyed:
            if (first := firsts.setdefault(key, case_id)) != case_id:
                parents[root(case_id)] = root(first)
    return {case_id: root(case_id) for case_id in parents}


def count_groups(cases: int, groups: Groups) -> int:
    """Count the groups among a whole set's cases. A case that is alone is one."""
    return cases - len(groups) + len(set(groups.values()))


def members(case_ids: Iterable[str], groups: Groups) -> list[list[str]]:
    """Return each group's cases, with the groups in the order of their first cases."""
    return list(grouped(case_ids, lambda case_id: groups.get(case_id, case_id)).values())


def group_totals(values: Mapping[str, float], groups: Groups) -> list[Total]:
    """Add up the cases' values by group. Empty if each of these cases is alone."""
    if not groups:
        return []
    found = members(values, groups)
    if len(found) == len(values):
        return []
    # Rounded, so that thirds which cancel out are no change.
    return [Total(round(math.fsum([values[c] for c in ids]), 9), len(ids)) for ids in found]


def _named_groups(cases: Sequence[Case]) -> Iterator[tuple[str, Hashable]]:
    if "group" in map(squash, {name for case in cases for name in case.other}):
        for case in cases:
            if (name := case.column("Group")) is not None:
                yield case.id, str(name).strip()


def _requests(cases: Sequence[Case], prompts: Iterable[Prompt]) -> Iterator[tuple[str, Hashable]]:
    """Yield what each case sends, unless its message alone tells it from the others."""
    messages = Counter([case.message for case in cases])
    if len(messages) == len(cases):
        return
    used = sorted({name for prompt in prompts for name in Renderer(prompt).names} - {MESSAGE})
    for case in cases:
        if messages[case.message] > 1:
            values = case.values if used else {}
            rest = case.history, case.tools, [values.get(name, "") for name in used]
            yield case.id, (case.message, to_json(rest))
