"""The work tree, noting each file that is read, so that a later save of it can be seen.

Only those files are polled. So it works on any file system and with any editor, and nothing that
promptab or another program writes beside them counts as a save.
"""

from pathlib import Path

from promptab.inputs.files import WorkTree
from promptab.inputs.prompts.files import is_prompt_name

# What changes when a file is saved, or when a folder gains or loses a prompt. Empty if missing.
Stamps = dict[Path, tuple[object, ...]]


class WatchedFiles(WorkTree):
    def __init__(self) -> None:
        self.stamps: Stamps = {}

    def size(self, path: Path) -> int | None:
        self.watch(path)
        return super().size(path)

    def names(self, folder: Path) -> list[str]:
        self.watch(folder)
        return super().names(folder)

    def watch(self, path: Path) -> None:
        """Call this before reading a file, so that a save in between is not missed."""
        if path not in self.stamps:
            self.stamps[path] = _stamp(path)

    def changes(self) -> Stamps:
        """The present stamps of the paths that have changed. Any thread may ask."""
        known = self.stamps.copy()
        return {path: now for path, was in known.items() if (now := _stamp(path)) != was}


def _stamp(path: Path) -> tuple[object, ...]:
    try:
        if path.is_dir():
            return tuple(sorted(each.name for each in path.iterdir() if is_prompt_name(each.name)))
        found = path.stat()
    except OSError:
        return ()
    return found.st_mtime_ns, found.st_size, found.st_ino, found.st_mode
