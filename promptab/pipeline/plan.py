"""A plan: the calls that an experiment needs, each with its request."""

from dataclasses import dataclass
from typing import Protocol

from promptab.inputs.experiment import Experiment
from promptab.records.call import Call
from promptab.records.request import Target
from promptab.records.variant import Variant


class Targets(Protocol):
    def targets(self, variants: list[Variant]) -> dict[str, Target]:
        """By variant. Empty if some model could not be reached."""


@dataclass(frozen=True, repr=False)
class Plan:
    experiment: Experiment
    targets: dict[str, Target]
    # Case by case, so that a server's slots each keep one prompt's prefix.
    calls: list[Call]
    # Why a race cut it short as sure to fail, if one did.
    lost_cause: str | None = None


def plan(experiment: Experiment, models: Targets) -> Plan:
    variants, repeats = experiment.lineup.variants, range(experiment.repeats)
    rendered = [experiment.messages(variant) for variant in variants]
    targets = models.targets(variants)
    calls = [
        Call(variant, case, n, targets[variant.id].request(messages, case.id, n, case.tools))
        for case, *each in zip(experiment.dataset.cases, *rendered, strict=True)
        if targets
        for variant, messages in zip(variants, each, strict=True)
        for n in repeats
    ]
    return Plan(experiment, targets, calls)
