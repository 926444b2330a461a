"""The cases that confirm a finalist, and that no search sees: the holdout, or a share set aside."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Mapping

from promptab.decision.examples import example_cases
from promptab.decision.groups import Total, find_groups, members
from promptab.decision.margin import Changes
from promptab.decision.record import Record
from promptab.decision.summary import Setup
from promptab.inputs.cases.holdout import split_share, unit_key
from promptab.inputs.files import WorkTree
from promptab.pipeline.held_cases import HeldCases, pair_hash
from promptab.pipeline.holdout import power_sentence
from promptab.pipeline.runner import Runner
from promptab.promotion.confirm import Confirmation, NoTryLeft, Pair, ask_holdout
from promptab.promotion.held_run import HeldRun
from promptab.promotion.wording import what_is_left
from promptab.records.case import Case
from promptab.reports.holdout import holdout_sentences
from promptab.store.records import exclusive, read_record, state_folder, write_record
from promptab.store.tries import RISK
from promptab.text import counted, digest, percent
from promptab.tuning.improve.allowance import most_calls
from promptab.tuning.improve.budget import Costs
from promptab.tuning.improve.method import Method

SHARE = 0.4
DEFAULT_MARGIN = 0.05
MOST_GROUPS_NEEDED = 10**7


class Reserve(ABC):
    """Cases that are kept from the search, to be asked one question about its finalist."""

    working: list[Case]
    cases: list[Case]
    costs: Costs
    # Of the next new question.
    level: float
    # Whether a question has been put before. The same one can be put again for nothing.
    was_asked: bool
    # Why no new question can be put, if none can.
    obstacle: str | None = None

    def __init__(self, runner: Runner, pair: Pair, method: Method) -> None:
        """`pair` is the parent and the rival."""
        self._runner, self._experiment = runner, runner.experiment
        self._pair, self._method = pair, method
        stated = self._experiment.project.settings.gate.margin
        # The loss that still counts as no worse, if that is the question.
        self.margin = None if method.question == "better" else stated or DEFAULT_MARGIN

    @property
    def power(self) -> str:
        return power_sentence(self._experiment, self.cases, self.level, self.margin)

    @abstractmethod
    def plan(self) -> str:
        """Say which cases will confirm the finalist."""

    @abstractmethod
    def ask(self, pair: Pair, setups: Mapping[str, Setup]) -> Confirmation: ...

    @abstractmethod
    def remarks(self, done: Confirmation) -> Iterator[str]: ...

    def _costs(self, groups: list[list[Case]], least_groups: int) -> Costs:
        def price(cases: list[Case]) -> int:
            return sum(most_calls(self._runner, case) for case in cases)

        return Costs(
            working=[price([case]) for case in self.working],
            critical=price([case for case in self.working if case.critical]),
            groups=[2 * self._experiment.repeats * price(group) for group in groups],
            least_groups=least_groups,
            runs_every_case=self._method.runs_every_case,
        )

    def _groups(self, cases: list[Case]) -> list[list[Case]]:
        by_id = {case.id: case for case in cases}
        return [[by_id[c] for c in ids] for ids in members(by_id, find_groups(cases, self._pair))]

    def _too_few(self, remedy: str) -> str | None:
        present, needed = len(self._groups(self.cases)), _groups_needed(self.level, self.margin)
        if not self.working:
            return "Too few cases to show anything: none is left to search on. Add cases."
        if present >= needed:
            return None
        claim = "a gain"
        if self.margin is not None:
            claim = f'"no worse, within {self.margin * 100:g} points"'
            margins = (points / 100 for points in range(1, 51))
            if least := next((m for m in margins if _can_show(present, self.level, m)), None):
                remedy += f" Or set Gate.Margin to {least:g}, if you can accept so large a loss."
        return (
            f"Too few cases to show anything: {claim} takes at least {needed:,} independent cases "
            f"that are kept from the search, not {present:,}. {remedy}"
        )


class Holdout(Reserve):
    """The project's own, with its count of tries."""

    def __init__(self, runner: Runner, pair: Pair, method: Method, cases: list[Case]) -> None:
        super().__init__(runner, pair, method)
        held = HeldCases(self._experiment)
        # The finalist may be new to cases that its parent is not, so all of these are paid for.
        self.working, self.cases = cases, held.unseen
        self.costs = self._costs([self.cases], 1)
        self.level, self.was_asked = held.account.level, bool(held.account.used)
        if held.account.left:
            self.obstacle = self._too_few("Add cases, or lower Experiment.HoldoutTries.")
        else:
            self.obstacle = " ".join(holdout_sentences(held.state({})))

    def plan(self) -> str:
        return (
            f"The search gets {counted(len(self.working), 'working case')}. Its finalist goes to "
            f"the holdout's {len(self.cases):,}, and uses a try."
        )

    def ask(self, pair: Pair, setups: Mapping[str, Setup]) -> Confirmation:
        return ask_holdout(self._experiment, self._runner, *pair, self.margin, setups)

    def remarks(self, done: Confirmation) -> Iterator[str]:
        yield what_is_left(done)


