"""The files that every new project has, and writing a project without overwriting anything."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from promptab.errors import InputError, storing
from promptab.inputs.files import WorkTree, shown
from promptab.inputs.settings.schema import Settings
from promptab.text import listing

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the example within the package. In a checkout it is the repository itself.
EXAMPLE = _PACKAGE / "example" if (_PACKAGE / "example").is_dir() else _PACKAGE.parent
SCHEMA_FILE = "appsettings.schema.json"

# Each file's content, by its path within the project.
Contents = dict[Path, bytes]


class NewProject(NamedTuple):
    contents: Contents
    # What the user should know about it, such as what was guessed.
    explanation: list[str]


class AsIfWritten(WorkTree):
    """The work tree as it would be once a new project is written to `root`."""

    def __init__(self, root: Path, contents: Contents) -> None:
        paths = {root / name: content for name, content in contents.items()}
        self._new = {path: content for path, content in paths.items() if not is_taken(path)}

    def size(self, path: Path) -> int | None:
        return len(self._new[path]) if path in self._new else super().size(path)

    def names(self, folder: Path) -> list[str]:
        return sorted([*super().names(folder), *(p.name for p in self._new if p.parent == folder)])

    def _content(self, path: Path) -> bytes:
        return self._new[path] if path in self._new else super()._content(path)


def settings_schema() -> str:
    return json.dumps(Settings.model_json_schema(), indent=2) + "\n"


def packaged(*patterns: str, folder: Path = EXAMPLE) -> Contents:
    """Read the files that match the patterns from a folder that comes with promptab."""
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


def common_files() -> Contents:
    return packaged("prefect.yaml", "flows/*.py") | {
        Path(SCHEMA_FILE): settings_schema().encode(),
        Path(".gitignore"): b".promptab/\n__pycache__/\n",
    }


def is_taken(path: Path) -> bool:
    with storing(path):
        return path.exists() or path.is_symlink()


def require_room(folder: Path, contents: Contents) -> None:
    """Refuse if other files have these names, since a mixture of two projects would not run."""
    files = WorkTree()

    def differs(path: Path, content: bytes) -> bool:
        return files.size(path) != len(content) or files.read_bytes(path, len(content)) != content

    wanted = {folder / name: content for name, content in contents.items()}
    if taken := [shown(p) for p, content in wanted.items() if is_taken(p) and differs(p, content)]:
        raise InputError(
            f"{listing(taken)}: already there, and init overwrites nothing. "
            "Name a new folder after `promptab init`."
        )


def write_project(folder: Path, contents: Mapping[Path, bytes]) -> Iterator[tuple[Path, bool]]:
    """Write each file that is not there yet. Yields each path, and whether it was written."""
    for name, content in contents.items():
        path = folder / name
        with storing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if is_new := not is_taken(path):
                path.write_bytes(content)
        yield path, is_new
