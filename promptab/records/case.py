"""A case, and a set of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from promptab.text import digest, fold_keyword, fold_label, squash

# Both as in OpenAI's API.
Message = dict[str, Any]
Tool = dict[str, Any]
NOTHING: Mapping[str, Any] = {}
_EXPECTATIONS = {
    "mustcontainkeywords",
    "forbiddenkeywords",
    "shouldrefuse",
    "requiredcitations",
    "reference",
    "criteria",
}


@lru_cache(maxsize=4096)
def is_expectation(name: str) -> bool:
    """Whether a column or variable of this name says what is expected, so no prompt may use it."""
    return squash(name).startswith("expected") or squash(name) in _EXPECTATIONS


def _nothing() -> Mapping[str, Any]:
    # Shared, since most cases leave most of these empty and a set can be large.
    return NOTHING


@dataclass(slots=True)
class Case:
    id: str = ""
    message: str = ""
    history: tuple[Message, ...] = ()
    variables: Mapping[str, Any] = field(default_factory=_nothing)
    # The right value of each field as JSON, and as canonical text for hashes, slices and tables.
    expected: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    # The fields that are compared character for character, in whole or in part.
    exact_fields: tuple[str, ...] = ()
    # None where the case says nothing of tool calls, and empty where it expects none.
    expected_tool_calls: tuple[dict[str, Any], ...] | None = None
    must_contain: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    should_refuse: bool | None = None
    sources: Mapping[str, str] = field(default_factory=_nothing)
    required_citations: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    critical: bool = False
    tools: tuple[Tool, ...] = ()
    # The user's own columns as text, and again as JSON those that hold a list or an object.
    other: dict[str, str] = field(default_factory=dict)
    nested: Mapping[str, Any] = field(default_factory=_nothing)
    # Own columns that the file names as an expectation, and the settings otherwise.
    withheld: tuple[str, ...] = ()

    @property
    def turns(self) -> tuple[Message, ...]:
        if not self.message:
            return self.history
        return (*self.history, {"role": "user", "content": self.message})

    @property
    def values(self) -> dict[str, Any]:
        """What a prompt's variables can be filled with, by squashed name. Never an expectation."""
        values = {squash(name): self.nested.get(name, self.other[name]) for name in self._inputs()}
        if self.sources:
            values["sources"] = self.sources
        for name, value in self.variables.items():
            if not is_expectation(name):
                values[squash(name)] = value
        if self.message:
            values["usermessage"] = self.message
        return values

    @property
    def question(self) -> tuple[object, ...]:
        """What is asked, as against what is expected."""
        asked = self.history, self.message, _sorted(self.variables), list(self.sources.items())
        return (*asked, _canonical(self.tools)) if self.tools else asked

    def column(self, name: str) -> Any:
        """The value of an own column, such as `Reference`, in any spelling. None if it is blank."""
        written = next((own for own in self.other if squash(own) == squash(name)), None)
        if written is None or not self.other[written].strip():
            return None
        return self.nested.get(written, self.other[written])

    def made_id(self, with_columns: bool) -> str:
        """Return an id that depends only on what is asked. Own columns count if `with_columns`."""
        columns = with_columns and _sorted({name: self.other[name] for name in self._inputs()})
        return f"m-{digest((self.question, columns) if columns else self.question)[:10]}"

    def _inputs(self) -> list[str]:
        """Return the names of the own columns that a prompt may use."""
        return [n for n in self.other if not is_expectation(n) and n not in self.withheld]

    def hash(self) -> str:
        """The same in any format and order. Empty parts are left out, so new kinds can come."""
        parts = {
            "message": self.message,
            "history": self.history,
            "variables": _sorted(self.variables),
            "expected": sorted([(name, fold_label(v)) for name, v in self.labels.items()]),
            "exact": self.exact_fields
            and _canonical({name: self.expected[name] for name in self.exact_fields}),
            "must_contain": sorted(map(fold_keyword, self.must_contain)),
            "forbidden": sorted(map(fold_keyword, self.forbidden)),
            "should_refuse": self.should_refuse is not None and str(self.should_refuse),
            "sources": list(self.sources.items()),
            "required_citations": sorted(self.required_citations),
            "tags": sorted(self.tags),
            "critical": self.critical,
            "other": _sorted(self.other),
            "tools": self.tools and _canonical(self.tools),
            "expected_tool_calls": self.expected_tool_calls is not None
            and [_canonical(self.expected_tool_calls)],
        }
        return digest({name: part for name, part in parts.items() if part})[:16]


def _sorted(named: Mapping[str, Any]) -> list[tuple[str, Any]]:
    if not named:
        return []
    return sorted(
        [
            (squash(name), value if isinstance(value, str) else digest(_canonical(value)))
            for name, value in named.items()
            if value != ""
        ]
    )


def _canonical(value: Any) -> Any:
    """Return JSON data without what differs by format: key order, null keys, trailing zeros."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in sorted(value.items()) if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    # A subclass of str is a number or a truth value as it was typed.
    if type(value) is str:
        return f'"{value}"'
    text = str(value).lower()
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


@dataclass(eq=False, repr=False)
class Dataset:
    cases: list[Case]
    excluded: list[str]
    # The names of the user's own columns, and of those that hold expectations, as written.
    columns: tuple[str, ...] = ()
    expectations: tuple[str, ...] = ()
    # The files whose text the cases include.
    files: tuple[Path, ...] = ()
    # Own columns that look like a label, each with the unscored field that it may be for.
    unscored_labels: Mapping[str, str] = field(default_factory=_nothing)
    # No case has anything to be checked against, so a run can have no verdict.
    expects_nothing: bool = False
    # The cases that are held out, which only `confirm` may read.
    held: "Dataset | None" = None

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {case.id: case.hash() for case in self.cases}

    @property
    def hash(self) -> str:
        return hash_of_cases(self.hashes)

    @property
    def holdout_hash(self) -> str | None:
        return self.held.hash if self.held else None


def hash_of_cases(hashes: Mapping[str, str]) -> str:
    return digest(sorted(hashes.items()))
