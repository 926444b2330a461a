"""The files that every new project has, and writing a project without overwriting anything."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from promptab.errors import storing
from promptab.inputs.settings.schema import Settings

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the example within the package. In a checkout it is the repository itself.
EXAMPLE = _PACKAGE / "example" if (_PACKAGE / "example").is_dir() else _PACKAGE.parent
SCHEMA_FILE = "appsettings.schema.json"

# Each file's content, by its path within the project.
Contents = dict[Path, bytes]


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


def write_project(folder: Path, contents: Mapping[Path, bytes]) -> Iterator[tuple[Path, bool]]:
    """Write each file that is not there yet. Yields each path, and whether it was written."""
    for name, content in contents.items():
        path = folder / name
        with storing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if is_new := not is_taken(path):
                path.write_bytes(content)
        yield path, is_new
