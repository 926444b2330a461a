"""The password that keeps other accounts out of our Prefect server."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from promptab.access import write_private
from promptab.errors import InputError, storing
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
