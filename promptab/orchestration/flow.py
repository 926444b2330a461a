"""The evaluate flow, and the parts that the nightly and commit flows are made of."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Flow, allow_failure, flow, unmapped
from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run
from prefect.states import Completed
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import opaque

from promptab.inputs.project import DEFAULT_CONFIG, Project
from promptab.model.gaps import CaseError
from promptab.model.meter import Progress
from promptab.orchestration import tasks
from promptab.orchestration.artifacts import progress_artifact
from promptab.orchestration.batches import in_batches, one_each
from promptab.orchestration.notifications import notify
from promptab.orchestration.serve.lifeline import end_with_serve
from promptab.orchestration.states import errors_as_failed_state
from promptab.pipeline import stages
from promptab.pipeline.evaluation import Options
from promptab.pipeline.nights import claim_night
from promptab.pipeline.plan import Plan
from promptab.pipeline.trial import Trial
from promptab.records.call import Call
from promptab.store.runs import Run

P = ParamSpec("P")
R = TypeVar("R")

end_with_serve()


@dataclass
class Watcher:
    """Someone at a terminal, who wants the progress and the run even if the flow fails."""

    progress: Progress
    run: Run | None = None


WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def _run_name() -> str:
    given = flow_run.parameters
    subject = f"commit {given['commit'][:10]}" if "commit" in given else flow_run.flow_name
    mock = " · mock" if given.get("mock") else ""
    return f"{subject} · {datetime.now().astimezone():%Y-%m-%d %H:%M:%S}{mock}"


def experiment_flow(notifies: bool = False) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """`prefect.flow`, with named runs and failures in words."""
    hooks: list[Any] = [notify] if notifies else []
    return lambda function: flow(
        flow_run_name=_run_name,
        persist_result=False,
        on_failure=hooks,
        on_crashed=hooks,
    )(errors_as_failed_state(function))


@experiment_flow()
def evaluate(
    config: str = DEFAULT_CONFIG,
    mock: bool = False,
    fresh: bool = False,
    offline: bool = False,
    race: bool = False,
    dask: str = "",
    limit: int | None = None,
    case: list[str] | None = None,
    tag: list[str] | None = None,
    variant: list[str] | None = None,
    failed: bool = False,
) -> State[Run]:
    """Ask every prompt about every case, rank the prompts, and gate the winner.

    Args:
        config: The settings file.
        mock: Ask the built-in mock and no model.
        fresh: Ask again, and replace the stored answers.
        offline: Use stored answers only, of the model last seen.
        race: Drop a variant as soon as it is shown that it cannot win, and stop once the
            gate is sure to fail.
        dask: Send the calls from a Dask cluster: its scheduler's address, or "local".
        limit: A trial on the first so many cases.
        case: A trial on the cases with these ids.
        tag: A trial on the cases with one of these tags.
        variant: A trial of these prompts.
        failed: A trial on the cases that failed when they last ran.
    """
    project = tasks.load_config(config, mock)
    trial = Trial(limit, case or (), tag or (), variant or (), failed)
    options = Options(fresh=fresh, offline=offline, race=race, trial=trial)
    return gated(run_stages(project, options, dask))


def run_stages(project: Project, options: Options | None = None, dask: str = "") -> Run:
    """Every task from loading to the stored run and its reports. Call it inside a flow."""
    watcher = WATCHER.get() or Watcher(Progress())
    options = replace(options or Options(), progress=watcher.progress)
    lineup, cases = tasks.load_variants(project), tasks.load_cases(project)
    with ExitStack() as stack:
        if dask:
            from promptab.orchestration.cluster import dask_backends

            options = replace(options, connect=stack.enter_context(dask_backends(project, dask)))
        planned = tasks.plan_calls(project, lineup, _unsearched(cases), options, stack)
        stack.enter_context(progress_artifact(project.name, watcher.progress))
        sent, invoked = _invoke_model(planned, stack, is_batched=bool(dask))
        waited = [allow_failure(each) for each in invoked]
        scored = _unsearched(tasks.score(planned, _unsearched(sent), wait_for=waited))
        watcher.run = run = tasks.write_parquet(scored, tasks.rank(scored))
    tasks.write_reports(run)
    return run


def gated(run: Run) -> State[Run]:
    """Run the promotion gate, which raises unless the run passed."""
    tasks.promotion_gate(run)
    return Completed(message=run.summary.verdict, data=run)


def is_night_due(project: Project) -> bool:
    """Of several nights that were missed, only the first to start is due."""
    return claim_night(project, flow_run.scheduled_start_time)


def _unsearched(value: R) -> R:
    """Keep Prefect from searching a large argument for futures."""
    return cast(R, opaque(value))


def _invoke_model(
    planned: tasks.Planned, stack: ExitStack, is_batched: bool
) -> tuple[Plan, list[PrefectFuture[Any]]]:
    experiment, runner = planned.plan.experiment, planned.runner
    project = experiment.project
    is_batched |= experiment.call_count > project.settings.prefect.max_mapped_calls
    # Our own threads, whatever runs the flow's other tasks, since they share one client and cache.
    # Each model has its own, so that a slow server holds up no other.
    threads = {
        name: stack.enter_context(ThreadPoolTaskRunner[Any](project.models[name].concurrency))
        for name in {variant.model for variant in experiment.lineup.variants}
    }
    # Before the threads are awaited, which would else wait for the calls in flight.
    stack.callback(runner.close)
    invoked: list[PrefectFuture[Any]] = []

    def invoke(calls: Sequence[Call]) -> None:
        batches = in_batches(calls) if is_batched else one_each(calls)
        arguments = {"planned": unmapped(planned), "batch": batches}
        futures = threads[calls[0].variant.model].map(tasks.invoke_model, arguments)
        invoked.extend(futures)
        futures.wait()
        for future in futures:
            # Any other error ends the run, and must not hide behind one of these.
            with suppress(CaseError):
                future.result()

    return stages.send(planned.plan, runner, invoke), invoked
