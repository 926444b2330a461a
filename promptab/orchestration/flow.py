"""The evaluate flow, and the parts that the nightly and commit flows are made of."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, ParamSpec, TypeVar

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
from promptab.orchestration.lifeline import end_with_serve
from promptab.orchestration.notifications import notify
from promptab.orchestration.states import errors_as_failed_state
from promptab.pipeline.evaluation import Evaluation, Options
from promptab.pipeline.nights import claim_night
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
) -> State[Run]:
    """Ask every prompt about every case, rank the prompts, and gate the winner.

    Args:
        config: The settings file.
        mock: Ask the built-in mock and no model.
        fresh: Ask again, and replace the stored answers.
        offline: Use stored answers only, of the model last seen.
        race: Drop a variant as soon as it is shown that it cannot win.
        dask: Send the calls from a Dask cluster: its scheduler's address, or "local".
    """
    project = tasks.load_config(config, mock)
    return gated(run_stages(project, Options(fresh=fresh, offline=offline, race=race), dask))


def run_stages(project: Project, options: Options | None = None, dask: str = "") -> Run:
    """Every task from loading to the stored run and its reports. Call it inside a flow."""
    watcher = WATCHER.get() or Watcher(Progress())
    options = replace(options or Options(), progress=watcher.progress)
    lineup, cases = tasks.load_variants(project), tasks.load_cases(project)
    with ExitStack() as stack:
        if dask:
            from promptab.orchestration.cluster import dask_backend

            options = replace(options, backend=stack.enter_context(dask_backend(project, dask)))
        # Our own threads, whatever runs the flow's other tasks: they share one client and cache.
        ceiling = project.settings.llm.max_concurrency
        threads = stack.enter_context(ThreadPoolTaskRunner[Any](ceiling))
        unsearched: Any = opaque(cases)
        evaluation = stack.enter_context(tasks.plan_calls(project, lineup, unsearched, options))
        stack.enter_context(progress_artifact(project.name, watcher.progress))
        invoked = _invoke_model(evaluation, threads, is_batched=bool(dask))
        scored = tasks.score(evaluation, wait_for=[allow_failure(each) for each in invoked])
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


def _invoke_model(
    evaluation: Evaluation, threads: ThreadPoolTaskRunner[Any], is_batched: bool
) -> list[PrefectFuture[Any]]:
    experiment = evaluation.experiment
    is_batched |= experiment.call_count > experiment.project.settings.prefect.max_mapped_calls
    invoked: list[PrefectFuture[Any]] = []

    def invoke(calls: Sequence[Call]) -> None:
        batches = in_batches(calls) if is_batched else one_each(calls)
        futures = threads.map(
            tasks.invoke_model, {"evaluation": unmapped(evaluation), "batch": batches}
        )
        invoked.extend(futures)
        futures.wait()
        for future in futures:
            # Any other error ends the run, and must not hide behind one of these.
            with suppress(CaseError):
                future.result()

    evaluation.collect(invoke)
    return invoked
