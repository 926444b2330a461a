"""Finding and running a project's Python file with the project modules that it imports.

The modules stay off `sys.path` and out of their own names in `sys.modules`, and run from the text
that was hashed. So an edit counts at the next load, and two projects never share a module.
"""

import ast
import builtins
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from promptab.inputs.files import WorkTree, shown

_NEVER_THE_PROJECTS = {*sys.stdlib_module_names, "promptab"}
# Copied before any check can change it, so that every load finds the same modules.
_PYTHON_PATH = [Path(entry).resolve() for entry in sys.path]
_INIT = "__init__.py"


class ProjectCode:
    """A Python file and its project imports, which are read at once and run only by `load`."""

    def __init__(self, file: Path, root: Path) -> None:
        self._root = root
        self._folders = [file.parent, root, *filter(self._is_in_project, _PYTHON_PATH)]
        self._modules: dict[Path, ModuleType] = {}
        self.sources: dict[Path, str] = {}
        waiting = [file]
        while waiting:
            path = waiting.pop()
            if path not in self.sources and (path == file or path.is_file()):
                self.sources[path] = WorkTree().read_text(path)
                waiting += self._imported_by(path)

    def load(self, path: Path, package: ModuleType | None = None) -> ModuleType:
        """Run a module unless it has run, and make it an attribute of its package."""
        place = path.parent if path.name == _INIT else path.with_suffix("")
        is_new = path not in self._modules
        if is_new:
            spec = importlib.util.spec_from_file_location(
                ".".join(["_promptab_checks", *place.parts[1:]]),
                path / _INIT if path.is_dir() else path,
            )
            assert spec
            module = self._modules[path] = importlib.util.module_from_spec(spec)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            # Dataclasses and pydantic look a class's module up by its name.
            sys.modules[spec.name] = module
            try:
                exec(compile(self.sources.get(path, ""), path, "exec"), vars(module))
            except BaseException:
                del self._modules[path]
                raise
        if package and (is_new or place.name not in vars(package)):
            setattr(package, place.name, self._modules[path])
        return self._modules[path]

    def _imported_by(self, file: Path) -> Iterator[Path]:
        try:
            nodes = ast.walk(ast.parse(self.sources[file]))
        except (SyntaxError, ValueError, RecursionError):
            # Loading the file reports this.
            return
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self._locate(alias.name, file, 0)
            elif isinstance(node, ast.ImportFrom):
                paths = self._locate(node.module or "", file, node.level)
                yield from paths
                for alias in node.names if paths else ():
                    yield from _submodules(paths[-1], alias.name)

    def _locate(self, name: str, importer: Path, level: int) -> list[Path]:
        """The packages on the way to a module, and the module; none if it is not the project's."""
        parts = name.split(".") if name else []
        if level:
            package = importer.parents[min(level, len(importer.parents)) - 1]
            path: Path | None = package / _INIT if (package / _INIT).is_file() else package
        else:
            path = self._top_level(parts.pop(0))
        paths = []
        while path:
            paths.append(path)
            if not parts:
                return paths
            path = next(iter(_submodules(path, parts.pop(0))), None)
        return []

    def _top_level(self, name: str) -> Path | None:
        if name in _NEVER_THE_PROJECTS:
            return None
        found = [path for folder in self._folders if (path := _module_at(folder / name))]
        if file := next((path for path in found if path.is_file()), None):
            return file
        # As in Python, a plain folder gives way to an installed package of its name.
        with suppress(ValueError):
            if found and (spec := importlib.util.find_spec(name)) and spec.origin:
                return None
        return next((folder for folder in found if any(folder.rglob("*.py"))), None)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        paths = self._locate(name, Path((globals or {}).get("__file__", "")), level)
        if not paths:
            module = builtins.__import__(name, globals, locals, fromlist, level)
            file = Path(getattr(module, "__file__", None) or "")
            is_exempt = name.partition(".")[0] in _NEVER_THE_PROJECTS or file.suffix != ".py"
            if not is_exempt and self._is_in_project(file.resolve()):
                raise _untracked(file)
            return module
        modules: list[ModuleType] = []
        for path in paths:
            if path.is_file() and path not in self.sources:
                raise _untracked(path)
            modules.append(self.load(path, modules[-1] if modules else None))
        if not fromlist:
            return modules[0]
        last = modules[-1]
        for wanted in getattr(last, "__all__", ()) if "*" in fromlist else fromlist:
            if wanted not in vars(last):
                for path in _submodules(paths[-1], wanted):
                    self.load(path, last)
        return last

    def _is_in_project(self, path: Path) -> bool:
        if not path.is_relative_to(self._root):
            return False
        folders = [folder for folder in (path, *path.parents) if self._root in folder.parents]
        return not any(
            folder.name in ("site-packages", "dist-packages")
            or str(folder) in (sys.prefix, sys.base_prefix)
            for folder in folders
        )


def _module_at(place: Path) -> Path | None:
    """A package's `__init__.py`, a module's file, or a plain folder, in Python's order."""
    files = (place / _INIT, place.with_name(f"{place.name}.py"))
    return next(filter(Path.is_file, files), place if place.is_dir() else None)


def _submodules(package: Path, name: str) -> list[Path]:
    """The package's module of this name, or all of them for `*`."""
    folder = package.parent if package.name == _INIT else package
    if not folder.is_dir():
        return []
    names = {path.stem for path in folder.iterdir()} if name == "*" else {name}
    return [path for name in names if (path := _module_at(folder / name))]


def _untracked(file: Path) -> ImportError:
    return ImportError(
        f"{shown(file)} cannot be tracked for changes. Import it with an import statement, "
        "by its path from the check's folder or the project's root"
    )
