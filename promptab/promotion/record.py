"""Reading the promotion record, and adding to it under its lock."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from promptab.errors import InputError, Refused, StorageError, storing
from promptab.git import ask_git
from promptab.inputs.files import Files, shown
from promptab.inputs.project import Project
from promptab.records.variant import Variant
from promptab.store.champion import ChampionRecord, Promotion, read_champions, record_path
from promptab.store.records import exclusive


def sound_record(files: Files, config: Path) -> ChampionRecord:
    try:
        record = read_champions(files, config)
    except (InputError, StorageError) as error:
        raise Refused(str(error)) from None
    if faults := list(record.faults()):
        heading = f"{shown(record_path(config))} failed its integrity check:"
        raise refusal(heading, faults, "Restore it from git.")
    return record


@contextmanager
def locked_record(project: Project) -> Iterator[ChampionRecord]:
    with storing(project.state_directory), exclusive(project, "champion"):
        yield sound_record(project.files, project.config)


def require_champion(record: ChampionRecord, config: Path) -> Promotion:
    if record.champion is None:
        path = shown(record_path(config))
        raise Refused(f"{path}: there is no champion yet. Make one with `promptab promote`.")
    return record.champion


def prompt_path(project: Project, prompt: Variant) -> Path:
    return Path(os.path.normpath(project.prompt_directory / prompt.file))


def refusal(heading: str, items: list[str], remedy: str) -> Refused:
    return Refused("\n".join([heading, *(f"- {item}" for item in items), remedy]))


def author(project: Project) -> str:
    name = os.environ.get("GIT_AUTHOR_NAME") or ask_git(project.root, "config", "user.name")
    try:
        return name or getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return "unknown"


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
