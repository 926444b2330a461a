"""A trial: a run on some of an experiment's cases or variants."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from promptab.decision.outcomes import shares_of
from promptab.errors import InputError, Problems
from promptab.inputs.experiment import Experiment, Lineup, Selection
from promptab.records.variant import Variant
from promptab.store.runs import stored_runs
from promptab.text import fold_label, suggestion

# By variant and case, the share of its repeats that passed.
Shares = dict[tuple[str, str], float]


class NothingFailed(InputError):
    """`--failed` has no case to take."""


@dataclass(frozen=True)
class Trial:
    """What to run. A case must fit each kind of choice that is made, by any of its names."""

    limit: int | None = None
    cases: Sequence[str] = ()
    tags: Sequence[str] = ()
    variants: Sequence[str] = ()
    failed: bool = False

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit is {self.limit}, but a run needs 1 case or more.")

    def __str__(self) -> str:
        named = {"case": self.cases, "tag": self.tags, "variant": self.variants}
        flags = [f"--{flag} {name}" for flag, names in named.items() for name in names]
        return " ".join(
            flags + ["--failed"] * self.failed + [f"--limit {self.limit}"] * bool(self.limit)
        )

    def narrow(self, experiment: Experiment, failed: Collection[str] | None = None) -> Experiment:
        """The trial's part of an experiment. `failed` stands in for the stored runs' failures."""
        if not str(self):
            return experiment
        Problems(self._unknown_names(experiment)).raise_any()
        lineup, whole = self._lineup(experiment.lineup), experiment.dataset.cases
        cases, ids, tags = whole, set(self.cases), set(map(fold_label, self.tags))
        if ids:
            cases = [case for case in cases if case.id in ids]
        if tags:
            cases = [case for case in cases if not tags.isdisjoint(map(fold_label, case.tags))]
        if self.failed:
            failed = self.failed_cases(experiment) if failed is None else failed
            cases = [case for case in cases if case.id in failed]
        if not cases:
            raise InputError(f"No case fits all of {self}. Leave one of them out.")
        selection = Selection(
            flags=str(self), out_of=len(whole), is_picked=bool(ids or self.failed)
        )
        chosen = {case.id for case in cases[: self.limit]}
        return experiment.narrowed(lineup, chosen, experiment.repeats, selection)

    def failed_cases(self, experiment: Experiment) -> set[str]:
        """The cases that one of the trial's variants failed when it last ran them."""
        Problems(self._unknown_names(experiment)).raise_any()
        if not (shares := latest_shares(experiment)):
            on = "the mock" if experiment.project.is_mock else "a model"
            raise NothingFailed(f"--failed: no scored run on {on} is stored. Run without it first.")
        own = {v.id for v in self._lineup(experiment.lineup).variants if v.role == "variant"}
        # A prompt that has never run is tried on what the others failed.
        shares = {key: share for key, share in shares.items() if key[0] in own} or shares
        failed = {case for (_, case), share in shares.items() if share < 1}
        if failed.isdisjoint(case.id for case in experiment.dataset.cases):
            raise NothingFailed("--failed: no case failed when it last ran, so nothing is to run.")
        return failed

    def _lineup(self, whole: Lineup) -> Lineup:
        """The champion stays with its own file, so that an edit is still compared with it."""
        if not self.variants:
            return whole
        ids = {v.id for v in whole.variants if not _names_of(v).isdisjoint(self.variants)}
        ids |= set(whole.protected) if whole.champion_file in ids else set()
        return replace(
            whole,
            variants=[variant for variant in whole.variants if variant.id in ids],
            champion=whole.champion if whole.champion in ids else None,
            champion_file=whole.champion_file if whole.champion_file in ids else None,
            parents={name: was for name, was in whole.parents.items() if {name, was} <= ids},
        )

    def _unknown_names(self, experiment: Experiment) -> Iterator[str]:
        cases, variants = experiment.dataset.cases, experiment.lineup.variants
        ids, tags = {case.id for case in cases}, {tag for case in cases for tag in case.tags}
        for name in self.cases:
            if name in experiment.dataset.excluded:
                yield f"--case: {name} is left out by Experiment.ExcludeCases. Remove it there."
            elif name not in ids:
                yield f"--case: no case has the id {name}. {suggestion(name, ids)}"
        for name in self.tags:
            if fold_label(name) not in map(fold_label, tags):
                yield f"--tag: no case has the tag {name}. {suggestion(name, tags)}"
        known = {name for variant in variants for name in _names_of(variant)}
        for name in self.variants:
            if name not in known:
                yield f"--variant: there is no variant {name}. {suggestion(name, known)}"


def latest_shares(experiment: Experiment) -> Shares:
    """How each variant last did on each case: in the last whole run, or in a later run."""
    shares: Shares = {}
    for run in stored_runs(experiment.project):
        summary = run.summary
        if (summary.mode == "mock") != experiment.project.is_mock:
            continue
        ids = [variant.id for variant in summary.prompts if variant.role == "variant"]
        for name, outcomes in run.outcomes().items():
            for case, share in shares_of(outcomes).items() if name in ids else ():
                shares.setdefault((name, case), share)
        if summary.winner and not summary.trial:
            break
    return shares


def _names_of(variant: Variant) -> set[str]:
    """A prompt's id stands for it on every model."""
    return {variant.id, variant.prompt_id} if variant.role == "variant" else set()
