"""From a save to the first result under `run --watch`. Run as `python -m benchmarks.watch [CASES]`.

The real command runs on an instant stand-in server, with two prompts. The clock starts before the
file is written, and stops when the first result, and then the run's end, is read from its output.
"""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import IO

from benchmarks.timing import PROMPTAB, new_workload, print_table

SAVES = 10
RESULTS = ("broke", "fixed", "passes", "fails", "still fails")


def await_line(output: IO[str], starts: str | tuple[str, ...]) -> float:
    next(line for line in output if line.startswith(starts))
    return time.perf_counter()


def time_saves(output: IO[str], path: Path, texts: list[str]) -> list[str]:
    firsts, wholes = [], []
    for text in texts:
        began = time.perf_counter()
        path.write_text(text)
        firsts.append(await_line(output, RESULTS) - began)
        wholes.append(await_line(output, "Watching") - began)
    return [f"{seconds:.3f} s" for seconds in (median(firsts), max(firsts), median(wholes))]


def rows(cases: int) -> Iterator[list[str]]:
    command, pipes = (
        [PROMPTAB, "run", "--watch"],
        {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT},
    )
    with (
        new_workload(2 * cases) as work,
        subprocess.Popen(command, cwd=work.folder, text=True, **pipes) as process,
    ):
        try:
            output = process.stdout
            assert output
            await_line(output, "Watching")
            prompt, data = work.folder / "prompts/triage_v2.txt", work.folder / "data/cases.json"
            plain = [f"Edit {n}. skill={0.8 + n % 2 / 10}" for n in range(SAVES)]
            yield ["A prompt", *time_saves(output, prompt, plain)]
            templates = [f"{text} {{{{ UserMessage | trim }}}}" for text in plain]
            yield ["A prompt with a template", *time_saves(output, prompt, templates)]
            texts = [data.read_text().replace("Ticket 0", f"Edit {n}") for n in range(SAVES)]
            yield ["The cases", *time_saves(output, data, texts)]
        finally:
            process.send_signal(signal.SIGINT)


if __name__ == "__main__":
    header = ["Saved", "First result, median", "Slowest", "Whole run, median"]
    print_table(header, rows(int(sys.argv[1]) if sys.argv[1:] else 2000))
