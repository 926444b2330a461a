"""Asking the holdout one question, at the price of one try, and renewing it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from promptab.decision.groups import count_groups, find_groups
from promptab.decision.holdout import Figures, Question
from promptab.decision.record import Record
from promptab.decision.summary import Calls, Setup
from promptab.errors import InputError
from promptab.inputs.experiment import Experiment
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.model.meter import Progress
from promptab.pipeline.evaluation import Options
from promptab.pipeline.held_cases import HeldCases, pair_hash, standing_yes, tries_of
from promptab.pipeline.holdout import power_sentence
from promptab.pipeline.loading import Cases, load_cases, load_experiment, working_cases
from promptab.pipeline.runner import Runner
from promptab.promotion.held_run import HeldRun
from promptab.promotion.record import author, now
from promptab.promotion.rivals import (
    best_challenger,
    find_rival,
    last_full_run,
    require_promoted_weights,
    variant_named,
)
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.reports.holdout import HOW_TO_RENEW, holdout_sentences, set_aside_sentence
from promptab.store.records import exclusive
from promptab.store.runs import new_run_id
from promptab.store.tries import Renewal, Try, account_of, restore_tries, write_entry
from promptab.text import counted, digest

_NO_EVIDENCE = (
    "The mock, or a function that the settings do not name, is no evidence, so no try is used on "
    "it. Confirm on a real model."
)

Announce = Callable[[str], object]
Pair = tuple[Variant, Variant]


class NoTryLeft(InputError):
    """The question is a new one, and the cases can answer no more."""


class Confirmation(Record):
    """What the holdout said. A no carries no figure."""

    confirmed: bool
    challenger: str
    rival: str
    question: Question
    margin: float | None
    # Answered from an earlier try, with no call.
    repeated: bool
    tries: int
    tries_used: int
    tries_left: int
    figures: Figures | None
    calls: Calls

    def __bool__(self) -> bool:
        return self.confirmed


def confirm(
    project: Project,
    variant: str | None = None,
    *,
    no_worse: bool = False,
    against: str | None = None,
    progress: Progress | None = None,
    announce: Announce = len,
) -> Confirmation:
    """Ask about a variant in the project, by default the last full run's best challenger."""
    if project.is_mock:
        raise InputError(_NO_EVIDENCE)
    margin = project.settings.gate.margin if no_worse else None
    if no_worse and margin is None:
        raise InputError("--no-worse needs Gate.Margin: the loss that you accept, such as 0.03.")
    experiment = load_experiment(project, cases=_cases(project))
    last = last_full_run(project)
    rival = find_rival(experiment, against)
    challenger = variant_named(experiment, variant or best_challenger(experiment, rival, last))
    with Runner(experiment, Options(progress=progress or Progress())) as runner:
        seen = last.setups if last else {}
        return ask_holdout(experiment, runner, challenger, rival, margin, seen, announce)


def ask_holdout(
    experiment: Experiment,
    runner: Runner,
    challenger: Variant,
    rival: Variant,
    margin: float | None = None,
    setups: Mapping[str, Setup] = {},
    announce: Announce = len,
) -> Confirmation:
    """Ask the project's holdout whether `challenger` is better or, with a margin, no worse.

    Neither variant needs a file. `setups` are the models as last seen, by variant: a question to
    other weights is a new one. `announce` is told what the try can show, before it is made.
    """
    project, contract, pair = experiment.project, experiment.contract, (challenger, rival)
    if project.is_mock or runner.options.backend:
        raise InputError(_NO_EVIDENCE)
    if challenger.fingerprint == rival.fingerprint:
        raise InputError(f"{challenger.id} is the same as {rival.id}. Name another challenger.")
    require_promoted_weights(project, setups.get(rival.id))
    with exclusive(project, "holdout"):
        held = HeldCases(experiment)
        restore_tries(project, held.tries)
        sample = digest([held.dataset.hash, experiment.repeats])[:16]
        asked = tries_of(held.tries, project, contract, pair, setups)
        yes = standing_yes(project, held.tries, [t for t in asked if _implies(t, margin)])
        same = [t for t in asked if (t.margin, t.sample) == (margin, sample)]
        earlier = yes or max(same, key=lambda t: t.confirmed is not None, default=None)
        if earlier and earlier.confirmed and not yes:
            raise InputError(
                "Its yes does not count, since merged branches have together used more tries than "
                f"the holdout has. {HOW_TO_RENEW}"
            )
        if earlier and earlier.confirmed is not None:
            return _confirmation(project, held, earlier, pair, None)
        if not (earlier or held.account.left) or not held.dataset.cases:
            raise NoTryLeft(" ".join(holdout_sentences(held.state({}))))
        level = earlier.level if earlier else held.account.level
        cases = _evidence(held, pair, level, announce)
        announce(power_sentence(experiment, cases, level, margin))
        with HeldRun(experiment, runner, pair, cases) as run:
            made = earlier or Try(
                **_stamp(project, held.keys),
                challenger=challenger.id,
                rival=rival.id,
                pair=pair_hash(project, contract, pair),
                margin=margin,
                sample=sample,
                level=level,
                opened=" ".join(sorted(held.opened)),
            )
            # Before any call, so that no crash can give an answer without the count.
            write_entry(project, made)
            figures, models, calls = run.decide(level, margin)
        answer = {"confirmed": figures is not None, "figures": figures, "setups": models}
        write_entry(project, made := made.model_copy(update=answer))
        return _confirmation(project, held, made, pair, calls)


