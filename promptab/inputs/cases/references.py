"""Values like `{"File": "docs/a.txt"}`, which stand for the text of a file in the project."""

import os
from pathlib import Path
from typing import Any

from promptab.errors import InputError
from promptab.inputs.cells import as_nested
from promptab.inputs.files import MAX_DATASET_BYTES, MEGABYTE, shown
from promptab.inputs.project import Project
from promptab.text import excerpt, printable


class FileReferences:
    """Replaces references with text, reading each file once. A bad one raises ValueError."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._paths: dict[str, Path] = {}
        self._texts: dict[Path, str] = {}
        self._total = 0

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._texts)

    def expand(self, value: Any) -> Any:
        """Return the value with each reference in it, at any depth, replaced."""
        if isinstance(value, dict):
            if len(value) == 1 and "File" in value:
                return self._text(value["File"])
            return {key: self.expand(item) for key, item in value.items()}
        return [self.expand(item) for item in value] if isinstance(value, list) else value

    def expand_cell(self, cell: Any) -> Any:
        """Like `expand`, also for a cell that holds its references as JSON text."""
        if not isinstance(cell, str):
            return self.expand(cell)
        if '"File"' not in cell or not cell.lstrip().startswith(("{", "[")):
            return cell
        try:
            parsed = as_nested(cell)
        except ValueError:
            # A Windows path is the usual cause, and must not reach the model in the file's place.
            if "".join(cell.split()).startswith('{"File":') and "," not in cell:
                raise ValueError(
                    f'{excerpt(cell)} is not valid JSON. Write it like {{"File": "docs/a.txt"}}'
                ) from None
            return cell
        expanded = self.expand(parsed)
        return cell if expanded == parsed else expanded

    def _text(self, written: object) -> str:
        if not isinstance(written, str) or not written.strip() or printable(written) != written:
            raise ValueError('has a File that is not a path. Write it like {"File": "docs/a.txt"}')
        try:
            if written not in self._paths:
                self._paths[written] = self._locate(written)
            path = self._paths[written]
            if path not in self._texts:
                self._texts[path] = self._read(path)
        except InputError as error:
            raise ValueError(f"names the file {error}") from None
        # Every use counts, since each case is hashed and stored with its text.
        self._total += len(self._texts[path])
        if self._total > MAX_DATASET_BYTES:
            raise InputError(
                f"{shown(self._project.dataset_path)}: with its files in place, the cases are "
                f"over the limit of {MAX_DATASET_BYTES // MEGABYTE} MB. Split it."
            )
        return self._texts[path]

    def _locate(self, written: str) -> Path:
        root, relative = self._project.root, Path(written.strip().replace("\\", "/"))
        path = Path(os.path.normpath(root / relative))
        real_path = self._project.files.real_path
        real, real_root = real_path(path), real_path(root)
        is_inside = path.is_relative_to(root) and real.is_relative_to(real_root)
        if relative.is_absolute() or not is_inside:
            raise InputError(
                f"{excerpt(written)}, which is not a path within the project. "
                "Put the file there, and give its path from the folder of the settings file."
            )
        parts = [part.casefold() for part in real.relative_to(real_root).parts]
        is_private = any(part in (".git", ".env") or part.startswith(".env.") for part in parts)
        if is_private or real.is_relative_to(real_path(self._project.state_directory)):
            raise _private(path)
        return path

    def _read(self, path: Path) -> str:
        files = self._project.files
        size = files.size(path)
        # By content, which also tells a link or a copy, in the work tree or in a commit.
        project = self._project
        for private in filter(None, (project.config, project.dataset_path, project.holdout_path)):
            if size and size == files.size(private):
                contents = {files.read_bytes(each, MAX_DATASET_BYTES) for each in (path, private)}
                if len(contents) == 1:
                    raise _private(path)
        return files.read_text(path).replace("\r\n", "\n").replace("\r", "\n")


class UnreadReferences(FileReferences):
    """Collects the paths as they are written, and reads no file."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.names: set[str] = set()

    def _text(self, written: object) -> str:
        if isinstance(written, str):
            self.names.add(written.strip())
        return ""


def _private(path: Path) -> InputError:
    return InputError(
        f"{shown(path)}, which may hold keys or expected answers. "
        "Put the text for the model in a file of its own."
    )
