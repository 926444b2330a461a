"""`promptab blame`: which change of an edit broke or fixed which case."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product

from promptab.decision.blame import Blame, Repair
from promptab.decision.summary import HOW_TO_EXPECT
from promptab.errors import InputError
from promptab.inputs.experiment import Experiment
from promptab.inputs.files import shown
from promptab.pipeline.runner import Runner
from promptab.records.call import grouped
from promptab.records.variant import Variant
from promptab.store.blames import save_blame
from promptab.store.last_runs import MOST_FULL_RUNS_READ, MOST_TRIALS_READ
from promptab.store.runs import Run, recent_runs
from promptab.text import counted, listing
from promptab.tuning.differences import Subset
from promptab.tuning.edit import Edit
from promptab.tuning.findings import blamed, harmful, lopsided
from promptab.tuning.flips import DEFAULT_CALL_LIMIT, Flips, Notify, find_flips
from promptab.tuning.outcomes import Asker
from promptab.tuning.pairs import Pair, find_pair
from promptab.tuning.prompt_file import save_new
from promptab.tuning.search import NONE, Search

# At most this share of the limit is kept for running the repaired prompt.
REPAIR_SHARE = 0.25


def blame(
    runner: Runner,
    variant: str | None = None,
    *,
    against: str | None = None,
    calls: int | None = None,
    save: bool = False,
    notify: Notify = lambda _: None,
) -> Blame:
    """Explain a variant's last edit, or its difference from `against` or from the champion.

    `calls` is the most to send. `save` adds the repaired prompt to the prompt folder. Raises
    `Unanswered` if any call gets no answer.
    """
    experiment, asker, remarks = runner.experiment, Asker(runner), list[str]()
    _check(runner, calls)
    runs = _runs_like(runner, remarks.append)
    pair = find_pair(experiment.lineup, runs, variant, against)
    _check_runs_now(experiment, pair.before)
    # Splitting it may fail, which must be known before any call.
    _edit(runner, pair, _with_every_variable(experiment, []))
    flips = find_flips(asker, pair, runs, calls, notify)
    limit = DEFAULT_CALL_LIMIT if calls is None else calls - asker.calls.sent
    part = _with_every_variable(experiment, [*flips.before])
    edit = _edit(runner, pair, part)
    if flips.steady:
        notify(
            f"Asking {counted(len(flips.steady), 'flipped case')} under parts of an edit of "
            f"{counted(len(edit.changes), 'change')}, in at most {counted(limit, 'call')}."
        )
    broken, reserved = set(flips.broken), min(len(flips.steady), int(limit * REPAIR_SHARE))
    search = Search(
        len(edit.changes),
        flips.steady,
        broken,
        lambda subset: edit.prompt_with(subset) is not None,
        limit - reserved,
    )
    _carry_out(search, asker, edit, part)
    found = search.causes()
    causes = {case: found[case] for case in flips.before if case in found}
    noisy = {each.case_id for each in search.inquiries if each.is_noisy}
    steady = dict.fromkeys(case for case in flips.steady if case not in noisy)
    noise = [case for case in flips.before if case not in steady]
    remarks += lopsided(noise, broken)

    repair, undone = None, harmful(search.whole, causes, broken)
    if undone and reserved and (repaired := edit.prompt_with(search.whole - undone)):
        repair = _try_repair(asker, part, repaired, undone, flips, [*steady][:reserved])
        if save and repair.is_better:
            file = shown(save_new(experiment.project, repaired, "repaired"))
            repair = repair.model_copy(update={"file": file})
    if save and not (repair and repair.file):
        remarks.append("No file was saved, since no better prompt was found.")
    if search.is_cut_short:
        remarks.append(
            f"The limit of {counted(calls or limit, 'call')} ended the search early. "
            "Raise it with --calls. The answers so far are kept."
        )
    if flips.left_out:
        remarks.append(
            f"This leaves out {counted(flips.left_out, 'case')} that no run has asked under both "
            "prompts. To blame those too, run every case first."
        )
    if pair.others:
        remarks.append(f"Also edited: {listing(pair.others)}. Name one to blame its edit.")
    result = Blame(
        mode="mock" if experiment.project.is_mock else "live",
        before=pair.before,
        after=pair.after,
        cases=flips.compared,
        broken_cases=flips.broken,
        fixed_cases=[case for case in flips.before if case not in broken],
        changes=[blamed(change, causes, broken) for change in edit.changes],
        unexplained=[case for case in steady if case not in causes],
        noise=noise,
        repair=repair,
        calls=asker.calls,
        judge_calls=runner.judge.calls if runner.judge else None,
        call_limit=calls or limit,
        remarks=remarks,
    )
    return _store(result, [run for run, _ in asker.holding(pair.after, runs)], experiment)


def _check(runner: Runner, calls: int | None) -> None:
    if calls is not None and calls < 1:
        raise InputError("--calls must be 1 or more.")
    if runner.options.fresh:
        raise InputError("blame explains the answers that are stored, so it cannot be `fresh`.")
    if runner.experiment.dataset.expects_nothing:
        raise InputError(f"Nothing is expected of these cases, so none can break. {HOW_TO_EXPECT}")


def _runs_like(runner: Runner, warn: Notify) -> list[Run]:
    """The recent runs on the mock, on a function that was passed in, or on a model, as now."""
    project = runner.experiment.project
    kind = ("mock", False) if project.is_mock else ("live", not runner.options.backend)
    runs = recent_runs(project, MOST_FULL_RUNS_READ, MOST_TRIALS_READ, warn)
    return [run for run in runs if (run.summary.mode, run.summary.is_on_model) == kind]


def _check_runs_now(experiment: Experiment, before: Variant) -> None:
    try:
        experiment.messages(before)
    except InputError as error:
        raise InputError(f"The earlier prompt cannot run on the present cases. {error}") from None


def _with_every_variable(experiment: Experiment, case_ids: Sequence[str]) -> Experiment:
    """Narrow it to these cases, and to enough others that no variable seems unknown."""
    givers = {name: case.id for case in experiment.dataset.cases for name in case.values}
    return experiment.narrowed([], {*case_ids, *givers.values(), experiment.dataset.cases[0].id}, 1)


def _edit(runner: Runner, pair: Pair, part: Experiment) -> Edit:
    def check(prompt: Variant) -> None:
        part.messages(prompt)
        # A model may refuse a setting that came with another model.
        runner.targets([prompt])

    return Edit(part.project, pair.before, pair.after, part.dataset.cases[0], check)


def _carry_out(search: Search, asker: Asker, edit: Edit, part: Experiment) -> None:
    """Ask what the search wants, and never send the same text twice.

    A model may repeat its answer to one text, and yet answer at random after any change. So a
    text that was sent before is varied by a control, which means nothing.
    """
    rows = {case.id: row for row, case in enumerate(part.dataset.cases)}
    times = Counter[str]()

    def next_control(case: str, applied: Subset) -> int:
        prompt = edit.prompt_with(applied)
        # As it is sent, since a change inside an `if` does not reach every case.
        text = repr(part.messages(prompt)[rows[case]]) if prompt else ""
        times[text] += 1
        return times[text] - 1

    for case, applied in product(rows, [NONE, search.whole]):
        next_control(case, applied)
    while probes := {probe.inquiry.case_id: probe for probe in search.next_round()}:
        wanted = {case: (p.applied, next_control(case, p.applied)) for case, p in probes.items()}
        calls = []
        for (applied, control), cases in grouped(wanted, wanted.__getitem__).items():
            prompt = edit.prompt_with(applied, control)
            assert prompt
            calls += asker.plan(part, prompt, cases)
        for call, passed in zip(calls, asker.passes(calls), strict=True):
            probe = probes[call.case.id]
            search.record(probe, passed != probe.inquiry.is_broken)


def _try_repair(
    asker: Asker, part: Experiment, prompt: Variant, undone: Subset, flips: Flips, ids: list[str]
) -> Repair:
    """Ask it once about each case, as a run of it would first."""

    def first_passes(passes: Mapping[str, list[bool]]) -> int:
        return sum(passes[case][0] for case in ids)

    return Repair(
        without=sorted(index + 1 for index in undone),
        source=prompt.source,
        model=prompt.model,
        cases=ids,
        passed=sum(asker.passes(asker.plan(part, prompt, ids))),
        passed_before=first_passes(flips.before),
        passed_after=first_passes(flips.after),
    )


def _store(result: Blame, runs: list[Run], experiment: Experiment) -> Blame:
    """Keep it for the last run on these cases, and for the run that reported the edit."""
    runs = [run for run in runs if run.summary.dataset_hash == experiment.dataset.hash]
    reporting = [
        run for run in runs if any(e.variant == result.after.id for e in run.summary.edits)
    ]
    for run in (kept := [*dict.fromkeys([*reporting[:1], *runs[:1]])]):
        save_blame(run, result)
    return result.model_copy(update={"run_id": kept[0].id if kept else None})
