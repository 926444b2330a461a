"""A run under `Models`, with its prompts as rows and its models as columns."""

from typing import NamedTuple

from promptab.decision.summary import Standing, Summary
from promptab.reports import wording
from promptab.reports.blocks import Table
from promptab.text import percent

TITLE = "Pass rate by prompt and model"


class Grid(NamedTuple):
    models: list[str]
    # By prompt. A baseline runs on one model, so its other cells are None.
    rows: dict[str, list[Standing | None]]


def has_grid(summary: Summary) -> bool:
    return any(variant.model for variant in summary.prompts)


def model_name(entry: str | None) -> str:
    """The name of an entry of `Models`. A baseline may run on `Llm` beside them."""
    return entry or "Llm"


def entries_of(summary: Summary) -> list[str | None]:
    return list(dict.fromkeys(variant.model for variant in summary.prompts))


def grid_of(summary: Summary) -> Grid:
    """Rows and columns keep the order of the settings, so that they stay put between runs."""
    entries = entries_of(summary)
    cells = {(v.prompt_id, v.model): summary.standing(v.id) for v in summary.prompts}
    rows = {prompt: [cells.get((prompt, entry)) for entry in entries] for prompt, _ in cells}
    return Grid([*map(model_name, entries)], rows)


def marks_of(standing: Standing, summary: Summary) -> list[str]:
    return [*wording.marks_of(standing, summary), *["partial"] * standing.partial]


def grid_table(summary: Summary) -> Table:
    def cell(standing: Standing | None) -> str:
        if standing is None:
            return "-"
        # The marks come first, so that the figures of a column stay aligned.
        marks = ", ".join(marks_of(standing, summary))
        return (f"({marks}) " if marks else "") + percent(standing.pass_rate)

    models, rows = grid_of(summary)
    return Table(["Prompt", *models], [[name, *map(cell, row)] for name, row in rows.items()])
