"""A run's progress: a bar on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from promptab.model.meter import Progress
from promptab.text import excerpt, printable

SECONDS_BETWEEN_LINES = 5


@contextmanager
def shown_progress() -> Iterator[Progress]:
    progress = Progress()
    # The stream is taken now, since a run on held-out cases silences `sys.stderr`.
    with (_bar if sys.stderr.isatty() else _lines)(progress, sys.stderr):
        yield progress


@contextmanager
def _lines(progress: Progress, stream: TextIO) -> Iterator[None]:
    last = ""

    def write(remark: str) -> None:
        nonlocal last
        line = f"{progress} {remark}".strip()
        if line != last and (progress.total or (remark and progress.trouble)):
            print(printable(last := line), file=stream, flush=True)

    with progress.watched(
        lambda: write(progress.trouble or progress.status), SECONDS_BETWEEN_LINES
    ):
        yield
    write("")


@contextmanager
def _bar(progress: Progress, stream: TextIO) -> Iterator[None]:
    from rich import progress as bars
    from rich.console import Console

    columns = [bars.BarColumn(30), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()]
    status = bars.TextColumn("{task.description}", markup=False)
    with bars.Progress(*columns, status, console=Console(file=stream), transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def update() -> None:
            trouble = (
                progress.trouble and f"retrying: {progress.trouble.rpartition('failing: ')[2]}"
            )
            status = printable(excerpt(trouble or progress.status, 40))
            status = status or ("calls" if progress.total else "starting")
            bar.update(
                task, total=progress.total or None, completed=progress.done, description=status
            )

        with progress.watched(update, 0.1):
            yield
