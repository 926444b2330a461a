"""Prompt files: the text that is sent, and the front matter that is not."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptab.errors import InputError, Problems
from promptab.inputs.cases import Case
from promptab.inputs.documents import parse_yaml
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.inputs.sections import Texts, key_names, read_section
from promptab.inputs.settings import Sampling
from promptab.text import digest, nearest, squash, storable

PROMPT_SUFFIXES = (".txt", ".md")
PLACEHOLDER = re.compile(r"\{\{( *\w[^{}\n]*)\}\}")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?([\w -]{1,30})["']?:""")


class FrontMatter(Sampling):
    model_id: str | None = Field(None, alias="Model")
    owner: str | None = None
    date: str | None = None
    notes: str | None = None
    variables: Texts = ()


# Unknown keys are kept, since the promotion record seals those that a later release wrote.
class Variant(BaseModel, frozen=True, extra="allow"):
    id: str
    role: Literal["variant", "baseline"] = "variant"
    file: str
    header: str = ""
    text: str
    owner: str | None = None
    date: str | None = None
    notes: str | None = None
    variables: tuple[str, ...] = ()
    overrides: dict[str, Any] = {}

    @property
    def name(self) -> str:
        stem, at, origin = self.id.partition("@")
        return " ".join(word[:1].upper() + word[1:] for word in stem.split("_")) + at + origin

    @property
    def hash(self) -> str:
        return digest(self.text)

    @property
    def source(self) -> str:
        return f"{self.header}{self.text}\n"

    def sampling(self, defaults: Sampling) -> Sampling:
        return defaults.model_copy(update=self.overrides)

    def has_the_text_of(self, other: "Variant") -> bool:
        return (self.text, set(self.variables)) == (other.text, set(other.variables))

    def asks_the_same_as(self, other: "Variant", defaults: Sampling) -> bool:
        return self.has_the_text_of(other) and self.sampling(defaults) == other.sampling(defaults)

    def missing_variables(self, cases: Sequence[Case]) -> list[str]:
        """The variables for which some case has no value."""
        return [name for name in self.variables if any(squash(name) not in c.values for c in cases)]

    def as_baseline(self, name: str) -> "Variant":
        return self.model_copy(update={"id": name, "role": "baseline"})

    def system_message(self, case: Case) -> str:
        if not self.variables:
            return self.text
        values = case.values
        declared = {squash(name): values[squash(name)] for name in self.variables}
        return PLACEHOLDER.sub(lambda found: declared.get(squash(found[1]), found[0]), self.text)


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
