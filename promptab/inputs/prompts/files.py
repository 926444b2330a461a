"""Finding a project's prompt files, and reading each by its format."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from promptab.errors import InputError, Problems
from promptab.inputs.documents import parse_json, parse_yaml
from promptab.inputs.files import MAX_DOCUMENT_BYTES, shown
from promptab.inputs.project import Project
from promptab.inputs.prompts.message_file import Parse, holds_messages, read_message_file
from promptab.inputs.prompts.rendering import Renderer
from promptab.inputs.prompts.templates import has_jinja
from promptab.inputs.prompts.text_file import read_text_file
from promptab.records.prompt import Prompt
from promptab.text import listing, squash, storable


class Format(NamedTuple):
    # From a file's text and its name in errors, to the fields of a `Prompt`.
    read: Callable[[str, str], dict[str, Any]]
    # Whether a file with this text is a prompt, where files of its format may be anything.
    is_prompt: Callable[[str], bool] | None = None


def _messages_in(parse: Parse) -> Format:
    return Format(partial(read_message_file, parse), partial(holds_messages, parse))


_TEXT = Format(read_text_file)
FORMATS = {
    **dict.fromkeys([".txt", ".md", ".j2", ".jinja", ".jinja2"], _TEXT),
    **dict.fromkeys([".yaml", ".yml"], _messages_in(parse_yaml)),
    ".json": _messages_in(partial(parse_json, numbers_as_text=True)),
}


def is_prompt_name(name: str) -> bool:
    return Path(name.lower()).suffix in FORMATS and not _is_ignored(name)


def prompt_paths(project: Project) -> tuple[list[Path], list[Path]]:
    """The prompt files to run, and the other files in their folder."""
    folder, listed = project.prompt_directory, project.settings.experiment.prompt_files
    present = [folder / name for name in project.files.names(folder) if not _is_ignored(name)]
    if listed is None:
        chosen = [path for path in present if is_prompt_file(project, path)]
    else:
        chosen = [project.path(f"{folder}/{name}") for name in listed]
    return chosen, [path for path in present if path not in chosen]


def is_prompt_file(project: Project, path: Path) -> bool:
    found, size = FORMATS.get(path.suffix.lower()), project.files.size(path)
    if not (found and found.is_prompt):
        return found is not None
    # Such as the cases, where they lie beside the prompts.
    if size is None or size > MAX_DOCUMENT_BYTES:
        return False
    return found.is_prompt(project.files.read_bytes(path).decode("utf-8-sig", "replace"))


def load_prompts(
    project: Project, paths: Sequence[Path], others: Sequence[Path]
) -> dict[str, Prompt]:
    """By id. Raises every problem at once."""
    if not paths:
        among = f" among {listing([path.name for path in others])}" if others else ""
        raise InputError(
            f"{shown(project.prompt_directory)}: no prompt file{among}. Add a .txt or .md file, "
            "or a .yaml file of messages with a role and content each, or correct "
            "Experiment.PromptDirectory and PromptFiles."
        )
    problems, prompts = Problems(), {}
    by_stem: dict[str, Path] = {}
    for path in paths:
        if other := by_stem.get(path.stem.casefold()):
            problems.append(f"{shown(other)} and {shown(path)} have one id. Rename one of them.")
        by_stem[path.stem.casefold()] = path
        with problems.collect():
            prompts[path.stem] = read_prompt(project, path)
    problems.raise_any()
    return prompts


def read_prompt(project: Project, path: Path) -> Prompt:
    is_inside = path.is_relative_to(project.prompt_directory)
    file = path.relative_to(project.prompt_directory) if is_inside else path
    return parse_prompt(project, file.as_posix(), project.files.read_text(path), shown(path))


def parse_prompt(project: Project, file: str, source: str, place: str) -> Prompt:
    """The format is that of `file`'s name. `place` names it in errors."""
    if storable(file) != file:
        raise InputError(f"{place}: the file's name is not UTF-8 text. Rename it.")
    if Path(file).stem.endswith(("@champion", "@parent", "@record")):
        raise InputError(f"{place}: names that end like this are kept for baselines. Rename it.")
    if "\0" in source or storable(source) != source:
        raise InputError(f"{place}: not UTF-8 text. Save the file as UTF-8.")
    read = FORMATS.get(Path(file).suffix.lower(), _TEXT).read
    prompt = Prompt(file=file, **read(re.sub("\r\n?", "\n", source), place))
    if prompt.variables is None and not has_jinja(prompt.text):
        prompt = prompt.model_copy(update={"variables": ()})
    used = Renderer(prompt, place).names
    if unused := [name for name in prompt.variables or () if squash(name) not in used]:
        raise InputError(
            f"{place}: declares the variable {unused[0]} but never uses it. "
            f"Write {{{{{unused[0]}}}}} in the text, or remove it from the front matter."
        )
    column = project.settings.experiment.message_column
    is_used = column and squash(column) in used
    return prompt.model_copy(update={"message_column": column}) if is_used else prompt


def _is_ignored(name: str) -> bool:
    return name.startswith((".", "~$")) or Path(name.lower()).stem == "readme"
