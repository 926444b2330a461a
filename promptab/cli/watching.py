"""`run --watch`: what is printed between saves, and while a pass is under way."""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from datetime import datetime
from typing import NoReturn, TextIO

from promptab.cli.app import print_stderr
from promptab.cli.progress import shown_progress
from promptab.errors import PromptabError
from promptab.inputs.files import shown
from promptab.pipeline.trial import NothingFailed
from promptab.pipeline.watch import CaseResult, Watch
from promptab.store.runs import Run
from promptab.text import excerpt, listing, printable

# A pass names its first results whatever they are, and then only those that changed.
FIRST_RESULTS, MOST_OF_A_KIND = 5, 20


def keep_running(watch: Watch, report: Callable[[Run], object], is_json: bool) -> NoReturn:
    stdout = sys.stdout
    # On a terminal, the progress bar keeps its place only among lines to standard error.
    file = None if is_json or (stdout.isatty() and sys.stderr.isatty()) else stdout
    # The user's own functions may print, even those of a stopped pass.
    with closing(watch), redirect_stdout(sys.stderr):
        while True:
            try:
                with shown_progress() as progress:
                    run = watch.run(progress, _Lines(file).show)
                if run:
                    print(file=file or sys.stderr)
                    with redirect_stdout(stdout):
                        report(run)
                    stdout.flush()
                    _say_watching()
                else:
                    print_stderr("A newer save stopped this pass. The calls in flight are kept.")
            except NothingFailed:
                raise
            except PromptabError as error:
                print_stderr(f"promptab: {error}")
                _say_watching()
            saved = listing([shown(path) for path in watch.await_save()], 3)
            print_stderr(f"\n{datetime.now().astimezone():%H:%M:%S} Saved {saved}.")


def _say_watching() -> None:
    print_stderr("Watching for the next save. Ctrl-C stops.")


class _Lines:
    def __init__(self, file: TextIO | None) -> None:
        self._file = file
        self._counts = Counter[str]()

    def show(self, case: CaseResult) -> None:
        kind, first = _kind(case), case.results[0]
        self._counts[kind] += 1
        is_change, count = kind in ("broke", "fixed"), self._counts[kind]
        if self._counts.total() <= FIRST_RESULTS or (is_change and count <= MOST_OF_A_KIND):
            notes = (f.note for r in case.results if r.score for f in r.score.failures if f.note)
            line = (
                f"{kind:<11}  {first.variant.id}  {first.case.id}  {excerpt(next(notes, ''), 70)}"
            )
            self._print(line)
        elif is_change and count == MOST_OF_A_KIND + 1:
            self._print(f"{kind:<11}  and more, which the report counts")

    def _print(self, line: str) -> None:
        print(
            printable(" ".join(line.splitlines())).rstrip(),
            file=self._file or sys.stderr,
            flush=True,
        )


def _kind(case: CaseResult) -> str:
    if case.was is not None and case.share != case.was:
        return "broke" if case.share < case.was else "fixed"
    if case.share == 1:
        return "passes"
    return "fails" if case.was is None else "still fails"
