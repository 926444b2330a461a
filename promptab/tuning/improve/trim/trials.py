"""Finding which parts of a prompt the working cases need.

Many parts are removed at once. For a case that then breaks, bisection on that case alone finds a
part to put back. A text is accepted when every case has been run on it and none is left broken.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from promptab.decision.statistics import ALPHA, mcnemar
from promptab.errors import InputError
from promptab.records.call import Result, passed
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.tuning.differences import Subset
from promptab.tuning.improve.search import Search
from promptab.tuning.improve.trim.outline import Outline

# A part is put back if the case passes with it and fails without it, in so many more texts each.
RECHECKS = 3
# How many texts a case is asked under where answers are known to vary.
NOISY_RECHECKS = 5
# A break is noise if the case passes under so many texts that are shorter still.
PASSES_OF_NOISE = 2
# Noise may lead a bisection astray, so one whose part fails its rechecks is done again.
BISECTIONS = 5
# Cases that are judged together hold if this share of them does.
SHARE_THAT_HOLDS = 0.8
LARGEST_BATCH = 32
Holds = Callable[[Subset], bool]


class Trials:
    def __init__(self, search: Search, outline: Outline) -> None:
        self._search, self._outline = search, outline
        # The shortest text that was accepted, and the one on trial.
        self.accepted = self._kept = frozenset(range(len(outline.removable)))
        self.prompt = cache(self._build)
        self._broke: set[str] = set()
        self._near_parent = next(map(self.prompt, self._neighbours(self._kept, self._kept)), None)
        # Of the present trial: the cases found to be noisy, and the case that put each part back.
        self._noisy: set[str] = set()
        self._needed_by: dict[int, Case] = {}

    def remove(self, parts: Subset) -> None:
        """Take from `accepted` those of the parts that no case needs. Raises `OutOfCalls`."""
        self._kept, self._noisy, self._needed_by = self.accepted - parts, set(), {}
        self._run_cases()
        self._drop_needless()
        while self._kept != self.accepted:
            tried = self._kept
            self._run_cases()
            if tried == self._kept and (lost := self._lost_beyond_noise()):
                self._kept |= {self._bisect(partial(self._holds, lost), self._removed)[1]}
            if tried == self._kept:
                self.accepted = tried

    @property
    def _removed(self) -> list[int]:
        return sorted(self.accepted - self._kept)

    def _build(self, kept: Subset) -> Variant | None:
        if len(kept) == len(self._outline.removable):
            return self._search.parent
        with suppress(InputError):
            if parts := self._outline.keeping(kept):
                # It keeps every part of the parent's template.
                return self._search.prompt(parts, fills=True)
        return None

    def _run_cases(self) -> None:
        """Ask each case under the text on trial, and mend each break before going on."""
        cases = sorted(self._search.cases, key=lambda c: (not c.critical, c.id not in self._broke))
        waiting, size = iter(cases), 1
        while self._removed and (batch := [*islice(waiting, size)]):
            tried = self._kept
            for case in self._broken(batch, tried):
                self._broke.add(case.id)
                while self._removed and self._broken([case], self._kept) and self._mend(case):
                    pass
            size = min(2 * size, LARGEST_BATCH) if tried == self._kept else 1

    def _mend(self, case: Case) -> bool:
        """Put back one part that the case needs. False if its break is noise."""
        holds, prompt = partial(self._holds, [case]), self.prompt(self._kept)
        if case.critical or (prompt and self._leaks(self._search.known(prompt, [case])[case.id])):
            self._kept |= {self._bisect(holds, self._removed)[1]}
            return True
        if not prompt:
            part: int | None = self._bisect(holds, self._removed)[1]
        else:
            part = None if case.id in self._noisy else self._confirmed_cause(holds)
        if part is None:
            self._noisy.add(case.id)
            return False
        self._kept |= {part}
        self._needed_by[part] = case
        return True

    def _drop_needless(self) -> None:
        """Try again without each part that was put back: a later one may do, or it was noise."""
        for part, case in self._needed_by.items():
            rest = self._kept - {part}
            # Other texts than `rest`, so that its own run is a fresh check.
            texts = [*islice(self._neighbours(rest, rest), NOISY_RECHECKS if self._noisy else 1)]
            passes = sum(self._holds([case], text) for text in texts or [rest])
            if passes >= min(PASSES_OF_NOISE, len(texts) or 1) and self.prompt(rest):
                self._kept = rest

    def _confirmed_cause(self, holds: Holds) -> int | None:
        """Ask again under other texts, since a model may repeat its chance answer to one text."""
        order, shorter, passes = self._removed, self._neighbours(self._kept, self._kept), 0
        for _ in range(BISECTIONS):
            failing, part = self._bisect(holds, order)
            passing = failing | {part}
            without = self._neighbours(failing, failing)
            having = self._neighbours(passing, self.accepted - passing)
            if not any(map(holds, islice(without, RECHECKS))) and all(
                map(holds, islice(having, RECHECKS))
            ):
                return part
            passes += sum(map(holds, islice(shorter, PASSES_OF_NOISE)))
            if passes >= PASSES_OF_NOISE:
                return None
            self._search.random.shuffle(order)

        # It fails steadily on trial, but passes only at times with its part. One pass is proof.
        def ever_holds(kept: Subset) -> bool:
            return holds(kept) or any(
                map(holds, islice(self._neighbours(kept, kept), NOISY_RECHECKS))
            )

        return None if passes else self._bisect(ever_holds, order)[1]

    def _bisect(self, holds: Holds, order: Sequence[int]) -> tuple[Subset, int]:
        """Return a text that does not hold, and the one part with which it does."""
        low, high = 0, len(order)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(self._kept.union(order[:middle])) else (middle, high)
        return self._kept.union(order[:low]), order[low]

    def _neighbours(self, kept: Subset, parts: Subset) -> Iterator[Subset]:
        """Yield, in a random order, the texts that differ from this one in one of the parts."""
        for part in self._search.random.sample(sorted(parts), len(parts)):
            if self.prompt(kept ^ {part}) not in (None, self.prompt(kept)):
                yield kept ^ {part}

    def _lost_beyond_noise(self) -> list[Case]:
        """The broken cases, if too few are fixed to offset them. A part may only tip the odds."""
        search, prompt = self._search, self.prompt(self._kept)
        broken, before = self._broken(search.cases, self._kept), search.known(search.parent)
        lost = [case for case in broken if passed(before[case.id])]

        def is_too_many(fixed: int) -> bool:
            loss, allowed = len(lost) - fixed, (search.margin or 0) * len(search.cases)
            return loss > allowed or (loss > 0 and mcnemar(fixed, len(lost)) < ALPHA)

        if not prompt or not is_too_many(0):
            return []
        before, after = search.score([search.parent, prompt], search.cases)
        fixed = sum(passed(after[name]) and not passed(before[name]) for name in after)
        return lost if is_too_many(fixed) else []

    def _holds(self, cases: Sequence[Case], kept: Subset) -> bool:
        return 1 - len(self._broken(cases, kept)) / len(cases) >= SHARE_THAT_HOLDS

    def _broken(self, cases: Sequence[Case], kept: Subset) -> list[Case]:
        """Those that do worse than under the parent, which is asked only about failures."""
        search, prompt = self._search, self.prompt(kept)
        after = search.score([prompt], cases)[0] if prompt else {}
        failed = [case for case in cases if not (prompt and passed(after[case.id]))]
        [before] = search.score([search.parent], failed)
        # The parent may have failed by chance, so a text that is all but the same has a say.
        doubted = [c for c in failed if prompt and not (c.critical or passed(before[c.id]))]
        if self._near_parent:
            before |= search.score([self._near_parent], doubted)[0]
        return [c for c in failed if passed(before[c.id]) or (prompt and self._leaks(after[c.id]))]

    def _leaks(self, result: Result) -> bool:
        """Whether it says something forbidden that the parent's answer does not."""
        before = self._search.known(self._search.parent, [result.case])[result.case.id]
        return not self._forbidden(result) <= self._forbidden(before)

    def _forbidden(self, result: Result) -> set[str]:
        """The forbidden keywords that it holds, and the criteria against leaks that it misses."""
        assert result.score
        return {*result.score.forbidden} | {
            criterion.name
            for failure in result.score.failures
            for rubric in self._search.contract.rubrics
            for criterion in (rubric.criteria if rubric.name == failure.name else ())
            if criterion.check == "leaks_nothing" and criterion.name in failure.note
        }
