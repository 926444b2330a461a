"""What the checks made of one answer."""

from dataclasses import dataclass, field
from typing import Any

from promptab.records.check_result import CheckResult


@dataclass(slots=True)
class Score:
    # The answer's fields in the contract's spelling. None if it has no text that fits.
    parsed: dict[str, Any] | None
    results: tuple[CheckResult, ...]
    # The results that did not pass. Most answers have none, and are asked about many times.
    failures: tuple[CheckResult, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.failures = tuple([result for result in self.results if not result.passed])

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple([f.reason for f in self.failures if f.reason]) if self.failures else ()

    @property
    def forbidden(self) -> tuple[str, ...]:
        """The forbidden keywords that the answer holds."""
        for failure in self.failures:
            if failure.kind == "forbidden":
                return failure.keywords
        return ()

    @property
    def is_safe(self) -> bool:
        """Whether the answer fits the contract and holds no forbidden keyword."""
        return not (self.failures and any(f.kind in ("format", "forbidden") for f in self.failures))
