"""Every format of a run's report, by name."""

import json
from typing import Literal

from promptab.decision.summary import Summary
from promptab.store.runs import Run

Format = Literal["text", "json", "markdown", "html", "junit"]


def render(run: Run, kind: Format) -> str:
    # Each format loads only its own libraries.
    match kind:
        case "json":
            return as_json(run.summary) + "\n"
        case "text":
            from promptab.reports import edits, terminal

            return terminal.as_text(terminal.run_blocks(run.summary, edits.notes_of(run)))
        case "markdown":
            from promptab.reports import edits, markdown

            return markdown.as_markdown(markdown.run_blocks(run.summary, edits.notes_of(run)))
        case "junit":
            from promptab.reports.junit import as_junit

            return as_junit(run)
        case "html":
            from promptab.reports.html import as_html

            return as_html(run)


def as_json(summary: Summary, indent: int | None = 2) -> str:
    """The summary, in which each edit also has its sentence and its diff."""
    text = summary.model_dump_json(indent=indent, ensure_ascii=True)
    if not (summary.edits or summary.copies):
        return text
    from promptab.reports import edits

    found = json.loads(text)
    for key in ("edits", "copies"):
        for written, edit in zip(found[key], getattr(summary, key), strict=True):
            written["sentence"] = edits.sentence(edit, summary)
            written["diff"] = edits.full_diff(edit, summary).lines
    return json.dumps(found, indent=indent)
