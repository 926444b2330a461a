"""The whole of `improve`: share out the cases and the calls, search, confirm, and write."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from promptab.decision.examples import example_cases
from promptab.errors import InputError, Unanswered
from promptab.inputs.cases.holdout import keys_of
from promptab.inputs.experiment import Experiment
from promptab.inputs.files import shown
from promptab.inputs.project import Project
from promptab.inputs.settings.addresses import is_loopback
from promptab.model.meter import Meter, Progress
from promptab.pipeline.evaluation import Options
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import setups_of
from promptab.promotion.confirm import NoTryLeft, Pair
from promptab.promotion.rivals import find_rival, last_full_run, variant_named
from promptab.records.variant import Variant
from promptab.reports.prompt_diff import changed_messages, marked_lines
from promptab.scoring.judge import JUDGE
from promptab.store.champion import read_champions
from promptab.store.runs import stored_runs
from promptab.store.searched import record_searched
from promptab.text import listing, suggestion
from promptab.tuning.improve import finalist as finalists
from promptab.tuning.improve.allowance import Allowance, OutOfCalls
from promptab.tuning.improve.confirming import Holdout, Reserve, Share
from promptab.tuning.improve.method import Finalist, Method
from promptab.tuning.improve.result import Improvement, Spending
from promptab.tuning.improve.search import Search

METHODS = ("examples", "rewrite", "trim")

_log_warning = logging.getLogger("promptab").warning


def improve(
    experiment: Experiment,
    options: Options,
    variant: str | None,
    calls: int,
    by: str = "examples",
    announce: Callable[[str], object] = _log_warning,
) -> Improvement:
    """Improve a variant in at most `calls`. `announce` is told the plan before the first one."""
    project, method = experiment.project, _method(by)
    if not isinstance(calls, int) or calls < 1:
        raise InputError(f"--calls is {calls!r}, but it should be a whole number, such as 1000.")
    if experiment.dataset.expects_nothing:
        raise InputError("Nothing is expected of these cases, so no prompt can be shown better.")
    is_stand_in = project.is_mock or bool(options.backend)
    parent = _parent(experiment, variant)
    pair = parent, _rival(experiment, parent, is_stand_in)
    warning = _optimizer_warning(project) if method.asks_optimizer else None
    all_cases = experiment.dataset.cases
    inherited, theirs = (example_cases(prompt, all_cases) for prompt in pair)
    cases = [case for case in all_cases if case.id not in inherited | theirs]
    shown_keys = keys_of(case for case in all_cases if case.id in inherited)
    parent = parent.model_copy(update={"cases_shown": (*parent.cases_shown, *shown_keys)})

    meter = Meter(project.settings.budget, calls)
    with Runner(experiment, replace(options, progress=Progress()), meter) as confirming:
        reserve: Reserve
        if experiment.dataset.held and not is_stand_in:
            reserve = Holdout(confirming, pair, method, cases)
        else:
            reserve = Share(confirming, pair, method, cases, calls)

        def result(cached: int = 0, **found: Any) -> Improvement:
            return Improvement(
                **found,
                parent=parent.id,
                rival=pair[1].id,
                method=by,
                mode="mock" if project.is_mock else "live",
                confirmed_on="holdout" if isinstance(reserve, Holdout) else "share",
                calls=Spending.of(meter, calls, cached),
            )

        too_few = reserve.costs.too_few(calls)
        if too_few or (reserve.obstacle and not (reserve.was_asked and reserve.working)):
            return result(reason=reserve.obstacle or too_few)
        if not reserve.obstacle:
            for sentence in filter(None, [reserve.plan(), reserve.power, warning]):
                announce(sentence)
        if not project.is_mock:
            record_searched(project, reserve.working)
        searching, comparing = reserve.costs.share_out(calls)
        # Where no new question can be put, only a search that was made before can lead anywhere.
        offline = options.offline or bool(reserve.obstacle)
        with Runner(experiment, replace(options, progress=Progress(), offline=offline), meter) as r:
            allowance = Allowance(r, searching)
            working = experiment.narrowed([parent], {case.id for case in reserve.working}, 1)
            search = Search(working, parent, allowance, reserve.margin)
            with _showing(options.progress, calls, search, allowance, confirming):
                try:
                    best = _best(method, search)
                    allowance.limit += comparing
                    found = _conclude(search, allowance.runner, best, pair[1], by, reserve)
                except NoTryLeft as error:
                    return result(allowance.cached, reason=str(error))
                except Unanswered:
                    if meter.requests or not reserve.obstacle:
                        raise
                    return result(allowance.cached, reason=reserve.obstacle)
    cached = found["confirmation"].calls.cached if "confirmation" in found else 0
    return result(allowance.cached + cached, notes=list(best.notes), **found)


def _best(method: Method, search: Search) -> Finalist:
    best = Finalist(None, ["The calls ran out before it found anything. Raise --calls."])
    with suppress(OutOfCalls):
        for best in method.find(search):  # noqa: B007 (the last one stands)
            pass
    return best


def _conclude(
    search: Search, runner: Runner, best: Finalist, rival: Variant, by: str, reserve: Reserve
) -> dict[str, Any]:
    """Return the fields of an `Improvement` that say what became of the finalist."""
    project, prompt, margin = search.project, best.prompt, search.margin
    if not prompt or prompt.fingerprint == search.parent.fingerprint:
        return {"reason": "The search found nothing to confirm, so no try was used."}
    if prompt.fingerprint == rival.fingerprint:
        return {"reason": f"The search found {rival.id} again, which is the champion already."}
    search.status = "comparing the finalist"
    working = finalists.compared_on_working(search, prompt, rival)
    challenger = finalists.as_file(search, prompt, by)
    found: dict[str, Any] = {
        "diff": list(marked_lines(changed_messages(search.parent, prompt))),
        "example_cases": sorted(example_cases(challenger, runner.experiment.dataset.cases)),
        "working": working.model_copy(update={"variant": challenger.id}),
    }
    if reason := finalists.why_not_worth_a_try(working, search.cases, margin):
        return found | {"reason": reason}
    search.status = "confirming the finalist"
    pair: Pair = (
        challenger.model_copy(update={"id": f"the finalist from {search.parent.id}"}),
        rival,
    )
    done = reserve.ask(pair, setups_of(pair, runner.targets(list(pair)), runner))
    remarks = [*reserve.remarks(done)]
    found |= {"confirmation": done, "remarks": remarks}
    if not done:
        return found | {"reason": "Cases that the search never saw did not confirm its finalist."}
    if any(runner.scorer.most_questions(case, JUDGE) for case in reserve.cases):
        remarks.append(
            "This yes rests on a judge, which improve does not test. "
            "`promptab run` says whether it can be trusted."
        )
    path, saved = finalists.save(project, challenger, by)
    if not (done.figures and done.figures.broken_critical_cases):
        remarks += finalists.next_steps(project, saved, margin)
    file = Path(os.path.relpath(path, project.root)).as_posix()
    found["confirmation"] = done.model_copy(update={"challenger": saved.id})
    return found | {"file": file, "confirmed": True, "variant": saved.id}


def _method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name}. {suggestion(str(name), METHODS)}")
    method: Method = import_module(f"{__package__}.{name}").METHOD
    return method


def _parent(experiment: Experiment, name: str | None) -> Variant:
    """By default the champion, the last winner, or the only prompt that people wrote."""
    lineup = experiment.lineup
    if name := name or lineup.champion_file or lineup.champion:
        return variant_named(experiment, name)
    ids, is_mock = [variant.id for variant in lineup.variants], experiment.project.is_mock
    for run in stored_runs(experiment.project):
        if not run.summary.trial and (run.summary.mode == "mock") == is_mock:
            for standing in (standing for standing in run.ranking if standing.id in ids):
                return variant_named(experiment, standing.id)
    # So that the same command gives the same result after it has added a file.
    written = [variant for variant in lineup.variants if not variant.method] or lineup.variants
    if len(written) == 1:
        return written[0]
    raise InputError(f"No full run ranks {listing(ids)}. Name one, or run `promptab run`.")


def _rival(experiment: Experiment, parent: Variant, is_stand_in: bool) -> Variant:
    project = experiment.project
    if is_stand_in:
        return variant_named(experiment, experiment.lineup.champion or parent.id)
    last_full_run(project)
    has_champion = read_champions(project.files, project.config).champion
    return find_rival(experiment, None if has_champion else parent.id)


def _optimizer_warning(project: Project) -> str | None:
    """Say where the cases go, if they leave this machine. Raises if there is no such model."""
    llm = project.settings.optimizer
    if project.is_mock or (llm and llm.function):
        return None
    if not (llm and llm.address):
        raise InputError(
            f"{shown(project.config)}: this method needs a model that proposes. Add an Optimizer "
            "section with the keys of Llm, such as BaseUrl and ModelId."
        )
    if is_loopback(llm.address):
        return None
    return (
        f"Optimizer is a remote server, {llm.address}. It will be sent the prompt, and working "
        "cases with their answers and what is expected. It is sent no held-out case."
    )


@contextmanager
def _showing(
    progress: Progress, calls: int, search: Search, allowance: Allowance, confirming: Runner
) -> Iterator[None]:
    """Keep one count over the search and the confirmation."""
    searched, confirmed = allowance.runner.options.progress, confirming.options.progress

    def update() -> None:
        progress.done, progress.status = allowance.spent + confirmed.done, search.status
        # A server's own words could quote a held-out case.
        progress.trouble = "The server is failing." if confirmed.trouble else searched.trouble

    progress.total = calls
    with progress.watched(update, 0.1):
        yield
    update()
    progress.total = progress.done
