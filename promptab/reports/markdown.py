"""Blocks as Markdown for a pull request, a job summary or a Prefect artifact."""

import html
import re
from collections.abc import Iterable, Iterator

from promptab.decision.summary import Summary
from promptab.reports import sections, wording
from promptab.reports.blocks import Block, Bullets, Diff, Facts, Heading, Paragraph, Table, Verbatim
from promptab.reports.edits import NO_NOTES, Notes
from promptab.text import printable

# GitHub takes 65,536 characters in a comment. Counting bytes is the safer reading of that.
MOST_BYTES = 60_000
CUT_NOTICE = "*Cut to fit. `promptab report --format html` has the rest.*"
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^ ?[-+#=]|^ ?\d+[.)](?= )")
# No escape stops GitHub from making these a mention, a reference or a link.
_LIVE = re.compile(r"(@|#(?=\d)|GH-(?=\d)|:(?=//)|www(?=\.))", re.IGNORECASE)


def run_blocks(summary: Summary, notes: Notes = NO_NOTES) -> Iterator[Block]:
    yield Heading(f"promptab: {wording.status_of(summary)}")
    yield from sections.conclusion(summary)
    yield from sections.notices(summary)
    yield from sections.findings(summary, notes)
    yield Heading("This run")
    yield sections.facts(summary)


def as_markdown(blocks: Iterable[Block]) -> str:
    text = "\n\n".join(map(_rendered, blocks)) + "\n"
    if len(text.encode()) <= MOST_BYTES:
        return text
    kept = text.encode()[:MOST_BYTES].decode(errors="ignore").rpartition("\n")[0]
    # A diff that is cut short would take the notice in.
    if len(fences := re.findall(r"^`{3,}", kept, re.MULTILINE)) % 2:
        kept += f"\n{fences[-1]}"
    return f"{kept}\n\n{CUT_NOTICE}\n"


def inert(text: str) -> str:
    line = html.escape(printable(re.sub(r"\s+", " ", text)), quote=False)
    return _LIVE.sub(
        r"\1&#8203;", _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", line)
    )


def _with_commands(text: str) -> str:
    """Our own commands stay code. Nothing in so narrow a pattern can act."""
    parts = re.split(r"(`promptab [A-Za-z0-9_+. -]+`)", text)
    return "".join(part if place % 2 else inert(part) for place, part in enumerate(parts))


def _rendered(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {inert(text)}"
        case Paragraph(text, tone):
            return _with_commands(text) if tone == "plain" else f"**{_with_commands(text)}**"
        case Bullets(items):
            return "\n".join(f"- {inert(item)}" for item in items)
        case Facts(pairs):
            return "\n".join(f"- **{inert(k)}:** {_with_commands(value)}" for k, value in pairs)
        case Verbatim(text):
            return "\n".join(f"> {inert(line)}  " for line in text.splitlines())
        case Diff(lines):
            code = "\n".join(printable(" ".join(line.splitlines())) for line in lines)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
            return f"{fence}diff\n{code}\n{fence}"
        case Table(header, rows, figures_from):
            rule = [":--" if place < figures_from else "--:" for place in range(len(header))]
            table = [map(inert, header), rule, *(map(inert, row) for row in rows)]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in table)
