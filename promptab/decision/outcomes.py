"""What became of each case under one variant, its repeats taken together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from promptab.decision.groups import NO_GROUPS, Groups
from promptab.records.call import Result


@dataclass(slots=True)
class Outcome:
    passes: int = 0
    repeats: int = 0
    reasons: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    # None for a case that is alone.
    group: str | None = None

    @classmethod
    def of_share(cls, share: float) -> "Outcome":
        """Make an outcome with exactly this share, where the counts were not stored."""
        return cls(*float(share).as_integer_ratio())

    @property
    def share(self) -> float:
        return self.passes / self.repeats


Outcomes = dict[str, Outcome]


class BesideExamples(Outcomes):
    """The outcomes that count for a prompt. Those of its example cases are kept apart."""

    def __init__(self, counting: Outcomes, examples: Outcomes) -> None:
        super().__init__(counting)
        self.examples = examples


def beside(counting: Outcomes, examples: Outcomes) -> Outcomes:
    return BesideExamples(counting, examples) if examples else counting


def with_examples(outcomes: Outcomes) -> Outcomes:
    return outcomes | outcomes.examples if isinstance(outcomes, BesideExamples) else outcomes


def outcomes_of(
    rows: Iterable[tuple[str, Sequence[str], Sequence[str]]], groups: Groups = NO_GROUPS
) -> Outcomes:
    """Each row is a case's id, the reasons why the answer failed, and its forbidden keywords."""
    outcomes: Outcomes = {}
    for case_id, reasons, forbidden in rows:
        outcome = outcomes.get(case_id) or outcomes.setdefault(case_id, Outcome())
        outcome.repeats += 1
        if reasons:
            outcome.reasons += tuple(reasons)
            outcome.forbidden += tuple(forbidden)
        else:
            outcome.passes += 1
    for case_id in groups.keys() & outcomes.keys():
        outcomes[case_id].group = groups[case_id]
    return outcomes


def groups_of(outcomes: Outcomes) -> Groups:
    return {case: outcome.group for case, outcome in outcomes.items() if outcome.group}


def shares_of(outcomes: Outcomes) -> dict[str, float]:
    return {case: outcome.share for case, outcome in outcomes.items()}


def scored_outcomes(results: Iterable[Result], groups: Groups = NO_GROUPS) -> Outcomes:
    """Return the outcomes of one variant's results, less those that have no score."""
    rows = ((r.case.id, r.score.reasons, r.score.forbidden) for r in results if r.score)
    return outcomes_of(rows, groups)


def differences(ours: Mapping[str, float], theirs: Mapping[str, float]) -> dict[str, float]:
    return {case: share - theirs[case] for case, share in ours.items() if case in theirs}


def pass_rate(outcomes: Iterable[Outcome]) -> float:
    """From whole numbers, so that equal rates are equal to the last bit."""
    passes = repeats = 0
    for outcome in outcomes:
        passes += outcome.passes
        repeats += outcome.repeats
    return passes / repeats
