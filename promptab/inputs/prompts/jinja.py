"""Jinja templates, in a sandbox that also bounds their time and their size."""

import json
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sized
from contextlib import suppress
from functools import cache, lru_cache, wraps
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, UndefinedError, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Cycler, Joiner, Namespace
from jinja2.visitor import NodeTransformer

from promptab.inputs.prompts.templates import (
    MAX_CHARACTERS,
    TOO_LONG,
    MissingValue,
    Name,
    Template,
    TemplateError,
)
from promptab.inputs.prompts.values import as_json, for_template, printed
from promptab.text import excerpt, squash

MAX_SECONDS = 2
LARGEST_POWER_IN_BITS = 10_000
AS_WRITTEN = "To send such braces as they are, put `variables: []` in the front matter"
# Filters that take a width or a count.
_GROWING = {"center", "indent", "batch", "slice", "round", "tojson"}
_FUNCTIONS = {
    "range": safe_range,
    "dict": dict,
    "namespace": Namespace,
    "cycler": Cycler,
    "joiner": Joiner,
}
_EQUALITIES = {"eq", "ne", "in", "notin"}
_rendering = threading.local()


class _Missing(StrictUndefined):
    """False in a test, so that a case may leave an option out. Any other use is an error."""

    __slots__ = ()
    __bool__ = Undefined.__bool__  # type: ignore[assignment]
    __eq__ = Undefined.__eq__  # type: ignore[assignment]
    __ne__ = Undefined.__ne__  # type: ignore[assignment]


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**", "+", "%"])

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _require_modest([getattr(function, "__self__", None), *args], kwargs)
        return _bounded(super().call(context, function, *args, **kwargs))

    def getitem(self, holder: Any, key: Any) -> Any:
        is_list = isinstance(holder, str) and holder.startswith("[") and isinstance(key, int)
        return super().getitem(_list(holder) if is_list else holder, key)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(side) if isinstance(side, Sized) else side for side in (left, right)]
        if all(isinstance(size, int) for size in sizes):
            is_repeat = operator == "*" and (isinstance(left, Sized) or isinstance(right, Sized))
            bits = sizes[0].bit_length() * (sizes[1] if operator == "**" else 1)
            if bits > LARGEST_POWER_IN_BITS or (is_repeat and sizes[0] * sizes[1] > MAX_CHARACTERS):
                raise OverflowError(TOO_LONG)
        return _bounded(super().call_binop(context, operator, left, right))


