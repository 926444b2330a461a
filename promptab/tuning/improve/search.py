"""All that a search method is given. It holds no held-out case."""

import random
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from promptab.decision.groups import find_groups, members
from promptab.decision.racing import Race
from promptab.inputs.cases.holdout import keys_of
from promptab.inputs.experiment import Experiment
from promptab.inputs.prompts.validation import render_all
from promptab.records.answer import Answer
from promptab.records.call import Result, passed
from promptab.records.case import Case, Message
from promptab.records.variant import Variant
from promptab.text import digest
from promptab.tuning.improve.allowance import Allowance, Job
from promptab.tuning.parts import Parts, parts_of
from promptab.tuning.prompt_file import as_variant

# By case id. Each has its answer and its score.
Results = dict[str, Result]


class Raced(NamedTuple):
    # Those not shown to be beaten, with the most passes first. Ties keep the order given.
    standing: list[Variant]
    # The cases on which all of these were scored.
    cases: list[Case]


def cases_in(groups: Iterable[list[Case]]) -> list[Case]:
    return [case for group in groups for case in group]


class Search:
    """The parent, the working cases, and the means to try other prompts on them."""

    def __init__(
        self,
        experiment: Experiment,
        parent: Variant,
        allowance: Allowance,
        margin: float | None = None,
    ) -> None:
        self.project, self.contract = experiment.project, experiment.contract
        self.parent = parent
        self.parts = parts_of(parent, experiment.dataset.cases[0])
        # The loss that still counts as no worse, if that is the question.
        self.margin = margin
        self.random = random.Random(self.project.settings.experiment.race_seed)
        # What the method is doing, in a few words for the progress bar.
        self.status = ""
        self._dataset, self._allowance = experiment.dataset, allowance
        by_id = {case.id: case for case in experiment.dataset.cases}
        order = self.random.sample(sorted(by_id), len(by_id))
        groups = members(order, find_groups(experiment.dataset.cases, [parent]))
        # In a random order, so that the first few are a fair sample.
        self.groups = [[by_id[name] for name in group] for group in groups]
        self.cases = cases_in(self.groups)
        self._group_of = {case.id: group for group in self.groups for case in group}
        self._prompts = {digest(parent.fingerprint): parent}
        self._left_out: dict[str, set[str]] = {}

    @property
    def calls_left(self) -> int:
        return self._allowance.left

    def group_of(self, case: Case) -> list[Case]:
        return self._group_of[case.id]

    def may_be_example(self, case: Case) -> bool:
        """A critical case must stay a test, and so must all of its group."""
        return not any(other.critical for other in self.group_of(case))

    def prompt(
        self, parts: Parts, examples: Sequence[Case] = (), *, fills: bool = False
    ) -> Variant:
        """Return these parts as a file would give them. `examples` are the cases that they show.

        Equal parts give the same prompt, with the same id. Raises `InputError` if the file would
        not load, or could not be filled for every case. `fills` says that it can, and so saves
        filling it for each.
        """
        is_text = len(parts.messages) == 1 and not self.parent.messages
        made = as_variant(self.project, parts, self.parent, is_text)
        if (key := digest(made.fingerprint)) not in self._prompts:
            if not fills:
                render_all(made, made.file, self._dataset)
            shown = tuple(sorted({*self.parent.cases_shown, *keys_of(examples)}))
            made = made.model_copy(update={"cases_shown": shown})
            made = self._prompts[key] = Variant.of(made, f"candidate-{key[:12]}", made.model)
            self._left_out[made.id] = {c.id for case in examples for c in self.group_of(case)}
        return self._prompts[key]

    def left_out(self, prompt: Variant) -> set[str]:
        """The ids of its examples and of their groups, on which it is never scored."""
        return self._left_out.get(prompt.id, set())

    def groups_for(
        self, prompts: Sequence[Variant], groups: Sequence[list[Case]] | None = None
    ) -> list[list[Case]]:
        """Of these groups, or of all, those that none of the prompts has as an example."""
        shown = set[str]().union(*map(self.left_out, prompts))
        return [g for g in (self.groups if groups is None else groups) if g[0].id not in shown]

    def cost(self, prompts: Sequence[Variant], cases: Sequence[Case]) -> int:
        """The most calls that `score` could take. What this search has scored before is free."""
        return self._allowance.cost(self._jobs(prompts, cases))

    def score(self, prompts: Sequence[Variant], cases: Sequence[Case]) -> list[Results]:
        """Score each prompt once on each case that is not `left_out` for it.

        Raises `OutOfCalls`, with nothing sent, if the `cost` is over `calls_left`, and
        `ContextTooSmall` if a request does not fit the model.
        """
        self._allowance.score(self._jobs(prompts, cases))
        return [self.known(prompt, cases) for prompt in prompts]

    def known(self, prompt: Variant, cases: Sequence[Case] | None = None) -> Results:
        """What this search has scored of the prompt, on these cases or on all. Takes no call."""
        results = self._allowance.results
        keys = ((prompt.id, case.id) for case in (self.cases if cases is None else cases))
        return {key[1]: results[key] for key in keys if key in results}

    def race(
        self,
        prompts: Sequence[Variant],
        groups: Sequence[list[Case]],
        level: float,
        groups_per_look: int,
    ) -> Raced:
        """Score the prompts on the same groups, and drop each when it is shown beaten at `level`.

        It ends when only one is left, or the groups or the allowance run out. A group that is
        left out for one prompt is left out for all.
        """
        running = list({prompt.id: prompt for prompt in prompts}.values())
        waiting = self.groups_for(running, groups)
        field = Race([p.id for p in running], sum(map(len, waiting)), protected=(), level=level)
        passes, seen = dict.fromkeys(field.running, 0), list[Case]()
        while field.is_open and (look := self.affordable(running, waiting[:groups_per_look])):
            waiting, cases = waiting[len(look) :], cases_in(look)
            means = {}
            for prompt, results in zip(running, self.score(running, cases), strict=True):
                means[prompt.id] = [fmean(passed(results[c.id]) for c in g) for g in look]
                passes[prompt.id] += sum(map(passed, results.values()))
            seen += cases
            field.look(means, [*map(len, look)])
            running = [prompt for prompt in running if prompt.id in field.running]
        return Raced(sorted(running, key=lambda prompt: -passes[prompt.id]), seen)

    def ask(self, messages: Sequence[Message], repeat: int = 0) -> Answer:
        """Ask the `Optimizer` model. Equal messages get one answer, unless `repeat` differs.

        Raises `OutOfCalls`, and `ContextTooSmall` if the request does not fit that model.
        """
        return self._allowance.ask_optimizer(messages, repeat)

    def affordable(
        self, prompts: Sequence[Variant], groups: list[list[Case]], floor: int = 0
    ) -> list[list[Case]]:
        """Return the first groups that can be scored with `floor` calls to spare."""
        spare = self.calls_left - floor
        for number, group in enumerate(groups):
            if (spare := spare - self.cost(prompts, group)) < 0:
                return groups[:number]
        return groups

    def _jobs(self, prompts: Sequence[Variant], cases: Sequence[Case]) -> list[Job]:
        return [(p, case) for case in cases for p in prompts if case.id not in self.left_out(p)]
