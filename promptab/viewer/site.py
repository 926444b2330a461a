"""What each address shows, and whether that has changed since a page was made."""

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from promptab.errors import InputError, PromptabError
from promptab.inputs.project import Project
from promptab.store.blames import blame_folder
from promptab.store.runs import Run, run_folders
from promptab.text import digest, excerpt
from promptab.viewer.addresses import View

MOST_BYTES_CACHED = 64 * 2**20

Explain = Callable[[BaseException], PromptabError]


class Response(NamedTuple):
    body: bytes
    status: HTTPStatus = HTTPStatus.OK
    media_type: str = "text/html"


class Site:
    """`./` is a report and `runs` the list. Each page polls `status` with its own query."""

    def __init__(self, project: Project, explain: Explain) -> None:
        self._project = project
        self._explain = explain
        # The least recently used comes first.
        self._reports: dict[View, bytes] = {}
        # One report at a time, since a large one takes much memory.
        self._rendering = threading.Lock()

    def get(self, page: str, query: Mapping[str, str]) -> Response:
        # A request's words are only looked up here, so none becomes part of a path.
        folders = {folder.name: folder for folder in run_folders(self._project)}
        latest = next(iter(folders), None)
        run, against = query.get("run", latest), query.get("against")
        if page in ("runs", "runs-status"):
            stamp = digest(list(folders))
        else:
            stamp = digest([_stamp(folders.get(name or "")) for name in (run, against)])
        if page in ("status", "runs-status"):
            status = {"stamp": stamp, "latest": latest}
            return Response(json.dumps(status).encode(), media_type="application/json")

        # The report's libraries would delay the start.
        from promptab.viewer import pages

        view = View(stamp, page == "runs", run, against, follows="run" not in query)
        unknown = [name for name in (run, against) if name and name not in folders]
        if unknown or page not in ("", "runs"):
            what = f"No run {excerpt(unknown[0])} is stored." if unknown else "No such page."
            return Response(pages.problem(view, what), HTTPStatus.NOT_FOUND)
        try:
            if view.is_list or run is None:
                return Response(pages.runs(view, self._project, folders, query.get("page", "")))
            later, earlier = folders[run], folders.get(against or "")
            return self._cached(
                view, lambda: pages.report(view, Run(later), Run(earlier) if earlier else None)
            )
        except Exception as error:
            is_refused = isinstance(error, InputError)
            code = HTTPStatus.BAD_REQUEST if is_refused else HTTPStatus.INTERNAL_SERVER_ERROR
            return Response(pages.problem(view, str(self._explain(error))), code)

    def close(self) -> None:
        """Wait for a report under way, since Python may abort if it exits during Arrow's work."""
        self._rendering.acquire()

    def _cached(self, view: View, render: Callable[[], bytes]) -> Response:
        with self._rendering:
            self._reports[view] = body = self._reports.pop(view, None) or render()
            while sum(map(len, self._reports.values())) > MOST_BYTES_CACHED:
                del self._reports[next(iter(self._reports))]
            return Response(body)


def _stamp(folder: Path | None) -> list[tuple[str, int, int]]:
    """The name, size and time of each file that a run's report is made from."""
    files = []
    folders = [folder, blame_folder(folder)] if folder else []
    for path in sorted(path for each in folders for path in each.glob("[!.]*")):
        with suppress(OSError):
            stat = path.stat()
            files.append((f"{path.parent.name}/{path.name}", stat.st_size, stat.st_mtime_ns))
    return files
