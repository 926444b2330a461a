"""The smallest differences between two prompts, and the prompt that has only some of them."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeVar

from promptab.records.case import Message, Tool
from promptab.reports.alignment import Item, aligned
from promptab.reports.prompt_diff import message_text
from promptab.reports.wording import value_text
from promptab.tuning.parts import LONG_LINE, Parts, sentences

T = TypeVar("T")
# The positions of the differences, or of the changes, that a prompt has.
Subset = frozenset[int]
# Gives one piece of the prompt that has these differences, or None if it lacks that piece.
Piece = Callable[[Subset], T | None]


class Difference(NamedTuple):
    place: str
    removed: str
    added: str
    # Counts unchanged lines too, so that neighbours can be told.
    position: int


class Differences:
    def __init__(self, old: Parts, new: Parts, first_lines: tuple[int, int] | None) -> None:
        """`first_lines` is where each text starts in its file, if both are text files."""
        self.found: list[Difference] = []
        self._positions = count()
        self._first_lines = first_lines
        self._model = self._piece("Models", old.model, new.model, str)
        self._settings = {
            key: self._piece(key, _entry(old, key), _entry(new, key), _setting_text)
            for key in old.settings | new.settings
        }
        self._messages = [*self._message_pieces(old.messages, new.messages)]
        self._tools = [*self._tool_pieces(old.tools, new.tools)]

    def applied(self, subset: Subset) -> Parts:
        return Parts(
            dict(_present([*self._settings.values()], subset)),
            tuple(_present(self._tools, subset)),
            tuple(_present(self._messages, subset)),
            self._model(subset),
        )

    def _piece(
        self, place: str, old: T | None, new: T | None, show: Callable[[T], str] = str
    ) -> Piece[T]:
        index, position = len(self.found), next(self._positions)
        # As JSON, since the order of a tool's keys reaches the model.
        if json.dumps(old) == json.dumps(new):
            return lambda _: new
        removed, added = ("" if each is None else show(each).strip() for each in (old, new))
        self.found.append(Difference(place, removed, added, position))
        return lambda subset: new if index in subset else old

    def _tool_pieces(self, old: Sequence[Tool], new: Sequence[Tool]) -> Iterator[Piece[Tool]]:
        for _, was, now in _paired(old, new, lambda tool: (_name(tool), _name(tool))):
            place = f"tool {_name(now or was or {})}"
            yield self._piece(place, was, now, lambda tool: value_text(tool["function"]))

    def _message_pieces(
        self, old: Sequence[Message], new: Sequence[Message]
    ) -> Iterator[Piece[Message]]:
        for at, was, now in _paired(old, new, _message_item):
            place = f"{'' if now else 'old '}message {at + 1} ({(now or was or {})['role']})"
            if was and now and was["content"] and now["content"]:
                yield self._changed_message(f"{place}, ", was, now)
            else:
                yield self._piece(place, was, now, message_text)

    def _changed_message(self, place: str, old: Message, new: Message) -> Piece[Message]:
        place, (old_start, new_start) = (
            ("", self._first_lines) if self._first_lines else (place, (1, 1))
        )
        lines = []
        for at, was, now in _paired(old["content"].split("\n"), new["content"].split("\n"), _item):
            line = f"old line {old_start + at}" if now is None else f"line {new_start + at}"
            lines.append(self._line(place + line, was, now))
        return lambda subset: new | {"content": "\n".join(_present(lines, subset))}

    def _line(self, place: str, old: str | None, new: str | None) -> Piece[str]:
        if old == new or max(len(old or ""), len(new or "")) <= LONG_LINE:
            return self._piece(place, old, new)
        # With a space before it, the first sentence is like any other.
        before, after = ([] if line is None else sentences(f" {line}") for line in (old, new))
        is_one = max(len(before), len(after)) == 1
        pieces = []
        for at, was, now in _paired(before, after, _item):
            sentence = f", {'old ' if new and not now else ''}sentence {at + 1}"
            pieces.append(self._piece(place if is_one else place + sentence, was, now))

        def line(subset: Subset) -> str | None:
            kept = _present(pieces, subset)
            return "".join(kept).removeprefix(" ") if kept else None

        return line


def _paired(
    old: Sequence[T], new: Sequence[T], item: Callable[[T], Item]
) -> Iterator[tuple[int, T | None, T | None]]:
    """Yield each pair after its position in `new`, or in `old` if only that has it."""
    for i, j in aligned([*map(item, old)], [*map(item, new)]):
        at = (i or 0) if j is None else j
        yield at, None if i is None else old[i], None if j is None else new[j]


def _present(pieces: Sequence[Piece[T]], subset: Subset) -> list[T]:
    return [found for piece in pieces if (found := piece(subset)) is not None]


def _item(text: str) -> Item:
    return text, not text.strip()


def _entry(parts: Parts, key: str) -> tuple[str, Any] | None:
    return (key, parts.settings[key]) if key in parts.settings else None


def _setting_text(entry: tuple[str, Any]) -> str:
    return f"{entry[0]}: {value_text(entry[1])}"


def _name(tool: Tool) -> str:
    return str(tool["function"]["name"])


def _message_item(message: Message) -> Item:
    return message["content"] or "", json.dumps(message | {"content": None})
