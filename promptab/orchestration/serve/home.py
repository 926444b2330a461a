"""Prefect's settings for one experiment, and which server it should use. Imports no Prefect."""

import json
import os
import re
import urllib.request
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from filelock import FileLock, Timeout

from promptab.access import make_private
from promptab.errors import InputError
from promptab.inputs.project import Project
from promptab.store.records import state_folder

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


@dataclass(frozen=True)
class Server:
    """A Prefect server. Its address never holds a password, so it can be printed."""

    api_url: str
    owner: Literal["ours", "theirs"]
    password: str = field(default="", repr=False)

    @property
    def is_of_environment(self) -> bool:
        """Whether the PREFECT_ variables, such as a key, are meant for this server."""
        named = os.environ.get("PREFECT_API_URL") or self.api_url
        return self.owner == "theirs" and _split_login(named)[0] == self.api_url

    @property
    def headers(self) -> dict[str, str]:
        """The authorization header that Prefect's client would send."""
        given = os.environ if self.is_of_environment else dict[str, str]()
        if password := self.password or given.get("PREFECT_API_AUTH_STRING"):
            return {"Authorization": f"Basic {b64encode(os.fsencode(password)).decode()}"}
        key = given.get("PREFECT_API_KEY")
        return {"Authorization": f"Bearer {key}"} if key else {}

    def __str__(self) -> str:
        owner = "this project's `promptab serve`" if self.owner == "ours" else "the Prefect server"
        return f"{owner} at {self.api_url}"


def prefect_home(project: Project) -> Path:
    """Private to its owner, since the worker runs what its database and its flows say."""
    home = state_folder(project) / "prefect" / project.name
    for folder in (home.parent, home):
        make_private(folder, "run with --direct")
    return home


def serving_file(project: Project) -> Path:
    """Holds the `Server` of `serve`, as JSON, while `serving_lock` is held."""
    return prefect_home(project) / "serving.json"


def serving_lock(project: Project) -> FileLock:
    return FileLock(prefect_home(project) / "serve.lock")


def find_server(project: Project) -> Server | None:
    """This project's `serve`, else the server that is named. Never a profile's, such as Cloud."""
    try:
        with serving_lock(project).acquire(blocking=False):
            pass
    except Timeout:
        with suppress(FileNotFoundError):
            return Server(**json.loads(serving_file(project).read_text()))
    if named := project.settings.prefect.api_url:
        return _named_server(named, "Prefect.ApiUrl")
    if named := os.environ.get("PREFECT_API_URL"):
        return _named_server(named, "PREFECT_API_URL")
    return None


def _named_server(url: str, place: str) -> Server:
    address, login = _split_login(url)
    # A / before the last @ may as well start a path, and then the host would be another.
    if not _is_address(address) or re.search("[/?#]", login):
        raise InputError(
            f"{place}: should be an address like https://prefect.example.com/api. Put a password "
            "in PREFECT_API_AUTH_STRING, and write an @ in the path as %40."
        )
    return Server(address, "theirs", unquote(login))


def _split_login(url: str) -> tuple[str, str]:
    """An address without its `user:password`, and that part. No URL parser, which may quote it."""
    scheme, separator, rest = url.partition("://")
    login, _, rest = rest.rpartition("@")
    return f"{scheme}{separator}{rest}".rstrip("/"), login


def _is_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        has_host = parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(has_host and parts.scheme in ("http", "https") and not parts.query)


def prefect_environment(project: Project, server: Server) -> dict[str, str]:
    """Our own server takes none of the user's Prefect settings: not their database, nor a key."""
    is_theirs = server.is_of_environment
    inherited = {k: v for k, v in os.environ.items() if is_theirs or not k.startswith("PREFECT_")}
    if server.password:
        inherited["PREFECT_API_AUTH_STRING"] = server.password
    if server.password and server.owner == "theirs":
        # A proxy in front may ask for it too, and Prefect opens its websockets without the header.
        inherited.setdefault("PREFECT_CLIENT_CUSTOM_HEADERS", json.dumps(server.headers))
    home = prefect_home(project)
    direct = ",".join(
        ["127.0.0.1,localhost,::1", urllib.request.getproxies_environment().get("no", "")]
    )
    return {
        **inherited,
        **NO_TELEMETRY,
        **dict.fromkeys(["no_proxy", "NO_PROXY"], direct.rstrip(",")),
        "PREFECT_HOME": str(home),
        "PREFECT_PROFILES_PATH": str(home / "profiles.toml"),
        "PREFECT_PROFILE": "ephemeral",
        "PREFECT_API_URL": server.api_url,
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
        # Each retry doubles the wait, and a run must not hang on a server that has gone.
        "PREFECT_CLIENT_MAX_RETRIES": inherited.get("PREFECT_CLIENT_MAX_RETRIES", "3"),
    }
