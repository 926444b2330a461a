"""What an address asks for, and links between the pages."""

from typing import NamedTuple
from urllib.parse import urlencode


class View(NamedTuple):
    """What an address asks for."""

    # Changes whenever the stored files behind the page do.
    stamp: str
    is_list: bool
    run: str | None
    against: str | None
    # The address names no run, so it means whichever is the latest.
    follows: bool


def link(path: str = "./", **query: object) -> str:
    """A relative address, which so keeps the secret path and a tunnel's port."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path
