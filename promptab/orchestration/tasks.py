"""Each stage as a Prefect task. What they pass on stays in memory, and in no Prefect record."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from promptab.decision.summary import Summary
from promptab.inputs.experiment import Experiment, Lineup
from promptab.inputs.project import DEFAULT_CONFIG, Project, locate_config, open_project
from promptab.model.retries import ROUND_DELAYS, is_retryable
from promptab.orchestration.artifacts import publish
from promptab.orchestration.batches import Batch
from promptab.orchestration.serve.pinning import deployed_settings, require_pinned_code
from promptab.orchestration.states import error_of, errors_as_failed_state
from promptab.pipeline import commits, loading, stages
from promptab.pipeline.evaluation import Evaluation, Options
from promptab.pipeline.plan import Plan, plan
from promptab.pipeline.runner import Runner
from promptab.store.runs import Run

# The client decides when to give up, by `Llm.OutageSeconds`. This only has to be enough.
MOST_ROUNDS = 10_000
P = ParamSpec("P")
R = TypeVar("R")
# `promptab run` loads the experiment before Prefect is up, to refuse bad input early.
PRELOADED: ContextVar[Experiment | None] = ContextVar("preloaded", default=None)


class Stage(Task[P, R]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Raises if it fails, where Prefect would hand the failed state on as a result."""
        state = cast(Any, super().__call__)(*args, **kwargs | {"return_state": True})
        return state if kwargs.get("return_state") else state.result()


class Planned:
    """No dataclass, since Prefect would search all that one holds for futures."""

    def __init__(self, runner: Runner, plan: Plan) -> None:
        self.runner = runner
        self.plan = plan


def stage(
    name: str, run_name: str = "", retries: int = 1
) -> Callable[[Callable[P, R]], Task[P, R]]:
    return lambda function: Stage(
        errors_as_failed_state(function),
        name=name,
        task_run_name=run_name or name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=retries,
        retry_condition_fn=lambda task, task_run, state: is_retryable(error_of(state)),
        retry_delay_seconds=ROUND_DELAYS,
        retry_jitter_factor=0.5,
    )


@stage("load config")
def load_config(config: str | Path = DEFAULT_CONFIG, mock: bool = False) -> Project:
    loaded = PRELOADED.get()
    return loaded.project if loaded else open_project(config, live=not mock)


@stage("load config")
def load_commit(config: str | Path, commit: str, base: str | None, mock: bool) -> Project:
    path = locate_config(config)
    change = commits.change_in(path.parent, commit, base)
    project = commits.project_at(path, change, deployed_settings(path), live=not mock)
    require_pinned_code(project)
    return project


@stage("load variants")
def load_variants(project: Project) -> Lineup:
    loaded = PRELOADED.get()
    return loaded.lineup if loaded else loading.load_lineup(project)


@stage("load cases")
def load_cases(project: Project) -> loading.Cases:
    loaded = PRELOADED.get()
    return (loaded.contract, loaded.dataset) if loaded else loading.load_cases(project)


@stage("plan calls")
def plan_calls(
    project: Project, lineup: Lineup, cases: loading.Cases, options: Options, stack: ExitStack
) -> Planned:
    experiment = PRELOADED.get() or options.trial.narrow(loading.assemble(project, lineup, cases))
    runner = stack.enter_context(Runner(experiment, options))
    return Planned(runner, plan(experiment, runner))


@stage("invoke model", run_name="{batch.name}", retries=MOST_ROUNDS)
def invoke_model(planned: Planned, batch: Batch) -> State[Any]:
    planned.runner.ask(batch.calls)
    sent = planned.runner.session(batch.calls[0].variant).sent
    was_sent = any(call.request.key in sent for call in batch.calls)
    return Completed(name="Completed" if was_sent else "Cached")


def _is_news(record: logging.LogRecord) -> bool:
    """A line for each finished call would bury the rest of a run's log."""
    is_call = getattr(record, "task_name", None) == invoke_model.name
    return not (is_call and record.levelno <= logging.INFO and "Finished" in str(record.msg))


logging.getLogger("prefect.task_runs").addFilter(_is_news)


@stage("score")
def score(planned: Planned, sent: Plan) -> Evaluation:
    return stages.score(sent, planned.runner)


@stage("rank")
def rank(evaluation: Evaluation) -> Summary:
    return stages.rank(evaluation)


@stage("write Parquet")
def write_parquet(evaluation: Evaluation, summary: Summary) -> Run:
    return stages.store(evaluation, summary)


@stage("write reports")
def write_reports(run: Run) -> None:
    publish(run)


@stage("promotion gate")
def promotion_gate(run: Run) -> State[Any]:
    run.raise_for_status()
    return Completed(message=run.summary.verdict)
