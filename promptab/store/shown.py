"""Finding the held-out cases among those that a run has shown, also after an edit."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property

from promptab.inputs.cases.holdout import case_key, keys_of, unit_key
from promptab.records.case import Case, Dataset
from promptab.text import fold

# The share of the shorter text's letter triples that an edit keeps.
LEAST_KEPT = 0.7


class HeldFinder:
    def __init__(self, dataset: Dataset, is_share: bool) -> None:
        """With a share, an id names one case on either side. A holdout file has ids of its own."""
        assert dataset.held
        self._held, self._is_share = dataset.held, is_share
        self._by_id = {case.id: case for case in self._held.cases}
        self._keys = keys_of(self._held.cases)
        self._key_by_hash = {
            part.hashes[case.id]: case_key(case)
            for part in (dataset, self._held)
            for case in part.cases
        }
        self._present = set(self._key_by_hash.values())

    def keys_among(self, ran: Sequence[tuple[str, Case]]) -> set[str]:
        """Return the keys of the held-out cases and groups that ran. Each case has its hash."""
        keys = [self._key_by_hash.get(hashed) or case_key(case) for hashed, case in ran]
        found = {*keys, *(unit_key(case) for _, case in ran if case.column("Group") is not None)}
        gone = [case for key, (_, case) in zip(keys, ran, strict=True) if key not in self._present]
        # A wholly new set may use the old ids again.
        trusts_ids = self._is_share and len(gone) < len(ran)
        for case in gone:
            if trusts_ids and case.id in self._by_id:
                found.add(case_key(self._by_id[case.id]))
            else:
                found.update(case_key(c) for c in self._near(case) if _is_edit(case, c))
        return found & self._keys

    def _near(self, case: Case) -> Iterator[Case]:
        """Yield the held-out cases with its id, the most of its start, and the most of its end."""
        if case.id in self._by_id:
            yield self._by_id[case.id]
        for step, texts in self._sorted.items():
            at = bisect_left(texts, (_text(case)[::step], ""))
            yield from (self._by_id[name] for _, name in texts[max(at - 1, 0) : at + 1])

    @cached_property
    def _sorted(self) -> dict[int, list[tuple[str, str]]]:
        texts = [(_text(case), case.id) for case in self._held.cases]
        return {step: sorted((text[::step], name) for text, name in texts) for step in (1, -1)}


def _text(case: Case) -> str:
    asked = [case.message, *case.variables.values(), *case.sources.values()]
    return fold(" ".join(map(str, asked if case.message else case.values.values())))


def _is_edit(one: Case, other: Case) -> bool:
    """Whether the longer text keeps most of the shorter. Other numbers make another case."""
    texts = sorted(map(_text, (one, other)), key=len)
    numbers, more_numbers = (set(re.findall(r"\d+", text)) for text in texts)
    triples, more = ({text[at : at + 3] for at in range(len(text) - 2)} for text in texts)
    return numbers <= more_numbers and len(triples & more) >= LEAST_KEPT * max(len(triples), 1)
