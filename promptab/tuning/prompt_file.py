"""Writing a prompt's parts as an ordinary file: text with front matter, or YAML."""

import itertools
from pathlib import Path
from typing import Any

import yaml

from promptab.errors import storing
from promptab.inputs.documents import typed
from promptab.inputs.project import Project
from promptab.inputs.prompts.files import parse_prompt
from promptab.inputs.prompts.text_file import opening_keys
from promptab.records.variant import Variant
from promptab.tuning.parts import Parts


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # YAML reads these characters as line breaks, unless they are escaped.
        is_escaped = any(mark in data for mark in "\x85\u2028\u2029")
        style = '"' if is_escaped else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_variant(project: Project, parts: Parts, like: Variant, is_text: bool) -> Variant:
    """Write the parts, and read them as any prompt is read. Raises `InputError` if that fails.

    It has the name, notes and metadata of `like`. Its `source` is the file, and `is_text` asks for
    a text file, which has one message.
    """
    notes = like.model_dump(include={"owner", "date", "notes"}, exclude_none=True)
    notes |= {"cases_shown": "; ".join(like.cases_shown)} if like.cases_shown else {}
    front = notes | typed(like.metadata) | parts.settings
    front |= {"tools": list(parts.tools)} if parts.tools else {}
    if is_text:
        text = parts.messages[0]["content"]
        # A text that opens like front matter needs real front matter before it.
        front = front or ({"notes": None} if opening_keys(text) else {})
        source = f"---\n{_yaml(front)}---\n{text}" if front else text
    else:
        source = _yaml(front | {"messages": list(parts.messages)})
    path = Path(like.file)
    file = (
        path.name
        if is_text and not like.messages
        else f"{path.stem}.{'txt' if is_text else 'yaml'}"
    )
    return Variant.of(parse_prompt(project, file, source, file), like.prompt_id, parts.model)


def save_new(project: Project, prompt: Variant, ending: str) -> Path:
    """Add it to the prompt folder as `<id>_<ending>`, with a number if that id is taken."""
    folder, file, content = project.prompt_directory, Path(prompt.file), prompt.source.encode()
    with storing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        taken = {path.stem.casefold() for path in folder.iterdir()}
        paths = (
            folder / f"{file.stem}_{ending}{f'_{number}' if number > 1 else ''}{file.suffix}"
            for number in itertools.count(1)
        )
        while (path := next(paths)).stem.casefold() in taken:
            if path.is_file() and path.read_bytes() == content:
                return path
        new = path.open("xb")
        try:
            with new:
                new.write(content)
        except BaseException:
            # A part of it would be run as a prompt.
            path.unlink()
            raise
    return path


def _yaml(data: dict[str, Any]) -> str:
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    # This mark, after a text that ends in empty lines, would close the front matter early.
    return str(text[:-4] if text.endswith("\n...\n") else text)
