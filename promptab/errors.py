"""Every failure that a user can meet, each with the exit code that scripts see."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MOST_PROBLEMS_SHOWN = 50


class PromptabError(Exception):
    exit_code = 2


class InputError(PromptabError):
    """Bad usage, settings, prompts or cases. Each problem names its place and its remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        lines = [f"- {problem}" for problem in self.problems[:MOST_PROBLEMS_SHOWN]]
        if hidden := len(self.problems) - len(lines):
            lines.append(f"- and {hidden:,} more")
        return "\n".join([f"{len(self.problems):,} problems:", *lines])


class StorageError(PromptabError):
    """Something could not be stored, or what was stored cannot be read."""


@contextmanager
def storing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"{path}: cannot be written ({error.strerror or error}). "
            "Free some disk space or fix its permissions, and try again."
        ) from error


class Refused(PromptabError):
    """A quality rule said no."""

    exit_code = 1


class Unanswered(PromptabError):
    """Calls got no answer. Asking again can help only if `retryable`."""

    exit_code = 3

    def __init__(self, message: str, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


class OverBudget(Unanswered):
    """The budget ended the run."""


class Problems(list[str]):
    """Gathers input problems, so that a user sees them all at once."""

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(*self)
