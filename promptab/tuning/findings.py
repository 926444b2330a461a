"""From each case's cause to what each change did, and which changes are worth undoing."""

from collections.abc import Mapping, Sequence, Set

from promptab.decision.blame import BlamedChange, Partner
from promptab.decision.statistics import ALPHA, mcnemar
from promptab.records.call import grouped
from promptab.tuning.differences import Subset
from promptab.tuning.search import Cause


def blamed(change: BlamedChange, causes: Mapping[str, Cause], broken: Set[str]) -> BlamedChange:
    """Return the change with its cases, and the changes with which it shares any."""
    index = change.number - 1
    own = [case for case, cause in causes.items() if index in cause.changes]
    partners = [
        Partner(change=other + 1, needs="both" if cause.needs_all else "either", cases=cases)
        for cause, cases in grouped(own, causes.__getitem__).items()
        for other in cause.changes - {index}
    ]
    broke, fixed = [c for c in own if c in broken], [c for c in own if c not in broken]
    return change.model_copy(update={"broke": broke, "fixed": fixed, "partners": partners})


def lopsided(noise: Sequence[str], broken: Set[str]) -> list[str]:
    """Return a remark if the noisy cases flipped one way more often than chance would have it."""
    worse = sum(case in broken for case in noise)
    better = len(noise) - worse
    if mcnemar(better, worse) > ALPHA:
        return []
    outcome = "fail" if worse > better else "pass"
    return [
        f"Of the noisy cases, {worse:,} broke and {better:,} got fixed. Noise alone would flip "
        f"about as many each way, so the edit seems to make them {outcome} more often."
    ]


def harmful(whole: Subset, causes: Mapping[str, Cause], broken: Set[str]) -> Subset:
    """Return the changes whose undoing wins back more cases than it loses, chosen greedily."""

    def gain(undone: Subset) -> int:
        restored = [case for case, cause in causes.items() if not cause.flips(whole - undone)]
        return sum(1 if case in broken else -1 for case in restored)

    # Of two changes that break a case together, undoing one is enough.
    steps: Sequence[Subset] = [
        *(frozenset([change]) for change in sorted(whole)),
        *(cause.changes for cause in dict.fromkeys(causes.values()) if not cause.needs_all),
    ]
    undone = frozenset[int]()
    while steps and gain(best := max((undone | step for step in steps), key=gain)) > gain(undone):
        undone = best
    return undone
