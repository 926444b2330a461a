"""Which part of a case each column of a dataset fills."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

from promptab.inputs.cells import as_any_text, as_flag, as_list, as_nested, as_text
from promptab.inputs.contract.contract import Contract
from promptab.inputs.contract.shapes import MOST_ESCAPES, canonical_text
from promptab.records.case import Case, Message
from promptab.text import fold, fold_label, nearest, squash

NEAR_MISS = 0.84
# Near to one of our names, but common in a spreadsheet with a meaning of their own.
_OWN_WORDS = {"source", "criticality"}
_SOUNDS_LIKE_A_CHECK = re.compile(
    "^(expect|forbid|must(contain|not|include|have|say|mention)|banned(word|term|phrase))|keyword"
)


class Column(NamedTuple):
    name: str
    fill: Callable[[Case, Any], None]
    keeps_blanks: bool = False


def _keywords(cell: object) -> tuple[str, ...]:
    keywords = as_list(cell)
    if not all(keyword.isascii() or fold(keyword) for keyword in keywords):
        raise ValueError("has an item with no visible character. Remove it")
    return keywords


def _history(cell: object) -> tuple[Message, ...]:
    try:
        turns = [{squash(k): as_text(v) for k, v in turn.items()} for turn in as_nested(cell)]
        history = tuple({"role": squash(t["role"]), "content": t["content"]} for t in turns)
        if all(turn["role"] in ("user", "assistant") for turn in history):
            return history
    except (AttributeError, KeyError, TypeError):
        pass
    raise ValueError('should be a list of {"role": "user" or "assistant", "content": "..."}')


def _named_texts(cell: object) -> dict[str, str]:
    if not isinstance(named := as_nested(cell), dict):
        raise ValueError('should be an object of names and texts, like {"name": "text"}')
    if nested := [name for name, text in named.items() if isinstance(text, list | dict)]:
        raise ValueError(f"{nested[0]} should be text. Write it as the model is to see it")
    # Parquet gives each row the names of every row, with null for those that it lacks.
    return {as_text(n).strip(): as_text(text) for n, text in named.items() if text is not None}


def _remembered(parse: Callable[[Any], object]) -> Callable[[Any], object]:
    """Most rows repeat a list of an earlier one, which then costs neither time nor memory."""
    cached = lru_cache(maxsize=4096)(parse)

    def parse_once(cell: object) -> object:
        if isinstance(cell, str):
            return cached(cell)
        if isinstance(cell, list) and set(map(type, cell)) == {str}:
            return cached(tuple(cell))
        return parse(cell)

    return parse_once


_OURS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "Id": ("id", lambda cell: as_text(cell).strip()),
    "UserMessage": ("message", as_text),
    "History": ("history", _history),
    "Variables": ("variables", _named_texts),
    "MustContainKeywords": ("must_contain", _remembered(_keywords)),
    "ForbiddenKeywords": ("forbidden", _remembered(_keywords)),
    "ShouldRefuse": ("should_refuse", as_flag),
    "Sources": ("sources", _named_texts),
    "RequiredCitations": ("required_citations", as_list),
    "Tags": ("tags", _remembered(as_list)),
    "Critical": ("critical", as_flag),
}


def expected_column(field: str) -> str:
    return "Expected" + "".join(word[:1].upper() + word[1:] for word in re.split("[_ -]", field))


class Columns:
    def __init__(self, contract: Contract, mapping: Mapping[str, str]) -> None:
        self._contract = contract
        self._renamed = {squash(theirs): ours for ours, theirs in mapping.items()}
        self._taken = {squash(ours) for ours in mapping}
        self._parsed: dict[tuple[str, str], tuple[Any, str]] = {}
        self._spellings: dict[tuple[str, str], str] = {}
        known = [Column(name, partial(_set, *part)) for name, part in _OURS.items()]
        known += [Column(expected_column(f), partial(self._expect, f)) for f in contract.fields]
        self._known = {squash(column.name): column for column in known}

    def find(self, written: str) -> Column:
        """Raises ValueError for a name that was probably meant to be one of ours."""
        name = self._renamed.get(squash(written), written.strip())
        if squash(written) in self._taken and squash(written) not in self._renamed:
            # The mapping gives this name to another column, so this one is only kept.
            name = f"{name} (file)"
        elif squash(name) in self._known:
            return self._known[squash(name)]
        elif meant := self._probably_meant(name):
            raise ValueError(
                f'unknown column "{name}". Did you mean {meant}? If it is your own, give it '
                f'another name in Experiment.Columns: {{"Remark": "{written}"}}'
            )
        return Column(name, partial(_keep, name), keeps_blanks=True)

    def _probably_meant(self, name: str) -> str | None:
        names = [column.name for column in self._known.values()]
        cutoff = 0 if _SOUNDS_LIKE_A_CHECK.search(squash(name)) else NEAR_MISS
        return None if squash(name) in _OWN_WORDS else nearest(name, names, cutoff)

    def _expect(self, field: str, case: Case, cell: object) -> None:
        shape = self._contract.fields[field]
        known = self._parsed.get((field, cell)) if isinstance(cell, str) else None
        if known is None:
            value = shape.normalize(shape.typed(cell))
            label = canonical_text(value, room=MOST_ESCAPES)
            # One spelling per label, so that `p1` and `P1` make one slice.
            known = value, self._spellings.setdefault((field, fold_label(label)), label)
            if isinstance(cell, str):
                self._parsed[field, cell] = known
        case.expected[field], case.labels[field] = known


def _set(attribute: str, parse: Callable[[Any], object], case: Case, cell: object) -> None:
    setattr(case, attribute, parse(cell))


def _keep(name: str, case: Case, cell: object) -> None:
    case.other[name] = as_any_text(cell)
