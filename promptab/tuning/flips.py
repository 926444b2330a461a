"""Which cases an edit flipped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from promptab.decision.examples import example_cases
from promptab.errors import InputError
from promptab.store.runs import Run
from promptab.text import counted
from promptab.tuning.outcomes import Asker, Passes
from promptab.tuning.pairs import Pair

DEFAULT_CALL_LIMIT = 2000
# Up to this share of it goes on the cases that a trial or a stopped race left out.
REST_SHARE = 0.25
Notify = Callable[[str], object]


@dataclass(frozen=True)
class Flips:
    """The cases whose outcome the edit changed, in the order of their file."""

    before: Passes
    after: Passes
    compared: int
    left_out: int

    @property
    def broken(self) -> list[str]:
        return [case for case, was in self.before.items() if sum(was) > sum(self.after[case])]

    @property
    def steady(self) -> list[str]:
        """Those whose repeats agree, under each prompt."""
        return [c for c, was in self.before.items() if len({*was}) == len({*self.after[c]}) == 1]


def find_flips(
    asker: Asker, pair: Pair, runs: Sequence[Run], limit: int | None, notify: Notify
) -> Flips:
    """Compare both prompts on all but their example cases, asking for what no run has."""
    experiment, prompts = asker.runner.experiment, (pair.before, pair.after)
    cases, repeats = experiment.dataset.cases, experiment.repeats
    examples = {case for prompt in prompts for case in example_cases(prompt, cases)}
    ids = [case.id for case in cases if case.id not in examples]
    before, after = known = [asker.stored(prompt, runs) for prompt in prompts]
    lacking = [
        call
        for prompt, passes in zip(prompts, known, strict=True)
        for call in asker.plan(experiment, prompt, {*ids} - passes.keys(), repeats)
    ]
    to_send, wanted = asker.uncached(lacking), len(ids)
    answered = [case for case in ids if case in before and case in after]
    is_expensive = to_send > REST_SHARE * (limit or DEFAULT_CALL_LIMIT)
    if is_expensive and any(sum(before[case]) > sum(after[case]) for case in answered):
        ids, lacking = answered, []
    elif to_send:
        names = " and ".join(dict.fromkeys(call.variant.id for call in lacking))
        first = f"No run has all the answers of {names} under the present settings."
        if limit is not None and to_send > limit:
            raise InputError(
                f"{first} They take {to_send:,} calls, so raise --calls, or run first."
            )
        notify(f"{first} Asking for them first takes {counted(to_send, 'call')}.")
    for call, passed in zip(lacking, asker.passes(lacking), strict=True):
        (after if call.variant is pair.after else before).setdefault(call.case.id, []).append(
            passed
        )
    flipped = [case for case in ids if sum(before[case]) != sum(after[case])]
    before, after = ({case: passes[case] for case in flipped} for passes in known)
    return Flips(before, after, compared=len(ids), left_out=wanted - len(ids))
