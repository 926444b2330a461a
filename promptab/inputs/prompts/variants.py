"""Prompt files: the text that is sent, and the front matter that is not."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from promptab.errors import InputError, Problems
from promptab.inputs.documents import parse_yaml
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.inputs.settings.schema import Sampling
from promptab.inputs.settings.sections import Texts, key_names, read_section
from promptab.records.variant import PLACEHOLDER, Variant
from promptab.text import nearest, squash, storable

PROMPT_SUFFIXES = (".txt", ".md")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?([\w -]{1,30})["']?:""")


class FrontMatter(Sampling):
    model_id: str | None = Field(None, alias="Model")
    owner: str | None = None
    date: str | None = None
    notes: str | None = None
    variables: Texts = ()


def is_prompt_name(name: str) -> bool:
    path = Path(name.lower())
    is_hidden = name.startswith((".", "~$"))
    return path.suffix in PROMPT_SUFFIXES and path.stem != "readme" and not is_hidden


def prompt_paths(project: Project) -> tuple[list[Path], list[Path]]:
    """The prompt files to run, and those in the directory that `PromptFiles` skips."""
    folder, listed = project.prompt_directory, project.settings.experiment.prompt_files
    present = [folder / name for name in project.files.names(folder) if is_prompt_name(name)]
    if listed is None:
        return present, []
    chosen = [project.path(f"{folder}/{name}") for name in listed]
    return chosen, [path for path in present if path not in chosen]


def load_variants(project: Project, also: Sequence[Path] = ()) -> list[Variant]:
    paths, _ = prompt_paths(project)
    paths += [path for path in also if path not in paths]
    if not paths:
        raise InputError(
            f"{shown(project.prompt_directory)}: no prompt file. Add a .txt or .md file, "
            "or correct Experiment.PromptDirectory and PromptFiles."
        )
    problems, variants = Problems(), []
    by_stem: dict[str, Path] = {}
    for path in paths:
        if other := by_stem.get(path.stem.casefold()):
            problems.append(f"{shown(other)} and {shown(path)} have one id. Rename one of them.")
        by_stem[path.stem.casefold()] = path
        with problems.collect():
            variants.append(read_variant(project, path))
    problems.raise_any()
    return variants


def read_variant(project: Project, path: Path) -> Variant:
    is_inside = path.is_relative_to(project.prompt_directory)
    file = path.relative_to(project.prompt_directory) if is_inside else path
    return parse_variant(path.stem, file.as_posix(), project.files.read_text(path), shown(path))


def parse_variant(variant_id: str, file: str, source: str, place: str) -> Variant:
    if storable(file) != file:
        raise InputError(f"{place}: the file's name is not UTF-8 text. Rename it.")
    if variant_id.endswith(("@champion", "@parent", "@record")):
        raise InputError(f"{place}: names that end like this are kept for baselines. Rename it.")
    if "\0" in source:
        raise InputError(f"{place}: not UTF-8 text. Save the file as UTF-8.")
    source = re.sub("\r\n?", "\n", source)
    front, body = _split_front_matter(source, place)
    text = body.strip()
    if not text:
        raise InputError(f"{place}: the prompt is empty. Write it, or remove the file.")
    used = {squash(name) for name in PLACEHOLDER.findall(text)}
    if unused := [name for name in front.variables if squash(name) not in used]:
        raise InputError(
            f"{place}: declares the variable {unused[0]} but never uses it. "
            f"Write {{{{{unused[0]}}}}} in the text, or remove it from the front matter."
        )
    return Variant(
        id=variant_id,
        file=file,
        header=source[: len(source) - len(body.lstrip())],
        text=text,
        overrides=front.model_dump(include=set(Sampling.model_fields), exclude_unset=True),
        **front.model_dump(exclude=set(Sampling.model_fields)),
    )


def _split_front_matter(source: str, place: str) -> tuple[FrontMatter, str]:
    """A block between two rules is front matter only if it holds one of our keys, or nearly."""
    keys, ours = opening_keys(source), key_names(FrontMatter)
    block = _FRONT_MATTER.match(source)
    if not block and keys and squash(keys[0]) in map(squash, ours):
        raise InputError(f"{place}: the front matter is never closed. End it with a line of ---.")
    if not block or not any(nearest(key, ours, cutoff=0.8) for key in keys):
        return FrontMatter(), source
    data = parse_yaml(block[1], place, line=source.count("\n", 0, block.start(1)) + 1)
    return read_section(FrontMatter, data, f"{place}, front matter"), source[block.end() :]


def opening_keys(source: str) -> list[str]:
    """The `key:` lines under a first rule, or none if prose stands there first."""
    block = _FRONT_MATTER.match(source) or re.match(r"\s*---[ \t]*\n(.*)", source, re.DOTALL)
    lines = map(str.strip, block[1].split("\n") if block else [])
    found = [_KEY.match(line) for line in lines if line and not line.startswith("#")]
    return [key[1] for key in found if key] if found and found[0] else []
