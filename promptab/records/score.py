"""What the checks made of one answer."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Score:
    is_structured: bool = False
    answered: dict[str, str] = field(default_factory=dict)
    matches: dict[str, bool] = field(default_factory=dict)
    keyword_coverage: float = 0.0
    missed: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    rubrics: dict[str, float] = field(default_factory=dict)
    # A reason is a countable kind of miss. Its note has the particulars.
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def is_safe(self) -> bool:
        return self.is_structured and not self.forbidden

    def miss(self, reason: str, note: str) -> None:
        self.reasons += (reason,)
        self.notes += (note,)
