"""The example project, which `promptab init` hands out."""

import json
from collections.abc import Iterator
from pathlib import Path

from promptab.errors import storing
from promptab.inputs.settings.schema import Settings

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the example within the package. In a checkout it is the repository itself.
EXAMPLE = _PACKAGE / "example" if (_PACKAGE / "example").is_dir() else _PACKAGE.parent
SCHEMA_FILE = "appsettings.schema.json"
_COPIED = [
    "appsettings.json",
    "adversarial.json",
    "prefect.yaml",
    "prompts/*.txt",
    "data/*.*",
    "flows/*.py",
    "rubrics/*.yaml",
]


def settings_schema() -> str:
    return json.dumps(Settings.model_json_schema(), indent=2) + "\n"


def write_project(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Each file of the project, and whether it was written rather than found there."""
    sources = (path for pattern in _COPIED for path in sorted(EXAMPLE.glob(pattern)))
    contents = {path.relative_to(EXAMPLE): path.read_text("utf-8") for path in sources}
    contents[Path(SCHEMA_FILE)] = settings_schema()
    contents[Path(".gitignore")] = ".promptab/\n__pycache__/\n"
    for name, content in contents.items():
        path = folder / name
        with storing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if is_new := not (path.exists() or path.is_symlink()):
                path.write_text(content, "utf-8")
        yield path, is_new
