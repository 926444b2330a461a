"""`promptab view` on many runs. Run as `python -m benchmarks.view [RUNS] [CASES]`."""

import sys
import time
from collections.abc import Iterator

from benchmarks.timing import new_workload, print_table
from tests.support.project import Project
from tests.support.viewing import Viewing, copy_run

PAGES = {"List of runs": "runs", "Report": "", "Report, cached": "", "Poll": "status"}


def rows(runs: int = 1000, cases: int = 200) -> Iterator[list[str]]:
    with new_workload(2 * cases) as work:
        project = Project(work.folder, work.url)
        run_id = project.run().json["run_id"]
        copy_run(work.folder / ".promptab/runs/appsettings" / run_id, runs - 1)
        began = time.perf_counter()
        with Viewing(project) as view:
            yield ["Start", f"{time.perf_counter() - began:.3f}"]
            for name, path in PAGES.items():
                response = view.http.get(path, timeout=None).raise_for_status()
                yield [name, f"{response.elapsed.total_seconds():.3f}"]


if __name__ == "__main__":
    print_table(["Step", "Seconds"], rows(*map(int, sys.argv[1:])))
