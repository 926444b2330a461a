"""Where a project's files are read from: the work tree or one commit."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from promptab.errors import InputError
from promptab.git import run_git

MEGABYTE = 2**20
MAX_DOCUMENT_BYTES = 4 * MEGABYTE
MAX_DATASET_BYTES = 256 * MEGABYTE
# Links followed for one path, which ends a loop of them.
MAX_LINKS = 40

_Kind = Literal["file", "folder", "link", "submodule"]
# By git's file mode. Any other is a file.
_KINDS: dict[str, _Kind] = {"040000": "folder", "120000": "link", "160000": "submodule"}


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{shown(path)}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error


class Files(ABC):
    @abstractmethod
    def size(self, path: Path) -> int | None:
        """A file's size, or None if there is no such file."""

    @abstractmethod
    def names(self, folder: Path) -> list[str]:
        """The names in a folder; none if it does not exist."""

    @abstractmethod
    def real_path(self, path: Path) -> Path:
        """Where an absolute path leads when its links are followed. It need not exist."""

    @abstractmethod
    def _content(self, path: Path) -> bytes: ...

    def exists(self, path: Path) -> bool:
        return self.size(path) is not None

    def read_bytes(self, path: Path, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
        size = self.size(path)
        if size is None:
            raise InputError(f"{shown(path)}: no such file. Create it, or correct the path.")
        if size > limit:
            raise InputError(f"{shown(path)}: over the limit of {limit // MEGABYTE} MB. Split it.")
        with _reading(path):
            return self._content(path)

    def read_text(self, path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
        try:
            return self.read_bytes(path, limit).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            problem = f"{shown(path)}, line {line}: not UTF-8 text. Save the file as UTF-8."
            raise InputError(problem) from error


class WorkTree(Files):
    def size(self, path: Path) -> int | None:
        with _reading(path):
            return path.stat().st_size if path.is_file() else None

    def names(self, folder: Path) -> list[str]:
        with _reading(folder):
            paths = folder.iterdir() if folder.is_dir() else []
            return sorted(path.name for path in paths if not path.is_dir())

    def real_path(self, path: Path) -> Path:
        # `Path.resolve` raises for a loop of links.
        return Path(os.path.realpath(path))

    def _content(self, path: Path) -> bytes:
        return path.read_bytes()


class _Entry(NamedTuple):
    """A name in one of a commit's folders."""

    kind: _Kind
    object_id: str
    size: int = 0


class Commit(Files):
    """Only what the commit holds: no path or link can lead out of it."""

    def __init__(self, top: Path, commit: str) -> None:
        self._top = top
        self._root = _Entry("folder", commit)
        self._listings: dict[str, dict[str, _Entry]] = {}
        self._link_targets: dict[str, Path] = {}

    def size(self, path: Path) -> int | None:
        found = self._entry(self.real_path(path))
        return found.size if found and found.kind == "file" else None

    def names(self, folder: Path) -> list[str]:
        listing = self._listing(self._entry(self.real_path(folder)))
        return sorted(name for name, entry in listing.items() if entry.kind in ("file", "link"))

    def real_path(self, path: Path) -> Path:
        real, waiting, links = Path(), list(reversed(path.parts)), 0
        while waiting:
            part = waiting.pop()
            step = real.parent if part == ".." else real / part
            found = self._entry(step)
            if found and found.kind == "link" and links < MAX_LINKS:
                links += 1
                waiting += reversed(self._target(found).parts)
            else:
                real = step
        return real

    def _content(self, path: Path) -> bytes:
        found = self._entry(self.real_path(path))
        assert found
        return self._blob(found)

    def _blob(self, entry: _Entry) -> bytes:
        return run_git(self._top, "cat-file", "blob", entry.object_id)

    def _target(self, link: _Entry) -> Path:
        if link.object_id not in self._link_targets:
            self._link_targets[link.object_id] = Path(os.fsdecode(self._blob(link)))
        return self._link_targets[link.object_id]

    def _entry(self, path: Path) -> _Entry | None:
        """What is at a path, without following links."""
        top = self._top.parts
        found = self._root if path.parts[: len(top)] == top else None
        for name in path.parts[len(top) :]:
            found = self._listing(found).get(name)
        return found

    def _listing(self, folder: _Entry | None) -> dict[str, _Entry]:
        if not (folder and folder.kind == "folder"):
            return {}
        if folder.object_id not in self._listings:
            lines = run_git(self._top, "ls-tree", "-z", "--long", folder.object_id).split(b"\0")
            self._listings[folder.object_id] = dict(map(_parse_entry, lines[:-1]))
        return self._listings[folder.object_id]


def _parse_entry(line: bytes) -> tuple[str, _Entry]:
    facts, _, name = os.fsdecode(line).partition("\t")
    mode, _, object_id, size = facts.split()
    return name, _Entry(_KINDS.get(mode, "file"), object_id, int(size) if size.isdigit() else 0)
