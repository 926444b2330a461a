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
        values = {
            squash(name): self.nested.get(name, text)
            for name, text in self.other.items()
            if not is_expectation(name) and name not in self.withheld
        }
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
        return self.history, self.message, _sorted(self.variables), list(self.sources.items())

    def hash(self) -> str:
        """The same in any format and order. Empty parts are left out, so new kinds can come."""
        parts = {
            "message": self.message,
            "history": self.history,
            "variables": _sorted(self.variables),
            "expected": sorted([(name, fold_label(v)) for name, v in self.labels.items()]),
            "must_contain": sorted(map(fold_keyword, self.must_contain)),
            "forbidden": sorted(map(fold_keyword, self.forbidden)),
            "should_refuse": self.should_refuse is not None and str(self.should_refuse),
            "sources": list(self.sources.items()),
            "required_citations": sorted(self.required_citations),
            "tags": sorted(self.tags),
            "critical": self.critical,
            "other": _sorted(self.other),
        }
        return digest({name: part for name, part in parts.items() if part})[:16]


def _sorted(named: Mapping[str, str]) -> list[tuple[str, str]]:
    return sorted([(squash(name), text) for name, text in named.items() if text]) if named else []


@dataclass(eq=False, repr=False)
class Dataset:
    cases: list[Case]
    excluded: list[str]
    # The names of the user's own columns, and of those that hold expectations, as written.
    columns: tuple[str, ...] = ()
    expectations: tuple[str, ...] = ()
    # The files whose text the cases include.
    files: tuple[Path, ...] = ()

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {case.id: case.hash() for case in self.cases}

    @property
    def hash(self) -> str:
        return hash_of_cases(self.hashes)


def hash_of_cases(hashes: Mapping[str, str]) -> str:
    return digest(sorted(hashes.items()))
