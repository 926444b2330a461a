"""Comparing JSON values: several right answers, objects leaf by leaf, and lists item by item."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from promptab.inputs.contract.expected_values import ANY_OF, OPTIONAL, label_of
from promptab.inputs.contract.shapes import Shape, canonical_text
from promptab.inputs.contract.text_values import split_items
from promptab.scoring.check import Question, Replies
from promptab.scoring.extraction import NO_MATCH, Unmatched
from promptab.scoring.matchers import MATCHERS
from promptab.scoring.matchers.base import Matcher
from promptab.scoring.matchers.notes import contrast
from promptab.scoring.matchers.pairing import best_pairs
from promptab.text import excerpt, fold_label, listing

MOST_DIFFERENCES_SHOWN = 5
# So that a credit of 4/5 meets a `Min` of 0.8, however it was summed.
_ROUNDING = 1e-9
# The path within a value, what words the difference, the given part and the expected part.
# It is worded only when shown, since most pairs of items are tried and dropped.
Difference = tuple[str, Callable[[Any, Any], str], Any, Any]


class Match(NamedTuple):
    credit: float
    # Empty if the value passes.
    differences: tuple[Difference, ...] = ()
    # The value's weight in the object that holds it.
    leaves: int = 1

    @property
    def passed(self) -> bool:
        return not self.differences

    def note(self, name: str) -> str:
        """Say where and how the value called `name` differs."""
        shown = self.differences[:MOST_DIFFERENCES_SHOWN]
        note = "; ".join([f"{name}{path}: {word(a, b)}" for path, word, a, b in shown])
        rest = len(self.differences) - len(shown)
        return f"{note}; and {rest:,} more" if rest else note


_RIGHT = Match(1.0)
_NO_REPLIES: Replies = {}


def compare(given: Any, expected: Any, shape: Shape) -> Match:
    """Compare two JSON values. One that the answer lacks is given as None."""
    return Comparison(shape).match(given, expected, _NO_REPLIES)


class Comparison:
    """Compares values at one place of a schema, by the rules for that place and those within."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._min = shape.rule.min
        self._inner: dict[Shape, Comparison] = {}
        self._by_key: dict[str, Comparison] = {}

    @cached_property
    def matcher(self) -> Matcher:
        return MATCHERS[self.shape.kind](self.shape)

    def match(self, given: Any, expected: Any, replies: Replies) -> Match:
        if isinstance(given, Unmatched):
            return Match(0.0, (("", unmatched, given, expected),))
        if isinstance(expected, (dict, list)):
            if choices := self._choices(expected):
                return self._best(given, choices, replies)
            match = self._match_nested(given, expected, replies)
        elif given is None or expected is None or isinstance(given, (dict, list)):
            return _RIGHT if given is expected else self._unlike(given, expected)
        elif (credit := self.matcher.credit(given, expected, replies)) >= 1:
            return _RIGHT
        else:
            match = Match(credit, (("", self.matcher.describe, given, expected),))
        if self._min is None:
            return match
        if match.credit >= self._min - _ROUNDING:
            return Match(match.credit, (), match.leaves)
        below = (("", _below_min, match.credit, self._min),)
        return Match(match.credit, match.differences or below, match.leaves)

    def questions(self, given: Any, expected: Any) -> Iterator[Question]:
        """Yield the model calls that `match` needs."""
        if given is None or expected is None or isinstance(given, Unmatched):
            return
        if choices := self._choices(expected):
            for choice in choices:
                yield from self.questions(given, choice)
        elif isinstance(expected, dict):
            for key, got, wanted in _by_key(given, expected) if isinstance(given, dict) else ():
                yield from self._at_key(key).questions(got, wanted)
        elif isinstance(expected, list):
            items = self._items(given) or []
            for index, wanted in enumerate(expected):
                for got in items[index : index + 1] if self.shape.is_ordered else items:
                    yield from self._at_index(index).questions(got, wanted)
        elif not isinstance(given, dict | list):
            yield from self.matcher.questions(given, expected)

    def most_questions(self, expected: Any) -> int:
        """Count the model calls for an answer whose lists are as long as the expected ones."""
        if choices := self._choices(expected):
            return sum(map(self.most_questions, choices))
        if isinstance(expected, dict):
            return sum(self._at_key(key).most_questions(item) for key, item in expected.items())
        if isinstance(expected, list):
            return sum(self._at_index(i).most_questions(item) for i, item in enumerate(expected))
        return 0 if expected is None else self.matcher.most_questions

    def _choices(self, expected: Any) -> list[Any] | None:
        if isinstance(expected, list):
            return None if self.shape.takes_list else expected
        if not (isinstance(expected, dict) and isinstance(expected.get(ANY_OF), list)):
            return None
        is_optional = str(expected.get(OPTIONAL)).lower() == "true"
        return [*expected[ANY_OF], *([None] if is_optional else [])]

    def _best(self, given: Any, choices: list[Any], replies: Replies) -> Match:
        matches = [self.match(given, choice, replies) for choice in choices]
        best = max(matches, key=lambda match: (not match.differences, match.credit))
        if best.credit or best.passed or len(choices) == 1:
            return best
        return Match(0.0, (("", self._none_of, given, choices),), best.leaves)

    def _match_nested(self, given: Any, expected: Any, replies: Replies) -> Match:
        if isinstance(expected, dict):
            if isinstance(given, dict):
                return self._match_object(given, expected, replies)
        elif (items := self._items(given)) is not None:
            return self._match_items(items, expected, replies)
        return self._unlike(given, expected)

    def _match_object(self, given: Any, expected: Any, replies: Replies) -> Match:
        total, leaves = 0.0, 0
        differences: list[Difference] = []
        for key, got, wanted in _by_key(given, expected):
            credit, within, weight = self._at_key(key).match(got, wanted, replies)
            total += credit * weight
            leaves += weight
            for path, word, a, b in within:
                differences.append((f".{key}{path}", word, a, b))
        return Match(total / leaves, tuple(differences), leaves) if leaves else _RIGHT

    def _match_items(self, given: list[Any], expected: list[Any], replies: Replies) -> Match:
        if self.shape.is_ordered:
            both = enumerate(zip(expected, given, strict=False))
            pairs = [(i, i, self._at_index(i).match(b, a, replies)) for i, (a, b) in both]
        else:
            pairs = self._paired(given, expected, replies)
        total = 0.0
        differences: list[Difference] = []
        missing, extra = dict(enumerate(expected)), dict(enumerate(given))
        for i, j, (credit, within, _) in pairs:
            del missing[i], extra[j]
            total += credit
            for path, word, a, b in within:
                differences.append((f"[{j}]{path}", word, a, b))
        lacking = [item for i, item in missing.items() if not self._at_index(i)._is_optional(item)]
        if lacking or extra:
            differences.insert(0, ("", self._unpaired, [*extra.values()], lacking))
        sizes = len(given), len(pairs) + len(lacking)
        size = max(sizes) if self.shape.is_ordered else sum(sizes) / 2
        return Match(total / size, tuple(differences)) if size else _RIGHT

    def _is_optional(self, expected: Any) -> bool:
        return None in (self._choices(expected) or ())

    def _paired(
        self, given: list[Any], expected: list[Any], replies: Replies
    ) -> list[tuple[int, int, Match]]:
        """Return the index of an expected item, that of its given item, and their match."""
        rows, columns = list(range(len(expected))), list(range(len(given)))
        pairs = []
        # Equal items pair at once, which keeps long lists quick. Under a tolerance it may be
        # better to pair each with a neighbour.
        if self._pairs_equal_items:
            free: dict[str, list[int]] = {}
            for j, item in enumerate(given):
                free.setdefault(_identity(item), []).append(j)
            rows = []
            for i, item in enumerate(expected):
                if alike := free.get(_identity(item)):
                    j = alike.pop()
                    pairs.append((i, j, _RIGHT))
                else:
                    rows.append(i)
            columns = sorted([j for alike in free.values() for j in alike])
        if not (rows and columns):
            return pairs
        matches = [
            [self._at_index(i).match(given[j], expected[i], replies) for j in columns] for i in rows
        ]
        best = best_pairs([[match.credit for match in row] for row in matches])
        return pairs + [(rows[i], columns[j], matches[i][j]) for i, j in best]

    @cached_property
    def _pairs_equal_items(self) -> bool:
        tolerances = map(self.shape.inherited, ("tolerance", "relative_tolerance"))
        return not (self.shape.has_rules_within or any(tolerances) or self.shape.rule.extract)

    def _items(self, given: Any) -> list[Any] | None:
        if isinstance(given, str) and self.shape.is_text_list:
            return split_items(given)
        return given if isinstance(given, list) else None

    def _at_key(self, key: str) -> "Comparison":
        if key not in self._by_key:
            self._by_key[key] = self._at(self.shape.at_key(key))
        return self._by_key[key]

    def _at_index(self, index: int) -> "Comparison":
        return self._at(self.shape.at_index(index))

    def _at(self, shape: Shape) -> "Comparison":
        if shape not in self._inner:
            self._inner[shape] = Comparison(shape)
        return self._inner[shape]

    def _unlike(self, given: Any, expected: Any) -> Match:
        """Fail values of different kinds, such as null and a text."""
        return Match(0.0, (("", self._contrast, given, expected),), _leaves(expected))

    def _contrast(self, given: Any, expected: Any) -> str:
        if given == "null" and expected is None:
            return 'expected null, got the text "null"'
        return contrast(label_of(given, self.shape), label_of(expected, self.shape))

    def _none_of(self, given: Any, choices: list[Any]) -> str:
        wanted = listing([excerpt(label_of(choice, self.shape), 40) for choice in choices], 5)
        return f"expected any of {wanted}, got {excerpt(label_of(given, self.shape))}"

    def _unpaired(self, extra: list[Any], missing: list[Any]) -> str:
        shape, parts = self.shape.at_index(0), []
        for word, items in ("missing", missing), ("extra", extra):
            if items:
                parts.append(f"{word} {listing([excerpt(label_of(x, shape)) for x in items], 5)}")
        return "; ".join(parts)


