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
    def write() -> None:
        if progress.total or progress.trouble:
            line = f"{progress} {progress.trouble or progress.status}".strip()
            print(printable(line), file=stream, flush=True)

    with progress.watched(write, SECONDS_BETWEEN_LINES):
        yield
    if progress.total:
        print(progress, file=stream, flush=True)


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
