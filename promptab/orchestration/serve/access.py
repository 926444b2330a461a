"""Keeping other accounts out of our Prefect server: its password, and private files."""

import os
import secrets
import tempfile
from pathlib import Path

from filelock import FileLock

from promptab.errors import InputError, StorageError, storing
from promptab.inputs.files import shown

PASSWORD_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"
LOGIN_REMEDY = "Set PREFECT_API_AUTH_STRING to its password, or PREFECT_API_KEY to its key."


def password_file(home: Path) -> Path:
    return home / "password.txt"


def server_password(home: Path) -> str:
    """The user's password if one is set, else one that is generated once and kept in `home`."""
    path = password_file(home)
    if not (password := os.environ.get(PASSWORD_VARIABLE)):
        with storing(path), FileLock(home / "password.lock"):
            password = path.read_text("latin-1").strip() if path.exists() else ""
            if not password:
                password = f"promptab:{secrets.token_urlsafe(24)}"
                write_private(path, f"{password}\n")
    if not password.isascii():
        place = PASSWORD_VARIABLE if os.environ.get(PASSWORD_VARIABLE) else shown(path)
        raise InputError(f"{place}: Prefect takes only ASCII in a password. Choose another.")
    return password


def write_private(path: Path, text: str) -> None:
    """Replace a file with one that only its owner can read, from its first byte on."""
    with storing(path):
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(text)
        Path(draft.name).replace(path)


def make_private(folder: Path) -> None:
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
                f"{shown(folder)}: cannot be made private, since {reason}. "
                "Set Experiment.StateDirectory to a folder of your own, or run with --direct."
            )
