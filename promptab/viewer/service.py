"""Starting the server, and handing its secret address to the user and their browser."""

import html
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from promptab.access import listen_on_loopback, make_private, write_private
from promptab.inputs.project import Project
from promptab.store.records import state_folder
from promptab.store.runs import find_run, run_folders
from promptab.viewer.addresses import link
from promptab.viewer.server import Server
from promptab.viewer.site import Explain, Site


def view(
    project: Project,
    name: str | None,
    port: int,
    opens_browser: bool,
    print_stderr: Callable[[str], None],
    explain: Explain,
) -> None:
    """Serve until interrupted. `explain` gives the message for a page that fails."""
    run_id = None if name in (None, "last", "latest") else find_run(project, name).id
    site = Site(project, explain)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        server = stack.enter_context(Server(listen_on_loopback(port), site))
        stack.callback(site.close)
        address = server.address + link(run=run_id).removeprefix("./")
        launcher = _write_launcher(project, server.port, address)
        stack.callback(launcher.unlink, missing_ok=True)
        if not run_folders(project):
            print_stderr("No run is stored yet. The page will show the first `promptab run`.")
        print(f"The reports are at {address}", flush=True)
        print_stderr("Ctrl-C stops it.")
        if opens_browser:
            # Some browsers' commands return only once the window is closed.
            threading.Thread(target=_open, args=(launcher, print_stderr), daemon=True).start()
        server.serve_forever()


def _write_launcher(project: Project, port: int, address: str) -> Path:
    """Write a private page that leads to the address, since any account can read a command line."""
    # Not in the temporary folder, which a sandboxed browser cannot see.
    folder = state_folder(project) / "view"
    make_private(folder, "use `promptab report --format html`")
    path, target = folder / f"{port}.html", html.escape(address)
    write_private(
        path,
        f'<!doctype html>\n<meta http-equiv="refresh" content="0; url={target}">\n'
        f'<a href="{target}">promptab view</a>\n',
    )
    return path


def _open(launcher: Path, print_stderr: Callable[[str], None]) -> None:
    if not webbrowser.open(launcher.as_uri()):
        print_stderr("No browser could be started. Open the address yourself.")
