"""Which held-out cases still count as evidence, and what `confirm` has said on them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from promptab.decision.examples import example_cases
from promptab.decision.groups import find_groups
from promptab.decision.holdout import Answer, HoldoutState
from promptab.decision.summary import Setup
from promptab.inputs.cases.holdout import case_key, unit_key
from promptab.inputs.contract.contract import Contract
from promptab.inputs.experiment import Experiment
from promptab.inputs.project import Project
from promptab.pipeline.judged_cases import case_hashes
from promptab.pipeline.setups import answering_changes, model_settings, tools_hash
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.store.champion import Promotion, read_champions
from promptab.store.tried import Index, read_index, version_of
from promptab.store.tries import Try, account_of, read_tries
from promptab.text import digest, fold

# A shorter message may stand in a prompt by chance.
SHORTEST_COPIED = 30


class _Sight(NamedTuple):
    """Held-out cases that a run has shown."""

    run_id: str
    keys: set[str]
    versions: set[str]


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
        promotions = [entry for entry in self._record.history if isinstance(entry, Promotion)]
        index = index or read_index(project, self.dataset)
        self._sights = [_Sight(s.last_run, set(s.held), s.versions) for s in index.sets.values()]
        self._sights += self._sights_in(promotions)
        began = [index.first_run_with_holdout, *(one.id for one in self.tries)]
        began += [entry.run_id for entry in promotions if entry.holdout_hash]
        since = min(filter(None, began), default=None)
        # The keys of those that ran although there was a holdout, and of those that ran before.
        self.opened = {key for one in self.account.used for key in one.opened.split()}
        self.seen = set[str]()
        for sight in self._sights:
            (self.opened if since and sight.run_id >= since else self.seen).update(sight.keys)

    def evidence(self, challenger: Variant, rival: Variant) -> list[Case]:
        """Return the cases that can decide between these two."""
        experiment, text = self._experiment, fold(challenger.text)
        version = present_version(experiment.project, experiment.contract, challenger)
        known = self.opened.union(*(s.keys for s in self._sights if version in s.versions))
        known |= {
            self._keys[case.id]
            for case in self.dataset.cases
            if len(case.message) >= SHORTEST_COPIED and fold(case.message) in text
        }
        for prompt in challenger, rival:
            known |= {self._keys[name] for name in example_cases(prompt, self.dataset.cases)}
        return self._apart_from(known, [challenger, rival])

    def count_seen(self, cases: list[Case]) -> int:
        return sum(self._keys[case.id] in self.seen for case in cases)

    def state(self, setups: Mapping[str, Setup]) -> HoldoutState:
        """`setups` are those of a run that has just been made, if any."""
        experiment, account, champion = self._experiment, self.account, self._record.champion
        variants = experiment.lineup.variants
        rival = next((v for v in variants if v.id == experiment.lineup.champion), None)
        answers = {v.id: self._answer(v, rival, setups) for v in variants if rival and v != rival}
        return HoldoutState(
            hash=self.dataset.hash,
            cases=len(self.dataset.cases),
            set_aside=len(self.dataset.cases) - len(self.unseen),
            seen_before=self.count_seen(self.unseen),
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

    def _answer(self, one: Variant, rival: Variant, setups: Mapping[str, Setup]) -> Answer | None:
        project, contract = self._experiment.project, self._experiment.contract
        asked = tries_of(self.tries, project, contract, (one, rival), setups)
        if yes := standing_yes(project, self.tries, asked):
            return yes.question
        if any(each.confirmed is False and each in self.account.used for each in asked):
            return "no"
        return "seen" if self.seen and not self.evidence(one, rival) else None

    def _apart_from(self, known: set[str], prompts: list[Variant]) -> list[Case]:
        """Return the cases whose group has no working case, and none with a `known` key."""
        held, working = self.dataset.cases, self._experiment.dataset.cases
        # A holdout file may use the ids of the working cases again.
        both = [*held, *(replace(case, id=f"\0{case.id}") for case in working)]
        groups = find_groups(both, prompts)
        shown = [c.id for c in both if c.id not in self._keys or self._keys[c.id] in known]
        tainted = {groups.get(name, name) for name in shown}
        return [case for case in held if groups.get(case.id, case.id) not in tainted]

    def _sights_in(self, promotions: list[Promotion]) -> Iterator[_Sight]:
        """Yield what the record tells of earlier runs, which a fresh clone does not have."""
        for entry in (e for e in promotions if e.holdout_hash != self.dataset.hash):
            ran = self._keys.keys() & entry.outcomes.keys()
            if entry.case_hashes is not None:
                # The last part of a hash depends on the contract.
                was = {hashed.rpartition(":")[0] for hashed in entry.case_hashes.values()}
                now = case_hashes(entry.prompt, self._experiment.contract, self.dataset)
                ran = {name for name, hashed in now.items() if hashed.rpartition(":")[0] in was}
            versions = {version_of(entry.prompt, entry.setup), *entry.versions.split()}
            yield _Sight(entry.run_id, {self._keys[name] for name in ran}, versions)


def present_version(project: Project, contract: Contract, variant: Variant) -> str:
    settings, tools = model_settings(project, variant), tools_hash(variant, contract)
    return version_of(variant, Setup(model="", identity="", settings=settings, tools_hash=tools))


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
