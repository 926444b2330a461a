"""A case, and a set of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from promptab.text import digest, fold_keyword, fold_label, squash

# Both as in OpenAI's API.
Message = dict[str, Any]
Tool = dict[str, Any]
NOTHING: Mapping[str, str] = {}


def _nothing() -> Mapping[str, str]:
    # Shared, since most cases leave most of these empty and a set can be large.
    return NOTHING


@dataclass(slots=True)
class Case:
    id: str = ""
    message: str = ""
    history: tuple[Message, ...] = ()
    variables: Mapping[str, str] = field(default_factory=_nothing)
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
    other: dict[str, str] = field(default_factory=dict)

    @property
    def turns(self) -> tuple[Message, ...]:
        return (*self.history, {"role": "user", "content": self.message})

    @property
    def values(self) -> dict[str, str]:
        """What a prompt's variables can be filled with, by squashed name."""
        sources = "\n\n".join(f"[{name}] {text}" for name, text in self.sources.items())
        given = {**self.other, **({"sources": sources} if sources else {}), **self.variables}
        return {squash(name): value for name, value in given.items()}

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


class Dataset:
    def __init__(self, cases: list[Case], excluded: list[str]) -> None:
        self.cases = cases
        self.excluded = excluded

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {case.id: case.hash() for case in self.cases}

    @property
    def hash(self) -> str:
        return hash_of_cases(self.hashes)


def hash_of_cases(hashes: Mapping[str, str]) -> str:
    return digest(sorted(hashes.items()))
