"""The SHA-256 sums of a run's files, in the format of `sha256sum`."""

import hashlib
from pathlib import Path

from promptab.store.records import write_whole

CHECKSUMS = "checksums.sha256"


def write_checksums(folder: Path) -> None:
    """Record the sum of every file in the folder."""
    write_whole(folder / CHECKSUMS, "".join(f"{_line(p)}\n" for p in sorted(folder.iterdir())))


def matches_checksum(path: Path) -> bool:
    """Whether a file has the sum that its folder records. Raises OSError if either is missing."""
    return _line(path).encode() in path.with_name(CHECKSUMS).read_bytes().splitlines()


def _line(path: Path) -> str:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}"
