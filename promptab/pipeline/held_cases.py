"""Which held-out cases still count as evidence, and what `confirm` has said on them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from promptab.decision.examples import example_cases
from promptab.decision.groups import find_groups
from promptab.decision.holdout import Answer, HoldoutState
from promptab.decision.summary import Setup
from promptab.inputs.cases.holdout import case_key, unit_key
from promptab.inputs.contract.contract import Contract
from promptab.inputs.experiment import Experiment
from promptab.inputs.project import Project
from promptab.pipeline.judged_cases import case_hashes
from promptab.pipeline.setups import (
    answering_changes,
    as_promoted,
    model_settings,
    other_weights,
    runs_as_recorded,
    tools_hash,
)
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.store.champion import Promotion, read_champions
from promptab.store.searched import searched_keys
from promptab.store.tried import Index, read_index
from promptab.store.tries import Try, account_of, read_tries
from promptab.text import digest, fold

# A shorter message may stand in a prompt by chance.
SHORTEST_COPIED = 30


class HeldCases:
    """The holdout of an experiment that has one."""

    def __init__(self, experiment: Experiment, index: Index | None = None) -> None:
        assert experiment.dataset.held
        self.dataset, self._experiment = experiment.dataset.held, experiment
        project = experiment.project
        self._keys = {case.id: case_key(case) for case in self.dataset.cases}
        self.keys = {*self._keys.values(), *map(unit_key, self.dataset.cases)}
        self.tries = read_tries(project)
        self.account = account_of(project, self.tries, self.keys)
        self._record = read_champions(project.files, project.config)
        index = index or read_index(project, experiment.dataset)
        # The keys of the cases and groups that a run has shown, or that a search has used.
        self.opened = {key for one in self.account.used for key in one.opened.split()}
        self.opened.update(self._keys_in_record(), *(known.held for known in index.sets.values()))
        self.opened |= searched_keys(project)

    def evidence(self, challenger: Variant, rival: Variant) -> list[Case]:
        """Return the cases that can decide between these two."""
        text = fold(challenger.text)
        known = self.opened | {
            self._keys[case.id]
            for case in self.dataset.cases
            if len(case.message) >= SHORTEST_COPIED and fold(case.message) in text
        }
        for prompt in challenger, rival:
            known |= {self._keys[name] for name in example_cases(prompt, self.dataset.cases)}
        return self._apart_from(known, [challenger, rival])

    def state(self, setups: Mapping[str, Setup]) -> HoldoutState:
        """`setups` are those of a run that has just been made, if any."""
        experiment, account, champion = self._experiment, self.account, self._record.champion
        variants = experiment.lineup.variants
        answers = {v.id: self._answer(v, champion, setups) for v in variants if champion}
        ran = next((v for v in variants if v.id == experiment.lineup.champion), None)
        is_moved = champion and ran and not runs_as_recorded(experiment.project, ran, champion)
        rival = champion and as_promoted(experiment.project, experiment.contract, champion)
        return HoldoutState(
            hash=self.dataset.hash,
            cases=len(self.dataset.cases),
            set_aside=len(self.dataset.cases) - len(self.unseen),
            reruns_champion=bool(is_moved and rival),
            tries=account.allowed,
            tries_used=len(account.used),
            tries_left=account.left,
            is_spent=account.is_spent,
            is_as_promoted=not champion or champion.holdout_hash == self.dataset.hash,
            answers={name: answer for name, answer in answers.items() if answer},
        )

    @cached_property
    def unseen(self) -> list[Case]:
        return self._apart_from(self.opened, self._experiment.lineup.variants)

    def _answer(
        self, one: Variant, champion: Promotion, setups: Mapping[str, Setup]
    ) -> Answer | None:
        project, contract = self._experiment.project, self._experiment.contract
        asked = tries_against(champion, self.tries, project, contract, one, setups)
        if yes := standing_yes(project, self.tries, asked):
            return yes.question
        has_no = any(each.confirmed is False and each in self.account.used for each in asked)
        return "no" if has_no else None

    def _apart_from(self, known: set[str], prompts: list[Variant]) -> list[Case]:
        """Return the cases whose group has no working case, and none with a `known` key."""
        held, working = self.dataset.cases, self._experiment.dataset.cases
        # A holdout file may use the ids of the working cases again.
        both = [*held, *(replace(case, id=f"\0{case.id}") for case in working)]
        groups = find_groups(both, prompts)
        shown = [case.id for case in both[len(held) :]]
        shown += [c.id for c in held if known and known & {self._keys[c.id], unit_key(c)}]
        tainted = {groups.get(name, name) for name in shown}
        return [case for case in held if groups.get(case.id, case.id) not in tainted]

    def _keys_in_record(self) -> Iterator[str]:
        """Yield what the record tells of earlier runs, which a fresh clone does not have."""
        for entry in self._record.history:
            if isinstance(entry, Promotion) and entry.holdout_hash != self.dataset.hash:
                yield from (self._keys[name] for name in self._judged_by(entry))

    def _judged_by(self, entry: Promotion) -> set[str]:
        """Return the ids of the held-out cases that a promotion was judged on."""
        if entry.case_hashes is None:
            return self._keys.keys() & entry.outcomes.keys()
        experiment, was = self._experiment, _without_columns(entry.case_hashes)
        held = _without_columns(case_hashes(entry.prompt, experiment.contract, self.dataset))
        ran = set(was.values())
        same = {name for name, hashed in held.items() if hashed in ran}
        # An edited case is known by its id, unless a file has ids of its own or the set is all new.
        if experiment.project.holdout_path or not (others := (held.keys() & was.keys()) - same):
            return same
        working = case_hashes(entry.prompt, experiment.contract, experiment.dataset)
        kept = ran & {*held.values(), *_without_columns(working).values()}
        return same | {name for name in others if kept and was[name] not in kept}


def _without_columns(hashes: dict[str, str]) -> dict[str, str]:
    """Drop the last part of each recorded hash, which depends on the contract."""
    return {name: hashed.rpartition(":")[0] for name, hashed in hashes.items()}


def pair_hash(project: Project, contract: Contract, pair: tuple[Variant, Variant]) -> str:
    """Hash all in the project that decides how a challenger and its rival do on a case."""
    sides = [
        [v.content, sorted(model_settings(project, v).items()), tools_hash(v, contract)]
        for v in pair
    ]
    return digest([sides, contract.hash, sorted(contract.check_modules.items())])[:16]


def tries_of(
    tries: list[Try],
    project: Project,
    contract: Contract,
    pair: tuple[Variant, Variant],
    setups: Mapping[str, Setup],
) -> list[Try]:
    """Return the tries of this challenger against this rival, on the models that `setups` saw."""
    hashed = pair_hash(project, contract, pair) if tries else None
    return [
        one
        for one in tries
        if one.pair == hashed
        if not any(
            any(answering_changes("model", was, setups[variant.id]))
            for variant, was in zip(pair, one.setups, strict=False)
            if variant.id in setups
        )
    ]


def tries_against(
    champion: Promotion,
    tries: list[Try],
    project: Project,
    contract: Contract,
    challenger: Variant,
    setups: Mapping[str, Setup],
) -> list[Try]:
    """Return the challenger's tries in which the champion ran as it was promoted."""
    rival = as_promoted(project, contract, champion) if tries else None
    asked = tries_of(tries, project, contract, (challenger, rival), setups) if rival else []
    return [one for one in asked if not any(other_weights(champion, s) for s in one.setups[1:])]


def standing_yes(project: Project, tries: list[Try], asked: list[Try]) -> Try | None:
    """Return the strongest yes among `asked` that a promotion can rest on."""
    margin = project.settings.gate.margin or 0
    sound = [
        one
        for one in asked
        if one.confirmed and (one.margin or 0) <= margin
        # Two branches may together have used more tries than there are.
        if account_of(project, tries, set(one.cases.split())).risk_left >= 0
    ]
    return min(sound, key=lambda one: one.margin or 0, default=None)
