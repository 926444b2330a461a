"""An edit as a list of changes, each of which can be applied or undone alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise

from promptab.decision.blame import BlamedChange
from promptab.errors import InputError
from promptab.inputs.project import Project
from promptab.inputs.prompts.rendering import Renderer
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.tuning.differences import Difference, Differences, Subset
from promptab.tuning.parts import Parts, parts_of
from promptab.tuning.prompt_file import as_variant

MAX_DIFFERENCES = 200
# The most changes that are tried as one block, such as the tags of an `if` with its `elif`s.
MOST_IN_A_BLOCK = 8


class Edit:
    def __init__(
        self,
        project: Project,
        before: Variant,
        after: Variant,
        case: Case,
        check: Callable[[Variant], object],
    ) -> None:
        """`case` is any case. `check` raises `InputError` for a prompt that cannot be sent."""
        self._project, self._after, self._check = project, after, check
        old, new = parts_of(before, case), parts_of(after, case)
        self._is_text = not (before.messages or after.messages)
        if self._is_text:
            # Its role follows from its text, and so is no difference of its own.
            old.messages[0]["role"] = new.messages[0]["role"]
        starts = before.header.count("\n") + 1, after.header.count("\n") + 1
        self._differences = Differences(old, new, starts if self._is_text else None)
        if (count := len(self._differences.found)) > MAX_DIFFERENCES:
            raise InputError(
                f"{after.id} and {before.id} differ in {count:,} places, and blame takes at most "
                f"{MAX_DIFFERENCES}. Make the edit in smaller steps."
            )
        self._variables = Renderer(before).names.keys() & Renderer(after).names.keys()
        self._successions = _successions(old) | _successions(new)
        self._prompt = cache(self._build)
        self._changes = _tied(_joined(self._differences.found), self._is_sound)

    @property
    def changes(self) -> list[BlamedChange]:
        """With no case blamed on any."""
        found = self._differences.found
        return [
            _described(number, [found[index] for index in sorted(change)])
            for number, change in enumerate(self._changes, 1)
        ]

    def prompt_with(self, changes: Subset, control: int = 0) -> Variant | None:
        """The old prompt with these changes applied. None if that cannot be sent.

        Each `control` above 0 gives another text of the same meaning.
        """
        return self._prompt(_union([self._changes[index] for index in changes]), control)

    def _is_sound(self, change: Subset) -> bool:
        rest = frozenset(range(len(self._differences.found))) - change
        return bool(self._prompt(change, 0) and self._prompt(rest, 0))

    def _build(self, differences: Subset, control: int) -> Variant | None:
        parts = self._differences.applied(differences)
        if _successions(parts) <= self._successions:
            parts = _ruled(parts, control) if control else parts
            with suppress(InputError):
                prompt = as_variant(self._project, parts, self._after, self._is_text)
                if self._variables <= Renderer(prompt).names.keys():
                    self._check(prompt)
                    return prompt
        return None


def _ruled(parts: Parts, control: int) -> Parts:
    """Add a line of asterisks to the first message. A chat template would trim white space."""
    first, *rest = parts.messages
    rule, text = "*" * (2 + control), first["content"] or ""
    # A user's message may end where the answer is to begin.
    content = f"{text}\n\n{rule}" if first["role"] == "system" else f"{rule}\n\n{text}"
    return replace(parts, messages=(first | {"content": content}, *rest))


def _successions(parts: Parts) -> set[tuple[object, object]]:
    """Which kind of turn follows which. Servers refuse some orders, such as two user turns."""
    return set(pairwise([None, *((m["role"], "tool_calls" in m) for m in parts.messages), None]))


def _joined(found: Sequence[Difference]) -> list[Subset]:
    """Make one change of a move, and of white space and the difference next to it."""
    changes = [frozenset([index]) for index in range(len(found))]
    for pair in [*_moves(found), *_spacing(found)]:
        changes = _merged(changes, [change for change in changes if not change.isdisjoint(pair)])
    return changes


def _moves(found: Sequence[Difference]) -> Iterator[tuple[int, int]]:
    added = {each.added: i for i, each in enumerate(found) if each.added and not each.removed}
    for index, each in enumerate(found):
        if not each.added and each.removed in added:
            yield index, added.pop(each.removed)


def _spacing(found: Sequence[Difference]) -> Iterator[tuple[int, int]]:
    has_text = False
    for index, (one, other) in enumerate(pairwise(found)):
        is_next = other.position == one.position + 1
        has_text = is_next and (has_text or one.removed != one.added)
        if is_next and (other.removed == other.added or not has_text):
            yield index, index + 1


def _tied(changes: list[Subset], is_sound: Callable[[Subset], bool]) -> list[Subset]:
    """Merge changes until each can be applied alone, and undone alone."""
    while len(changes) > 1 and (broken := [c for c in changes if not is_sound(c)]):
        # The nearest first, as brackets are matched.
        blocks = [
            broken[start : start + size]
            for size in range(2, MOST_IN_A_BLOCK + 1)
            for start in range(len(broken) - size + 1)
        ]
        blocks += [[broken[0], other] for other in changes if other != broken[0]]
        blocks += [broken, *([*broken, other] for other in changes)]
        changes = _merged(changes, next((b for b in blocks if is_sound(_union(b))), changes))
    return changes


def _merged(changes: list[Subset], together: list[Subset]) -> list[Subset]:
    return sorted([_union(together), *(c for c in changes if c not in together)], key=min)


def _union(changes: list[Subset]) -> Subset:
    return frozenset[int]().union(*changes)


def _described(number: int, differences: list[Difference]) -> BlamedChange:
    shown = [each for each in differences if each.removed != each.added] or differences
    return BlamedChange(
        number=number,
        place=" and ".join(each.place for each in shown),
        removed="\n".join(each.removed for each in shown if each.removed),
        added="\n".join(each.added for each in shown if each.added),
    )
