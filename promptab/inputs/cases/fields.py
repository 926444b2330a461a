"""How a cell fills each standard part of a case. A bad cell raises ValueError with the remedy."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from promptab.inputs.cases.expected_calls import read_expected_calls
from promptab.inputs.cases.references import FileReferences
from promptab.inputs.cells import as_flag, as_list, as_nested, as_text, as_value
from promptab.inputs.contract.assertions import refuse_assertion
from promptab.inputs.messages import ROLES, read_messages, read_tools
from promptab.records.case import Case
from promptab.text import fold, squash

Fill = Callable[[Case, Any], None]
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant"}
_SOURCE_IDS = ("id", "docid", "name", "title")
_SOURCE_TEXTS = ("text", "content", "pagecontent", "passage", "body")


def standard_fields(references: FileReferences) -> dict[str, Fill]:
    """Return the function that fills each standard column, by its name."""
    return {
        "Id": _setter("id", lambda cell: as_text(cell).strip()),
        "UserMessage": partial(_fill_message, references),
        "History": partial(_fill_history, references),
        "Variables": _setter("variables", partial(_variables, references)),
        "Tools": _setter("tools", _cached(partial(_tools, references))),
        "MustContainKeywords": _setter("must_contain", _cached(_keywords)),
        "ForbiddenKeywords": _setter("forbidden", _cached(_keywords)),
        "ShouldRefuse": _setter("should_refuse", as_flag),
        "ExpectedToolCalls": _setter("expected_tool_calls", read_expected_calls),
        "Sources": _setter("sources", partial(_sources, references)),
        "RequiredCitations": _setter("required_citations", as_list),
        "Tags": _setter("tags", _cached(as_list)),
        "Critical": _setter("critical", as_flag),
    }


def _setter(attribute: str, parse: Callable[[Any], object]) -> Fill:
    return lambda case, cell: setattr(case, attribute, parse(cell))


def _cached(parse: Callable[[Any], object]) -> Callable[[Any], object]:
    """Parse equal cells once. Most rows repeat a list of an earlier one."""
    cached = lru_cache(maxsize=4096)(parse)

    def parse_once(cell: object) -> object:
        if isinstance(cell, str):
            return cached(cell)
        if isinstance(cell, list) and set(map(type, cell)) == {str}:
            return cached(tuple(cell))
        return parse(cell)

    return parse_once


def _fill_message(references: FileReferences, case: Case, cell: object) -> None:
    if isinstance(cell, str) and "{" not in cell:
        case.message = as_text(cell)
    elif isinstance(turns := _turns_in(cell), list):
        _fill_conversation(case, references.expand(turns))
    elif isinstance(text := references.expand_cell(cell), dict | list):
        raise ValueError('should be text, a list of turns or {"File": "docs/a.txt"}')
    else:
        case.message = as_text(text)


def _turns_in(cell: object) -> object:
    """Return the list of turns that a cell holds as JSON text. Any other cell is returned as is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith("["):
        return cell
    try:
        items = as_nested(cell)
    except ValueError:
        return cell
    if not all(isinstance(item, dict) for item in items):
        return cell
    turns = [{squash(k): v for k, v in turn.items()} for turn in with_roles(items)]
    is_chat = all("role" in turn and turn.keys() & {"content", "toolcalls"} for turn in turns)
    return items if is_chat and any(squash(str(t["role"])) in ROLES for t in turns) else cell


def with_roles(turns: Any) -> Any:
    """Return turns in ShareGPT's form, with `from` and `value`, in OpenAI's."""
    if not isinstance(turns, list):
        return turns
    return [
        {"role": _SHAREGPT_ROLES.get(str(turn["from"]), turn["from"]), "content": turn["value"]}
        if isinstance(turn, dict) and "role" not in turn and turn.keys() >= {"from", "value"}
        else turn
        for turn in turns
    ]


def _fill_conversation(case: Case, written: list[Any]) -> None:
    turns = read_messages(with_roles(written))
    if not turns:
        return
    last = turns[-1]
    if last["role"] == "assistant":
        raise ValueError(
            "ends with an assistant turn, which is probably the expected answer and must not "
            "reach the model. Move that turn's text to an Expected column, or map it to one in "
            'Experiment.Columns, as in {"ExpectedAnswer": "messages[-1].content"}'
        )
    if last["role"] not in ("user", "tool"):
        raise ValueError(f"ends with a {last['role']} turn. End it with a user or a tool turn")
    # A message has no place for the speaker's name.
    if last["role"] == "user" and "name" not in last:
        case.message, turns = last["content"], turns[:-1]
    case.history += turns


def _fill_history(references: FileReferences, case: Case, cell: object) -> None:
    # The message's own turns come last, whichever column is first.
    case.history = read_messages(with_roles(references.expand(as_nested(cell)))) + case.history


def _tools(references: FileReferences, cell: object) -> object:
    try:
        return read_tools(references.expand_cell(cell))
    except ValueError as error:
        if "{" in str(cell):
            raise
        raise ValueError(
            'should be a list of tools, like [{"name": "book", "parameters": {...}}]. If the '
            'column is your own, give it another name in Experiment.Columns: {"Remark": "Tools"}'
        ) from error


def _keywords(cell: object) -> tuple[str, ...]:
    for item in cell if isinstance(cell, (list, tuple)) else [cell]:
        refuse_assertion(item, "a pattern, /the text/")
    keywords = as_list(cell)
    if not all(keyword.isascii() or fold(keyword) for keyword in keywords):
        raise ValueError("has an item with no visible character. Remove it")
    return keywords


def _variables(references: FileReferences, cell: object) -> dict[str, Any]:
    return {name: as_value(value) for name, value in _named(references, cell).items()}


def _sources(references: FileReferences, cell: object) -> dict[str, str]:
    is_one_text = isinstance(cell, str) and not cell.lstrip().startswith(("[", "{"))
    given = [cell] if is_one_text else as_nested(cell)
    named = _named(references, _with_ids(given) if isinstance(given, list) else given)
    if nested := [name for name, text in named.items() if isinstance(text, list | dict)]:
        raise ValueError(f'{nested[0]} should be text, or {{"File": "docs/a.txt"}}')
    return {name: as_text(text) for name, text in named.items() if text is not None}


def _with_ids(sources: list[Any]) -> dict[str, Any]:
    """Give each source in a list its id: its own if all have distinct ones, or else its number."""
    pairs = [_id_and_text(source) for source in sources]
    if len({name for name, _ in pairs if name}) == len(pairs):
        return dict(pairs)
    return {str(number): text for number, (_, text) in enumerate(pairs, 1)}


def _id_and_text(source: Any) -> tuple[str, Any]:
    parts = {squash(str(k)): v for k, v in source.items()} if isinstance(source, dict) else {}
    name = next((as_text(parts[key]) for key in _SOURCE_IDS if parts.get(key) is not None), "")
    return name.strip(), next((parts[key] for key in _SOURCE_TEXTS if key in parts), source)


def _named(references: FileReferences, cell: object) -> dict[str, Any]:
    if not isinstance(named := as_nested(cell), dict):
        raise ValueError('should be an object of names and values, like {"name": "text"}')
    return {as_text(name).strip(): references.expand(value) for name, value in named.items()}
