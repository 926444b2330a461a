"""A checksum of the weights that a server on this machine has loaded."""

import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from promptab.errors import InputError

# A file of up to 256 MB is read whole. Of a larger one, these are spread evenly.
BLOCKS, BLOCK_BYTES = 4096, 2**16
_REPLACED = " (deleted)"


def weights_checksum(reported: str) -> str | None:
    """`reported` is the path as the server gives it. None if the file cannot be found or read."""
    with suppress(OSError, ValueError):
        paths = {reported} if Path(reported).is_absolute() else _mapped_as(reported)
        if len(paths) == 1:
            path = Path(paths.pop().removesuffix(_REPLACED)).resolve()
            state = path.stat()
            return _checksum(path, state.st_size, state.st_ctime_ns) if path.is_file() else None
    return None


@cache
def _checksum(path: Path, size: int, _changed_at: int) -> str:
    if _mapped_as(str(path)) == {f"{path}{_REPLACED}"}:
        raise InputError(
            f"{path} was replaced while the server still holds the old weights. Restart the server."
        )
    checksum = 0
    with path.open("rb") as file:
        for start in range(0, size, max(BLOCK_BYTES, size // BLOCKS)):
            file.seek(start)
            checksum = zlib.crc32(file.read(BLOCK_BYTES), checksum)
    return f"{checksum:08x}"


def _mapped_as(name: str) -> set[str]:
    """The paths that end in this name, among the files that processes have mapped. Linux only."""
    ending, found = f"/{Path(name).as_posix().lstrip('/')}", set()
    for maps in Path("/proc").glob("[0-9]*/maps"):
        with suppress(OSError):
            if ending in (text := maps.read_text(errors="replace")):
                found |= {line[line.index("/") :] for line in text.splitlines() if ending in line}
    return {path for path in found if path.removesuffix(_REPLACED).endswith(ending)}