def renew(project: Project) -> int:
    """Make the held-out cases that were tried on or shown working cases, and count them."""
    if project.holdout_path:
        raise InputError(
            f"To renew the holdout, move the cases of {shown(project.holdout_path)} to "
            f"{shown(project.dataset_path)}, and put new ones there. It needs no --renew."
        )
    experiment = load_experiment(project, cases=_cases(project))
    with exclusive(project, "holdout"):
        held = HeldCases(experiment)
        tried = {key for one in held.account.used for key in one.cases.split()}
        if not (keys := held.keys & (tried | held.opened)):
            raise InputError("No held-out case has been tried on or shown, so none needs renewing.")
        restore_tries(project, held.tries)
        write_entry(project, Renewal(**_stamp(project, keys)))
    return len(working_cases(project, experiment.contract).cases) - len(experiment.dataset.cases)


def _cases(project: Project) -> Cases:
    if project.settings.experiment.holdout is None:
        raise InputError(
            f"{shown(project.config)}: Experiment.Holdout is not set. Set it to the share of cases "
            "to hold out, such as 0.3, or to a file of cases."
        )
    with suppress(InputError):
        return load_cases(project)
    raise InputError(
        "The cases or the contract have a fault, or differ from their lock. `promptab check` "
        "names it, and may quote a held-out case that is at fault."
    )


def _implies(one: Try, margin: float | None) -> bool:
    return one.margin is None or (margin is not None and one.margin <= margin)


def _evidence(held: HeldCases, pair: Pair, level: float, announce: Announce) -> list[Case]:
    cases = held.evidence(*pair)
    left_out = len(held.dataset.cases) - len(cases)
    if not cases:
        raise InputError(
            f"No held-out case can count for {pair[0].id}: a run has shown them all, so a "
            f"prompt may be tuned to them. No try is used. {HOW_TO_RENEW}"
        )
    why = f" {set_aside_sentence(left_out)}" if left_out else ""
    units = count_groups(len(cases), find_groups(cases, pair))
    if 0.5**units > level:
        raise InputError(
            f"With {counted(units, 'independent case')}, the holdout could never say yes, so no "
            f"try is used.{why} Add cases, or lower Experiment.HoldoutTries."
        )
    announce(f"Asking {counted(len(cases), 'held-out case')}.{why}")
    return cases


def _stamp(project: Project, keys: set[str]) -> dict[str, Any]:
    name = new_run_id(datetime.now(UTC))
    return {"id": name, "by": author(project), "at": now(), "cases": " ".join(sorted(keys))}


def _confirmation(
    project: Project, held: HeldCases, made: Try, pair: Pair, calls: Calls | None
) -> Confirmation:
    account = account_of(project, [*(t for t in held.tries if t.id != made.id), made], held.keys)
    return Confirmation(
        confirmed=bool(made.confirmed),
        challenger=pair[0].id,
        rival=pair[1].id,
        question=made.question,
        margin=made.margin,
        repeated=calls is None,
        tries=account.allowed,
        tries_used=len(account.used),
        tries_left=account.left,
        figures=made.figures,
        calls=calls or Calls(),
    )
