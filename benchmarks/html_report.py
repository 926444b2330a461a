"""The HTML report of long cases. Run as `python -m benchmarks.html_report [CASES] [KILOBYTES]`."""

import json
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import print_table, timed
from tests.support.project import COMMAND, Project
from tests.support.server import Server, completion


def store_run(folder: Path, cases: int, kilobytes: int) -> None:
    """Half of each case's text is its message, and half its answer, which fails."""
    server, text = Server(), "some words " * (kilobytes * 1000 // 22)
    project = Project(folder, server.url)
    project.workload(1, skills=(1,))
    rows = [{"UserMessage": f"{n} {text}", "ExpectedCategory": "bug"} for n in range(cases)]
    project.write("data/cases.json", rows)
    answer = json.dumps({"category": "billing", "priority": "P1", "suggestedReply": text})
    server.script = lambda _: completion(answer, usage={"prompt_tokens": len(text)})
    done = project.run()
    server.close()
    assert done.json["status"] == "failed", done.err


def rows(cases: int = 5000, kilobytes: int = 50) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Elsewhere, since a child's peak memory is counted from its parent's.
        with ProcessPoolExecutor(1) as other:
            other.submit(store_run, folder, cases, kilobytes).result()
        done = timed([*COMMAND, "report", "--format", "html", "--output", "page.html"], folder)
        size = (folder / "page.html").stat().st_size / 1e6
        yield [f"{cases:,}", f"{size:.1f}", f"{done.megabytes:.0f}", f"{done.seconds:.1f}"]


if __name__ == "__main__":
    print_table(["Cases", "Page, MB", "Peak memory, MB", "Seconds"], rows(*map(int, sys.argv[1:])))
