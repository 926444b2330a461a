"""Keeping other machines, sites and accounts out of `serve` and `view`."""

import os
import socket
import tempfile
from collections.abc import Iterable
from pathlib import Path

from promptab.errors import InputError, StorageError, storing

FOREIGN_REQUEST = "Only its own pages may use this."


def listen_on_loopback(port: int) -> socket.socket:
    """Open a port that only this machine can reach. With 0, any free one."""
    try:
        return socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0).lower()}). "
            "Stop what listens there, or choose another with --port."
        ) from error


def is_own_request(method: str | None, sent_headers: Iterable[tuple[str, str]]) -> bool:
    """Whether a request comes from the server's own pages, a followed link, or no browser."""
    headers = {name.lower(): value for name, value in sent_headers}
    # Any other name that leads here is a site that has rebound its DNS. The port may be a tunnel's.
    host = headers.get("host", "")
    if host.rsplit(":", 1)[0] not in ("127.0.0.1", "localhost"):
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    is_link = headers.get("sec-fetch-dest") == "document" and method == "GET"
    return is_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def write_private(path: Path, text: str) -> None:
    """Replace a file with one that only its owner can read, from its first byte on."""
    with storing(path):
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(text)
        Path(draft.name).replace(path)


def make_private(folder: Path, other_remedy: str) -> None:
    """Create a folder that only this account can enter, or close an existing one to others."""
    with storing(folder):
        folder.mkdir(0o700, exist_ok=True)
        is_ours = folder.stat().st_uid == os.geteuid()
        if is_ours and folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
        # Some file systems accept chmod and ignore it.
        if not is_ours or folder.stat().st_mode & 0o077:
            reason = "its disk keeps no permissions" if is_ours else "another account owns it"
            raise StorageError(
                f"{folder}: cannot be made private, since {reason}. "
                f"Set Experiment.StateDirectory to a folder of your own, or {other_remedy}."
            )