def _by_key(given: dict[str, Any], expected: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    """Return each key with both its values, in one order. A null key is a missing one."""
    if given.keys() == expected.keys():
        return [(key, given[key], expected[key]) for key in sorted(expected)]
    spelled = {fold_label(key): key for key in sorted(expected) if key not in given}
    got = {
        key if key in expected else spelled.pop(fold_label(key), key): given[key]
        for key in sorted(given)
        if given[key] is not None
    }
    return [(key, got.get(key), expected.get(key)) for key in sorted({*expected, *got})]


def _identity(value: Any) -> str:
    """Return a text that two values share only if they match under every rule."""
    if isinstance(value, dict):
        return "{" + ",".join([f"{key!r}:{_identity(value[key])}" for key in sorted(value)]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_identity, value)) + "]"
    return repr(value) if isinstance(value, str) else canonical_text(value)


def _leaves(value: Any) -> int:
    if isinstance(value, dict) and ANY_OF not in value:
        return sum(map(_leaves, value.values())) or 1
    return 1


def unmatched(given: str, expected: Any) -> str:
    """Word a text with no match of `Extract`. Its end is shown, where the answer usually is."""
    return f"{NO_MATCH} in {'…' * (len(given) > 70)}{excerpt(given[-70:])}"


def _below_min(credit: float, least: float) -> str:
    return f"credit {credit:.2f} is under Min, {least:g}"
