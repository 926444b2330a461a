"""Restoring the previous champion."""

from pathlib import Path

from promptab.errors import Refused, storing
from promptab.git import ask_git
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.promotion.record import author, locked_record, now, prompt_path, require_champion
from promptab.records.variant import Variant
from promptab.store.champion import ChampionRecord, Promotion, Rollback, write_champions
from promptab.store.records import write_whole


def rollback(project: Project) -> Promotion:
    """Restore the previous champion and its file, and return it."""
    with locked_record(project) as record:
        champion = require_champion(record, project.config)
        if len(record.reigns) < 2:
            raise Refused(
                f"{champion.prompt.id} is the first champion: there is none to go back to."
            )
        previous = record.reigns[-2]
        # The file goes first: after a crash between the two, a second rollback finishes the job.
        _restore_file(project, previous.prompt, record)
        entry = Rollback(by=author(project), at=now(), restored=previous.prompt.id)
        write_champions(record.extended(entry), project.config)
    return previous


def _restore_file(project: Project, prompt: Variant, record: ChampionRecord) -> None:
    path = prompt_path(project, prompt)
    if _text_of(path) == prompt.source.strip():
        return
    if not (path.is_relative_to(project.root) or path.is_relative_to(project.prompt_directory)):
        raise Refused(
            f"{path} is outside the project, so it is not written. Move the prompt inside."
        )
    if not _is_stored_elsewhere(path, record):
        raise Refused(
            f"{shown(path)} holds text that is stored nowhere else. "
            "Commit it or move it away, and roll back again."
        )
    with storing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, prompt.source)


def _text_of(path: Path) -> str:
    with storing(path):
        return path.read_text("utf-8-sig", errors="replace").strip() if path.exists() else ""


def _is_stored_elsewhere(path: Path, record: ChampionRecord) -> bool:
    text = _text_of(path)
    promoted = (entry.prompt.source for entry in record.history if isinstance(entry, Promotion))
    if not text or text in map(str.strip, promoted):
        return True
    real = path.resolve()
    committed = ask_git(real.parent, "rev-parse", "--verify", "--quiet", f"HEAD:./{real.name}")
    return bool(committed) and committed == ask_git(real.parent, "hash-object", "--", real.name)
