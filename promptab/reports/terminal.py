"""Blocks as text for a terminal, a pipe or a file."""

import io
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import rich.box
import rich.table
from rich.console import Console, Group, JustifyMethod, RenderableType
from rich.text import Text

from promptab.decision.summary import Summary
from promptab.reports import brief, sections
from promptab.reports.blocks import Block, Bullets, Diff, Facts, Heading, Paragraph, Table, Verbatim
from promptab.reports.edits import NO_NOTES, Notes
from promptab.store.runs import Run
from promptab.text import printable

# Where there is no screen, nothing is wrapped, so that a line can be searched for.
UNWRAPPED = 100_000
FEWEST_LINES, MOST_LINES, USUAL_WIDTH = 24, 35, 100
# Between two columns.
GAP = 2
NARROW_HEADING = 10
_STYLES = {"plain": "", "good": "bold green", "bad": "bold red", "caution": "yellow"}
_DIFF_STYLES = {"-": "red", "+": "green", "~": "cyan", " ": "dim"}


def run_blocks(summary: Summary, notes: Notes = NO_NOTES) -> Iterator[Block]:
    yield from sections.conclusion(summary)
    yield from sections.overview(summary)
    yield from sections.findings(summary, notes)


def brief_blocks(run: Run) -> list[Block]:
    """As much of the report as fits on the screen."""
    width, height = shutil.get_terminal_size((USUAL_WIDTH, MOST_LINES + 1))
    # The shell's prompt takes a line.
    room = min(max(height - 1, FEWEST_LINES), MOST_LINES)
    return brief.fitted(run, room, lambda blocks: as_text(blocks, width).count("\n"))


def show(blocks: Iterable[Block], file: IO[str]) -> None:
    if file.isatty():
        _print(blocks, Console(file=file))
    else:
        file.write(as_text(blocks))


def as_text(blocks: Iterable[Block], width: int = UNWRAPPED) -> str:
    buffer = io.StringIO()
    _print(blocks, Console(file=buffer, width=width, color_system=None))
    return "".join(line.rstrip() + "\n" for line in buffer.getvalue().splitlines())


def _print(blocks: Iterable[Block], console: Console) -> None:
    previous: Block | None = None
    for block in blocks:
        if previous and not _is_joined(previous, block):
            console.print()
        console.print(_rendered(block, console))
        previous = block


def _is_joined(previous: Block, block: Block) -> bool:
    if isinstance(previous, Diff) or isinstance(block, Diff):
        return isinstance(previous, Paragraph | Bullets) or isinstance(block, Paragraph)
    if isinstance(previous, Paragraph | Verbatim):
        return isinstance(block, Bullets | type(previous))
    return isinstance(previous, Heading)


def _line(text: str, style: str = "") -> Text:
    """On one line, so that no id or note can pose as a line of the report."""
    return Text(printable(" ".join(text.splitlines())), style, overflow="fold")


def _rendered(block: Block, console: Console) -> RenderableType:
    match block:
        case Heading(text):
            return _line(text, "bold")
        case Paragraph(text, tone):
            return _line(text, _STYLES[tone])
        case Verbatim(text):
            own = map(_line, printable(text.replace("\r\n", "\n")).split("\n"))
            wrapped = (part for line in own for part in line.wrap(console, console.width - 2))
            return Group(*(Text.assemble(("│ ", "dim"), part) for part in wrapped))
        case Diff(lines):
            grid = rich.table.Table.grid()
            grid.add_column(no_wrap=True, min_width=4)
            for line in lines:
                style = _DIFF_STYLES[line[0]]
                grid.add_row(
                    Text.assemble(("│ ", "dim"), (line[:2], style)), _line(line[2:], style)
                )
            return grid
        case Bullets(items):
            return _grid([("-", item) for item in items], 1)
        case Facts(pairs):
            return _grid(pairs, 2)
        case Table(header, rows, figures_from) if figures_from >= len(header):
            # With no figure to keep whole, the cells wrap and the columns stay side by side.
            table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for name in header:
                table.add_column(_line(name), overflow="fold")
            for row in rows:
                table.add_row(*map(_line, row))
            return table
        case Table():
            return Group(*_tables(block, console.width))


def _tables(block: Table, room: int) -> Iterator[RenderableType]:
    """Headings wrap before the table splits, and it splits before a figure or an id is broken."""
    columns = [[*map(_line, column)] for column in zip(block.header, *block.rows, strict=True)]
    widths = [max(cell.cell_len for cell in column) for column in columns]
    if _width(widths) > room:
        for column in columns:
            column[0] = _stacked(column[0])
        widths = [
            min(max(part.cell_len for part in [*name.split("\n"), *cells]), (room - GAP) // 2)
            for name, *cells in columns
        ]
    parts = [[0]]
    for place in range(1, len(columns)):
        if _width([widths[each] for each in [*parts[-1], place]]) > room:
            parts.append([0])
        parts[-1].append(place)
    for part in parts:
        table = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0)
        )
        for place in part:
            justify: JustifyMethod = "right" if place >= block.figures_from else "left"
            table.add_column(columns[place][0], justify=justify, width=widths[place])
        for row in zip(*(columns[place][1:] for place in part), strict=True):
            table.add_row(*row)
        if part is not parts[0]:
            yield ""
        yield table


def _stacked(heading: Text) -> Text:
    """On several short lines, broken at a space or after an underscore."""
    lines = textwrap.fill(heading.plain.replace("_", "_ "), NARROW_HEADING, break_long_words=False)
    return Text(lines.replace("_ ", "_"), overflow="fold")


def _width(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _grid(pairs: Iterable[tuple[str, str]], gap: int) -> RenderableType:
    grid = rich.table.Table.grid(padding=(0, gap))
    grid.add_column(style="dim", no_wrap=True, max_width=30)
    grid.add_column()
    for name, value in pairs:
        grid.add_row(_line(name), _line(value))
    return grid