class _Questions(Record):
    """A hash of each question that the share has been asked, oldest first."""

    asked: list[str] = []


class Share(Reserve):
    """Some of the working cases. They are the same each time, so no search has seen them.

    Question n is tested at 5% / (n * (n + 1)), and these add up to 5% however many there are.
    """

    def __init__(
        self, runner: Runner, pair: Pair, method: Method, cases: list[Case], calls: int
    ) -> None:
        super().__init__(runner, pair, method)
        project, dataset = self._experiment.project, self._experiment.dataset
        self._path = project.state_directory / "improve" / f"{project.name}.json"
        self._is_counted = not project.is_mock
        # Without a salt, a holdout that is set later falls within this share.
        held = split_share(dataset, SHARE, salt="improve" if dataset.held else "").held
        assert held
        drawn = {case.id for case in held.cases}
        groups = [g for g in self._groups(cases) if all(case.id in drawn for case in g)]
        groups.sort(key=lambda group: min(map(unit_key, group)))
        self.working = [case for case in cases if case.id not in drawn]
        self.costs = self._costs(groups, _groups_needed(_level(1), self.margin))
        taken = self.costs.groups_paid(calls)
        self.cases = [case for group in groups[:taken] for case in group]
        self._aside, asked = len(cases) - len(self.working), len(self._questions())
        self.level, self.was_asked = _level(asked + 1), asked > 0
        in_all = _groups_needed(self.level, self.margin) / SHARE
        remedy = (
            f"Add cases: improve sets {percent(SHARE, 0)} aside, so about {in_all:,.0f} in all."
        )
        if taken < len(groups):
            remedy = "Raise --calls, up to half of which go to them."
        if asked:
            remedy += f" It takes more with each finalist, and {asked:,} came before."
        self.obstacle = self._too_few(remedy)

    def plan(self) -> str:
        why = "Experiment.Holdout is not set"
        if self._experiment.dataset.held:
            why = "A stand-in for the model uses no try"
        some = "them" if len(self.cases) == self._aside else f"{len(self.cases):,} of them"
        return (
            f"{why}, so improve sets {counted(self._aside, 'case')} aside as its own holdout, and "
            f"confirms its finalist on {some}. The search gets the other {len(self.working):,}."
        )

    def ask(self, pair: Pair, setups: Mapping[str, Setup]) -> Confirmation:
        experiment, project = self._experiment, self._experiment.project
        models = [[setups[v.id].model, setups[v.id].identity] for v in pair]
        shown = example_cases(pair[0], experiment.dataset.cases)
        cases = [case for case in self.cases if case.id not in shown]
        sample = sorted(experiment.dataset.hashes[case.id] for case in cases)
        prompts = pair_hash(project, experiment.contract, pair)
        question = digest([prompts, models, sample, experiment.repeats, self.margin])[:16]
        with HeldRun(experiment, self._runner, pair, cases) as run:
            with exclusive(project, "improve"):
                asked = self._questions()
                is_repeated = question in asked
                if self.obstacle and not is_repeated:
                    raise NoTryLeft(self.obstacle)
                asked = asked if is_repeated else [*asked, question]
                if self._is_counted:
                    # Before any call, so that no crash can give an answer without the count.
                    state_folder(project, self._path.parent.name)
                    write_record(_Questions(asked=asked), self._path)
            figures, _, calls = run.decide(_level(asked.index(question) + 1), self.margin)
        return Confirmation(
            confirmed=figures is not None,
            challenger=pair[0].id,
            rival=pair[1].id,
            question="better" if self.margin is None else "no_worse",
            margin=self.margin,
            repeated=is_repeated,
            tries=len(asked),
            tries_used=len(asked),
            tries_left=0,
            figures=figures,
            calls=calls,
        )

    def remarks(self, done: Confirmation) -> Iterator[str]:
        parent, rival = self._pair
        yield "The held-out cases are a share that improve set aside. Ordinary runs show them."
        if done and parent.fingerprint != rival.fingerprint:
            yield (
                f"If runs helped you to choose {parent.id}, its luck on those cases is in this "
                f"result against {rival.id}. Only Experiment.Holdout guards against that."
            )
        if self._is_counted:
            yield (
                f"The cases set aside have now judged {counted(done.tries_used, 'finalist')}. "
                "Each further one needs stronger evidence."
            )

    def _questions(self) -> list[str]:
        if not (self._is_counted and self._path.exists()):
            return []
        remedy = "Remove it, and the count of finalists starts again"
        return read_record(_Questions, WorkTree(), self._path, remedy).asked


def _can_show(groups: int, level: float, margin: float | None) -> bool:
    """Whether it is a yes if the finalist fixes them all or, to be no worse, changes none."""
    if margin is None or not groups:
        return 0.5**groups <= level
    return Changes([{Total(0, 1): groups}]).no_worse_p_value(margin) <= level


def _groups_needed(level: float, margin: float | None) -> int:
    return bisect_left(range(MOST_GROUPS_NEEDED), True, key=lambda n: _can_show(n, level, margin))


def _level(number: int) -> float:
    return RISK / (number * (number + 1))
