"""Which part of a case each column of a dataset fills."""

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from promptab.inputs.cases.expected import ExpectedValues
from promptab.inputs.cases.fields import Fill, standard_fields
from promptab.inputs.cases.nested_keys import NestedKeys
from promptab.inputs.cases.references import FileReferences
from promptab.inputs.cells import as_any_text, as_text, as_value
from promptab.inputs.contract.contract import Contract
from promptab.records.case import Case, is_expectation
from promptab.text import listing, nearest, squash

NEAR_MISS = 0.84
_SHADOWED = " (file)"
# Near to one of our names, but common in a spreadsheet with a meaning of their own.
_OWN_WORDS = {"source", "criticality", "tool"}
_SOUNDS_LIKE_A_CHECK = re.compile(
    "^(expect|forbid|must(contain|not|include|have|say|mention)|banned(word|term|phrase))|keyword"
)


class Column(NamedTuple):
    name: str
    fill: Fill
    is_own: bool = False
    # Whether null is a value to expect here, and not a blank.
    takes_null: bool = False


def expected_column(field: str) -> str:
    return "Expected" + "".join(word[:1].upper() + word[1:] for word in re.split("[_ -]", field))


def how_to_map(column: str, field: str) -> str:
    return (
        f'To check answers against it, add {{"{expected_column(field)}": "{column}"}} to '
        f'Experiment.Columns. If it is no label, rename it there: {{"Remark": "{column}"}}'
    )


class Columns:
    """Finds the column for each name in a file, given the contract and `Experiment.Columns`."""

    def __init__(
        self, contract: Contract, mapping: Mapping[str, str], references: FileReferences
    ) -> None:
        self._references = references
        self._shapes = {expected_column(name): shape for name, shape in contract.fields.items()}
        self.nested = NestedKeys(mapping)
        is_numbered = all(re.fullmatch("[1-9][0-9]{0,2}", name) for name in mapping.values())
        # Empty unless the mapping gives every column by its position, counted from 1.
        self.positions = [int(name) for name in mapping.values()] if is_numbered else []
        self._renamed = {squash(theirs): ours for ours, theirs in mapping.items()}
        self._taken = {squash(ours) for ours in mapping}
        expected = ExpectedValues(contract, references)
        known = [Column(name, fill) for name, fill in standard_fields(references).items()]
        known += [
            Column(expected_column(f), partial(expected.fill, f), takes_null="null" in shape.types)
            for f, shape in contract.fields.items()
        ]
        self._known = {squash(column.name): column for column in known}

    def standard_name(self, written: str) -> str | None:
        """Return our name for a column of the file, or None for one of the user's own."""
        column = self._known.get(squash(self._name(written)))
        return column.name if column else None

    def takes_label_names(self, written: str) -> bool:
        """Whether a column is expected of a field that takes a label's name, not its number."""
        shape = self._shapes.get(self.standard_name(written) or "")
        if shape is None:
            return False
        shape = shape.items or shape
        if shape.labels:
            return not all(label.isdigit() for label in shape.labels)
        return "string" in shape.types or not shape.types

    def is_distinctive(self, written: str) -> bool:
        """Whether a text is the name of a column, and is unlikely to be a value."""
        if squash(written) in self._renamed:
            return True
        return is_expectation(written) and bool(
            self.standard_name(written) or re.fullmatch(r"\w+", written.strip())
        )

    def _name(self, written: str) -> str:
        if squash(written) in self._renamed:
            return self._renamed[squash(written)]
        # The mapping gives this name to another column, so this one is only kept.
        return written.strip() + (_SHADOWED if squash(written) in self._taken else "")

    def find(self, written: str) -> Column:
        """Return a name's column. Raises ValueError if it was probably meant to be one of ours."""
        name = self._name(written)
        if squash(name) in self._known:
            return self._known[squash(name)]
        if (
            not name.endswith(_SHADOWED)
            and not self.nested.is_parent(name)
            and (hint := self._hint(name))
        ):
            raise ValueError(
                f'unknown column "{name}". {hint} If it is your own, give it '
                f'another name in Experiment.Columns: {{"Remark": "{written}"}}'
            )
        is_withheld = is_expectation(written) and not is_expectation(name)
        return Column(name, partial(self._keep, name, is_withheld), is_own=True)

    def _hint(self, name: str) -> str | None:
        names = [column.name for column in self._known.values()]
        if squash(name) not in _OWN_WORDS and (meant := nearest(name, names, NEAR_MISS)):
            return f"Did you mean {meant}?"
        if _SOUNDS_LIKE_A_CHECK.search(squash(name)):
            checks = [*self._shapes, "MustContainKeywords", "ForbiddenKeywords"]
            return f"Answers are checked against {listing(checks)}."
        return None

    def _keep(self, name: str, is_withheld: bool, case: Case, cell: object) -> None:
        if isinstance(cell, str) and "{" not in cell:
            case.other[name] = as_text(cell)
        elif isinstance(value := self._references.expand_cell(cell), list | dict):
            case.other[name] = as_any_text(value)
            case.nested = {**case.nested, name: as_value(value)}
        else:
            case.other[name] = as_value(value)
        if is_withheld:
            case.withheld += (name,)
