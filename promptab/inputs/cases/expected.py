"""The expected value of a field, read from its cell."""

from typing import Any

from promptab.inputs.cases.references import FileReferences
from promptab.inputs.contract.assertions import refuse_assertion
from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.expected_values import label_of, read_expected
from promptab.inputs.contract.shapes import MOST_ESCAPES
from promptab.records.case import Case
from promptab.text import fold_label


class ExpectedValues:
    def __init__(self, contract: Contract, references: FileReferences) -> None:
        self._contract = contract
        self._references = references
        self._parsed: dict[tuple[str, str], tuple[Any, str]] = {}
        self._spellings: dict[tuple[str, str], str] = {}
        exact = [path for path, rule in contract.match.items() if rule.kind == "exact"]
        self._exact = {f for f in contract.fields for p in exact if f"{p}.".startswith(f"{f}.")}

    def fill(self, field: str, case: Case, cell: object) -> None:
        shape = self._contract.fields[field]
        if cell is None and "null" not in shape.types:
            return
        known = self._parsed.get((field, cell)) if isinstance(cell, str) else None
        if known is None:
            refuse_assertion(cell, '{"AnyOf": ["the text"]}')
            value = read_expected(self._references.expand_cell(cell), shape)
            label = label_of(value, shape, room=MOST_ESCAPES)
            # One spelling per label, so that `p1` and `P1` make one slice.
            folded = label if shape.kind == "exact" else fold_label(label)
            known = value, self._spellings.setdefault((field, folded), label)
            if isinstance(cell, str):
                self._parsed[field, cell] = known
        case.expected[field], case.labels[field] = known
        if field in self._exact:
            case.exact_fields += (field,)
