"""By hand, with no schedule. This flow does what `promptab improve` does."""

from promptab.orchestration.improving import improve

__all__ = ["improve"]
