"""The git hooks that emit the event."""

import re
import shlex
import sys
from pathlib import Path

from promptab.errors import InputError, storing
from promptab.git import ask_git, top_level
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.text import digest

# A merge that git commits by itself runs post-merge alone. A squash moves no branch.
_WHEN = {
    "post-commit": ("true", ""),
    "post-merge": ('[ "$1" != 1 ]', " --base ORIG_HEAD"),
    "post-rewrite": ('[ "$1" = rebase ]', " --base ORIG_HEAD"),
}
_GIT_FOLDER = ["rev-parse", "--path-format=absolute", "--git-common-dir"]
_SHELL = re.compile(rb"(?!#!)|#!.*\b(ba|da|k|z)?sh\b")


def install_hooks(project: Project) -> list[Path]:
    top = top_level(project.root)
    hooks = (top / str(ask_git(top, "rev-parse", "--git-path", "hooks"))).resolve()
    config = shlex.quote(str(project.config.relative_to(top)))
    is_ours = f"[ -f {config} ]"
    repository = str(ask_git(top, *_GIT_FOLDER))
    if not (hooks.is_relative_to(top) or hooks.is_relative_to(repository)):
        # Other repositories may share that folder, and have a settings file of the same name.
        is_ours += f' && [ "$(git {" ".join(_GIT_FOLDER)})" = {shlex.quote(repository)} ]'
    mark = f" # promptab hook {digest(is_ours)[:8]}"
    for name, (condition, base) in _WHEN.items():
        emit = f"{shlex.quote(sys.executable)} -P -m promptab hook emit --config {config}{base}"
        # Git's variables would point our own git commands at the wrong folder.
        command = f"(unset $(git rev-parse --local-env-vars); {emit})"
        line = f"{condition} && {is_ours} && {command} || true{mark}"
        _add_line(hooks / name, line.encode(), mark.encode())
    return [hooks / name for name in _WHEN]


def _add_line(hook: Path, line: bytes, mark: bytes) -> None:
    """First in the script, since the rest may end with `exit` or `exec`."""
    with storing(hook):
        hook.parent.mkdir(parents=True, exist_ok=True)
        script = hook.read_bytes() if hook.exists() else b"#!/bin/sh\n"
        # A link may be shared by several hooks, and a hook that is not executable is switched off.
        is_off = hook.exists() and not hook.stat().st_mode & 0o100
        if hook.is_symlink() or is_off or not _SHELL.match(script) or b"\0" in script:
            script = _set_aside(hook)
        lines = [old for old in script.split(b"\n") if not old.endswith(mark)]
        lines.insert(1 if script.startswith(b"#!") else 0, line)
        hook.write_bytes(b"\n".join(lines))
        hook.chmod(hook.stat().st_mode | 0o111)


def _set_aside(hook: Path) -> bytes:
    """Move a hook that we cannot add to, and return a script that calls it."""
    kept = hook.with_name(f"{hook.name}.before-promptab")
    if kept.exists():
        raise InputError(f"{shown(kept)} is in the way. Merge it with {hook.name}, and remove it.")
    hook.rename(kept)
    return b'#!/bin/sh\n[ ! -x "$0.before-promptab" ] || exec "$0.before-promptab" "$@"\n'
