"""The pages that are made from the code. `make reference` writes them."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from pydantic.fields import FieldInfo
from rich.console import Console

from promptab.cli.app import EVALUATE, OPERATE, PROMOTE
from promptab.cli.commands import app
from promptab.inputs.settings import schema as settings
from promptab.scaffold.files import SCHEMA_FILE, settings_schema

ROOT = Path(__file__).parents[1]
SECTIONS = {
    "Experiment": settings.ExperimentSettings,
    "Contract": settings.ContractSettings,
    "Llm": settings.Llm,
    "Gate": settings.Gate,
    "Budget": settings.Budget,
    "Prefect": settings.PrefectSettings,
}
SETTINGS = """# Settings

A project is a folder with an `appsettings.json`. Relative paths count from that folder, and
`--config FILE` names another settings file. History, lock and champion belong to one settings
file, so two experiments can share a folder.

The environment overrides the file, as in `PROMPTAB_Llm__ModelId=qwen3` or
`PROMPTAB_GATE__MINPASSRATE=0.9`, and the file is optional where the environment says enough. Keys
match in any letter case, and an unknown key is an error. `Llm` is checked only for live runs. The
optional sections `Judge`, `Embedding` and [`Optimizer`](improve.md), and each entry of
[`Models`](prompts.md#several-models), take the keys of `Llm`.
"""
COMMANDS = """# Commands

Results go to standard output; progress, logs and errors to standard error.

| Exit code | Meaning |
|---|---|
| 0 | Done, and the gate passed |
| 1 | The gate or another quality rule said no |
| 2 | Bad usage, settings or input |
| 3 | Incomplete: the model server failed, or the budget ran out |
| 4 | A bug in promptab. The answers are kept, and the message names a file with the traceback |
| 130 | Interrupted, by Ctrl-C or SIGTERM |

Only its owner can read the file with the traceback. It holds no variables, and the errors' own
texts only under `PYTHONDEVMODE=1`, since they may quote a key or a case.
"""


def generated() -> dict[Path, str]:
    return {
        ROOT / "docs/settings.md": "\n".join(_settings()) + "\n",
        ROOT / "docs/cli.md": "\n".join(_commands()) + "\n",
        ROOT / SCHEMA_FILE: settings_schema(),
    }


def _settings() -> Iterator[str]:
    yield SETTINGS.rstrip()
    for title, section in SECTIONS.items():
        yield f"\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|"
        for field in section.model_fields.values():
            yield f"| `{field.alias}` | {_default(field)} | {field.description} |"


def _default(field: FieldInfo) -> str:
    return "" if field.default in (None, (), {}) else f"`{json.dumps(field.default)}`"


def _commands() -> Iterator[str]:
    yield COMMANDS.rstrip()
    groups = [EVALUATE, PROMOTE, OPERATE]
    ordered = sorted(app, key=lambda name: app[name].sort_key or 0)
    names = [name for group in groups for name in ordered if group in app[name].group]
    for command in ["", *names, *(f"hook {name}" for name in app["hook"] if name[0] != "-")]:
        page = io.StringIO()
        app.help_print(command.split(), console=Console(file=page, width=96, color_system=None))
        text = page.getvalue().partition("Exit codes:")[0].strip()
        lines = "\n".join(line.rstrip() for line in text.splitlines())
        yield f"\n## {f'promptab {command}'.strip()}\n\n```text\n{lines}\n```"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
