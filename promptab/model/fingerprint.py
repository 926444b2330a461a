"""A hash of the values that a callable is bound to, which is the same in every process."""

import asyncio
import hashlib
import pickle
import ssl
import sys
import threading
import uuid
from collections.abc import Iterator
from functools import partial, reduce
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

# Parts of most clients, which cannot be pickled and have no bearing on an answer.
_STATELESS = (
    type(threading.Lock()),
    type(threading.RLock()),
    ssl.SSLContext,
    asyncio.AbstractEventLoop,
)
_FIRST_SEEN: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def fingerprint(function: Any) -> str:
    """Hash a callable's state. It is empty for a plain named function, and random if unreadable.

    A function or a partial keeps the hash that it first had, since it may log to a list that it
    holds. An object is read again each time, since its attributes are its settings.
    """
    if not isinstance(function, FunctionType | partial):
        return _hash_or_random(function)
    if function not in _FIRST_SEEN:
        _FIRST_SEEN[function] = "" if _is_plain(function) else _hash_or_random(function)
    return _FIRST_SEEN[function]


def _hash_or_random(value: object) -> str:
    try:
        return _hash(value)
    except Exception:
        # Pickling runs the user's code, which may raise anything.
        return uuid.uuid4().hex


def _hash(value: object) -> str:
    hashed = hashlib.sha256()
    _StatePickler(SimpleNamespace(write=hashed.update), protocol=4).dump(value)
    return hashed.hexdigest()


class _StatePickler(pickle.Pickler):
    """Also describes what pickle refuses, or writes differently each time. Nothing is unpickled."""

    def __init__(self, file: Any, protocol: int) -> None:
        super().__init__(file, protocol)
        self._numbers: dict[object, int] = {}

    def persistent_id(self, value: Any) -> object:
        if type(value) in (set, frozenset):
            return sorted(map(_hash, value))
        if isinstance(value, _STATELESS):
            return type(value).__name__
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if not isinstance(value, FunctionType | type):
            return None
        # A function or a class may refer to itself.
        if value in self._numbers:
            return self._numbers[value]
        self._numbers[value] = len(self._numbers)
        return value.__module__, value.__qualname__, _state(value)


def _state(value: FunctionType | type) -> object:
    """What tells a function or a class from another of the same name."""
    if isinstance(value, type):
        if "<locals>" not in value.__qualname__:
            return None
        members = [(name, _unwrapped(member)) for name, member in vars(value).items()]
        return value.__bases__, [
            (name, member)
            for name, member in members
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
        ]
    if _is_importable(value):
        return None
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    # A lambda in a script's loop reads the loop's variable as a global.
    names = _names(value.__code__) if value.__name__ == "<lambda>" else ()
    read = [value.__globals__.get(name) for name in names]
    return value.__code__, value.__defaults__, value.__kwdefaults__, cells, read


def _unwrapped(member: Any) -> object:
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_plain(function: Any) -> bool:
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        return False
    is_bound = function.__closure__ or function.__defaults__ or function.__kwdefaults__
    return not is_bound or _is_importable(function)


def _is_importable(function: FunctionType) -> bool:
    module: Any = sys.modules.get(function.__module__)
    names = function.__qualname__.split(".")
    return reduce(lambda owner, name: getattr(owner, name, None), names, module) is function
