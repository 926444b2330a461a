"""The example projects that come with promptab."""

from pathlib import Path

from promptab.errors import InputError
from promptab.inputs.files import WorkTree
from promptab.inputs.project import DEFAULT_CONFIG
from promptab.scaffold.files import (
    EXAMPLE,
    NewProject,
    common_files,
    is_taken,
    packaged,
    require_room,
)
from promptab.text import excerpt, squash

DEFAULT = "triage"
# Each template with what it shows, and the other names that people may try.
TEMPLATES = {
    DEFAULT: ("labels, keywords and an adversarial set", "default support classification"),
    "extraction": ("JSON fields, dates, numbers and lists", "extract json"),
    "reasoning": ("a final number after the working", "math maths reason"),
    "tools": ("tool calls and their arguments", "tool toolcall toolcalls toolcalling tooluse"),
    "sources": ("citations and refusals", "source rag answersfromsources citations"),
}
_TRIAGE = ["appsettings.json", "adversarial.json", "prompts/*.txt", "data/*.*", "rubrics/*.yaml"]
_LOW_FLOOR = (
    "The mock only matches words, so Gate.MinPassRate is set low enough for it.\n"
    "Raise it in appsettings.json once Llm names your model server."
)
_NO_EXAMPLE = "This folder holds a project already, so the example was left out."
_OTHERS = ["*.json", "*.yaml", "prompts/*"]


def from_template(folder: Path, wanted: str) -> NewProject:
    """Return the template's project for `folder`. Writes nothing."""
    name = _find(wanted)
    if name == DEFAULT:
        return _triage(folder)
    own = packaged(*_OTHERS, folder=EXAMPLE / "examples" / name)
    # In the repository, an example shares the files at the top. Here that is its own folder.
    config = Path(DEFAULT_CONFIG)
    rubrics = packaged("rubrics/*.yaml") if b"../../rubrics/" in own[config] else {}
    own[config] = own[config].replace(b'"../../', b'"./')
    require_room(folder, {config: own[config]})
    has_low_floor = b"MinPassRate" in own[config]
    return NewProject(own | rubrics | common_files(), [_LOW_FLOOR] if has_low_floor else [])


def _triage(folder: Path) -> NewProject:
    own, prompts = packaged(*_TRIAGE), WorkTree().names(folder / "prompts")
    is_another = prompts and not any(Path("prompts", name) in own for name in prompts)
    # Among another project's prompts, the example's would run as its variants.
    if is_another and is_taken(folder / DEFAULT_CONFIG):
        return NewProject(packaged("rubrics/*.yaml") | common_files(), [_NO_EXAMPLE])
    return NewProject(own | common_files(), [])


def _find(wanted: str) -> str:
    for name, (_, others) in TEMPLATES.items():
        if squash(wanted) in [name, *others.split()]:
            return name
    lines = [f"  {name:<11} {shows}" for name, (shows, _) in TEMPLATES.items()]
    raise InputError("\n".join([f'There is no template "{excerpt(wanted)}". Choose one:', *lines]))