class _Guarding(NodeTransformer):
    """Passes each loop's items, and each joined text, through a filter that bounds them."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:  # noqa: N802
        """A cell of 2 is read as a number, and `level == "2"` would else be false in silence."""
        with suppress(nodes.Impossible):
            other = node.ops[0].expr.as_const()
            others = other if isinstance(other, list | tuple) else [other]
            if node.ops[0].op in _EQUALITIES and all(isinstance(each, str) for each in others):
                node.expr = _filtered(node.expr, "_as_written")
        return self.generic_visit(node)

    def visit_For(self, node: nodes.For) -> nodes.Node:  # noqa: N802 (Jinja's name)
        node.iter = _filtered(node.iter, "_items")
        return self.generic_visit(node)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:  # noqa: N802
        node.nodes = [_filtered(part, "_printed") for part in node.nodes]
        return _filtered(self.generic_visit(node), "_printed")


@lru_cache(maxsize=1024)
def compile_jinja(text: str) -> Template:
    sandbox = _sandbox()
    _rendering.deadline = time.thread_time() + MAX_SECONDS
    try:
        tree = sandbox.parse(text)
        for other in tree.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)):
            raise TemplateSyntaxError("a prompt cannot use other files", other.lineno)
        # Unless it is called, a name such as `namespace` or `range` is a variable like any other.
        called = {getattr(call.node, "name", None) for call in tree.find_all(nodes.Call)}
        functions = {name: function for name, function in _FUNCTIONS.items() if name in called}
        free = meta.find_undeclared_variables(tree) - functions.keys()
        lines = {node.name: node.lineno for node in reversed([*tree.find_all(nodes.Name)])}
        compiled = sandbox.from_string(_Guarding().visit(tree).set_environment(sandbox))
    except (TemplateSyntaxError, RecursionError, SyntaxError) as error:
        said = (getattr(error, "message", None) or "nested too deep").rstrip(".")
        line = error.lineno if isinstance(error, TemplateSyntaxError) else 1
        raise TemplateError(f"not a valid template ({said}). {AS_WRITTEN}", line) from None
    squashed = {name: squash(name) for name in sorted(free, key=lines.__getitem__)}

    def fill(values: Mapping[str, Any]) -> str:
        _rendering.deadline = time.thread_time() + MAX_SECONDS
        given = {name: for_template(values[key]) for name, key in squashed.items() if key in values}
        parts, size = [], 0
        rendering = compiled.root_render_func(compiled.new_context(functions | given, True))
        try:
            for part in rendering:
                parts.append(part)
                if (size := size + len(part)) > MAX_CHARACTERS:
                    rendering.throw(OverflowError(TOO_LONG))  # type: ignore[attr-defined]
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            inside = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
            line = compiled.get_corresponding_lineno(inside[-1]) if inside else 1
            for name in free - given.keys():
                if str(error) == f"{name!r} is undefined":
                    raise MissingValue(name, line) from None
            raise TemplateError(_explained(error), line) from None
        return "".join(parts)

    return Template({key: Name(name, lines[name]) for name, key in squashed.items()}, fill)


@cache
def _sandbox() -> _Sandbox:
    sandbox = _Sandbox(undefined=_Missing, keep_trailing_newline=True, finalize=_output)
    sandbox.globals.clear()
    # What it gives differs each time, and a request must not.
    del sandbox.filters["random"]
    # Jinja's own escapes for HTML, and sorts the keys.
    sandbox.filters["tojson"] = as_json
    join = sandbox.filters["join"]
    sandbox.filters["join"] = wraps(join)(lambda c, items, *a, **k: join(c, _list(items), *a, **k))
    sandbox.filters = {name: _guarded(name, function) for name, function in sandbox.filters.items()}
    sandbox.filters |= {"_items": _items, "_printed": _output, "_as_written": _as_written}
    return sandbox


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if name in _GROWING:
            _require_modest(args, kwargs)
        return _bounded(function(*args, **kwargs))

    return guarded


def _require_modest(args: Iterable[Any], kwargs: Mapping[str, Any]) -> None:
    """A width or a count can make a text of any size in one step."""
    if any(type(arg) is int and arg > MAX_CHARACTERS for arg in [*args, *kwargs.values()]):
        raise OverflowError(TOO_LONG)


def _bounded(value: Any) -> Any:
    if time.thread_time() > _rendering.deadline:
        raise TimeoutError(f"still rendering after {MAX_SECONDS} s. Shorten its loops")
    if isinstance(value, str | list | tuple) and len(value) > MAX_CHARACTERS:
        raise OverflowError(TOO_LONG)
    return value


def _output(value: Any) -> str:
    if callable(value) and not isinstance(value, Undefined):
        # As for `order.items` where the order has no such key, which finds a method.
        raise TypeError("this is a method, and no value. For a key, write name['key']")
    # What `map`, `reverse` or `keys()` give would print as Python's object, with its address.
    text = printed(list(_items(value)) if isinstance(value, Iterator | MappingView) else value)
    return text if len(text) <= MAX_CHARACTERS else str(_bounded(text))


def _as_written(value: Any) -> Any:
    return printed(value) if isinstance(value, int | float) else value


def _list(items: Any) -> Any:
    """A cell may hold a list as JSON. Any other text would be taken letter by letter."""
    if not isinstance(items, str):
        return items
    with suppress(ValueError):
        if isinstance(listed := json.loads(items or "[]"), list):
            return for_template(listed)
    raise TypeError(f'"{excerpt(items, 40)}" is a text. Write a list like ["a", "b"], or use split')


def _items(items: Any) -> Iterator[Any]:
    return map(_bounded, _list(items))


def _explained(error: Exception) -> str:
    said = excerpt(str(error), 200).rstrip(".")
    if isinstance(error, UndefinedError):
        return f"{said}. Give it in the case, or test for it with `if`"
    if isinstance(error, RecursionError | MemoryError):
        return "calls itself without end" if isinstance(error, RecursionError) else TOO_LONG
    is_text = isinstance(error, TypeError) and "'str'" in said and "'int'" in said
    return f"{said}. For a cell's number, write `name | int`" if is_text else said
