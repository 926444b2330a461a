"""Typed sections of settings, front matter and rubrics, whose keys match in any spelling."""

import json
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)
from pydantic.alias_generators import to_pascal

from promptab.errors import Problems
from promptab.inputs.cells import as_list
from promptab.text import squash, suggestion

Keys = tuple[str | int, ...]
Place = Callable[[Keys], str]


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _as_stops(value: object) -> object:
    """One text is a list of one, unless it is a list in JSON, as a variable would give it."""
    parsed = _json_or_text(value) if isinstance(value, str) and value.startswith('["') else value
    return [parsed] if isinstance(parsed, str) else parsed


# Bounds stand before the validator, or the editors' schema would not state them.
Number = Annotated[float, Field(ge=0), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_boolean)]
Rate = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
# A line break or a space may be just what ends an answer.
_Verbatim = Annotated[str, StringConstraints(strip_whitespace=False, min_length=1)]
Stops = Annotated[list[_Verbatim], BeforeValidator(_as_stops)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_pascal,
        validate_by_name=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        extra="forbid",
        defer_build=True,
    )


S = TypeVar("S", bound=Section)


def key_names(section: type[Section]) -> dict[str, Any]:
    """Each key as users write it, with its type."""
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def normalize(value: Any, kind: Any, place: Place, problems: Problems, keys: Keys = ()) -> Any:
    """Give every key and choice its right spelling, and report the keys that have none."""
    options = list(_options(kind))
    section = next((k for k in options if isinstance(k, type) and issubclass(k, Section)), None)
    container = next((k for k in options if get_origin(k) in (dict, tuple)), None)
    if isinstance(value, str) and value.lstrip().startswith("{") and (section or container):
        value = _json_or_text(value)
    if isinstance(value, list) and container:
        item = get_args(container)[0]
        return [normalize(v, item, place, problems, (*keys, i)) for i, v in enumerate(value)]
    if isinstance(value, dict) and container:
        item = get_args(container)[-1]
        return {k: normalize(v, item, place, problems, (*keys, k)) for k, v in value.items()}
    if isinstance(value, str):
        choices = (c for k in options if get_origin(k) is Literal for c in get_args(k))
        return next((choice for choice in choices if squash(choice) == squash(value)), value)
    if not (isinstance(value, dict) and section):
        return value

    known = key_names(section)
    spellings = {squash(name): name for name in known}
    normalized = {}
    for key, item in value.items():
        name = spellings.get(squash(str(key)))
        if name is None:
            problems.append(f"{place((*keys, key))}: unknown key. {suggestion(str(key), known)}")
        elif name in normalized:
            problems.append(f"{place((*keys, key))}: given twice. Keep one.")
        else:
            normalized[name] = normalize(item, known[name], place, problems, (*keys, name))
    return normalized


def validate(section: type[S], data: object, place: Place, problems: Problems) -> S:
    """Build a section from normalized data, or raise all that is wrong, `problems` included."""
    try:
        built = section.model_validate(data)
    except ValidationError as invalid:
        # Never the input itself, which may be a key.
        for error in invalid.errors(include_input=False):
            message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if error["type"] == "model_type":
                message = "should be a set of keys and values"
            if error["type"] == "less_than_equal" and error["ctx"]["le"] == 1:
                message += " (write 80% as 0.8)"
            problems.append(f"{place(error['loc'])}: {message.rstrip('.')}.")
    problems.raise_any()
    return built


def read_section(section: type[S], data: object, file: str) -> S:
    problems, place = Problems(), place_in(file)
    return validate(section, normalize(data, section, place, problems), place, problems)


def place_in(file: str) -> Place:
    return lambda keys: f"{file}, {'.'.join(map(str, keys))}" if keys else file


def _options(kind: Any) -> Iterator[Any]:
    yield kind
    if get_origin(kind) not in (dict, tuple):
        for option in get_args(kind):
            yield from _options(option)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
