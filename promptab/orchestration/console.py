"""The flow in this process, for someone at a terminal."""

import logging
import os
import threading
import time
import warnings
from typing import Any, cast

import httpx
from prefect import get_client
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterId,
    TaskRunFilter,
    TaskRunFilterName,
)
from prefect.client.schemas.objects import State
from prefect.events.worker import EventsWorker
from prefect.exceptions import PrefectException
from prefect.logging.handlers import APILogWorker, PrefectConsoleHandler

from promptab.errors import InputError, PromptabError, Refused, Unanswered
from promptab.inputs.experiment import Experiment
from promptab.orchestration.flow import WATCHER, Watcher, evaluate
from promptab.orchestration.serve.access import LOGIN_REMEDY
from promptab.orchestration.states import error_of, is_from_prefect
from promptab.orchestration.tasks import PRELOADED, promotion_gate
from promptab.pipeline.evaluation import Options
from promptab.store.runs import Run

SECONDS_TO_RECORD = 30
SECONDS_TO_EXIT = 5


def run_here(
    experiment: Experiment, options: Options, dask: str, verbose: bool, is_embedded: bool
) -> Run:
    if not verbose:
        _quieten()
    watcher = Watcher(options.progress)
    WATCHER.set(watcher)
    PRELOADED.set(experiment)
    project, trial = experiment.project, options.trial
    try:
        state = evaluate(
            str(project.config),
            mock=project.is_mock,
            fresh=options.fresh,
            offline=options.offline,
            race=options.race,
            dask=dask,
            limit=trial.limit,
            case=list(trial.cases),
            tag=list(trial.tags),
            variant=list(trial.variants),
            failed=trial.failed,
            return_state=True,
        )
        _send_records(SECONDS_TO_RECORD)
        # A failed gate or an outage is the run's own verdict, which its report gives.
        is_verdict = state.is_completed() or isinstance(error_of(state), Refused | Unanswered)
        if not (watcher.run and is_verdict):
            return cast(Run, state.result())
        if is_embedded:
            _await_record(state)
    except KeyboardInterrupt:
        # Now, since the embedded server is gone by the time that Python exits.
        _send_records(SECONDS_TO_EXIT)
        raise
    except (PrefectException, RuntimeError, httpx.HTTPError) as error:
        if not is_from_prefect(error):
            raise
        # At exit, Prefect would try for minutes to send its events to a server that has gone.
        last_resort = threading.Timer(SECONDS_TO_EXIT, os._exit, [PromptabError.exit_code])
        last_resort.daemon = True
        last_resort.start()
        if _is_login_refused(error):
            raise InputError(f"The Prefect server refused with 401. {LOGIN_REMEDY}") from error
        stored = "The run is stored: see `promptab report`" if watcher.run else "Try --direct"
        raise PromptabError(f"Prefect could not run the flow ({error}). {stored}.") from error
    return watcher.run


def _send_records(seconds: float) -> None:
    EventsWorker.drain_all(timeout=seconds)
    APILogWorker.drain_all(timeout=seconds)


def _is_login_refused(error: BaseException | None) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code == httpx.codes.UNAUTHORIZED
    return error is not None and _is_login_refused(error.__cause__)


def _await_record(state: State[Any]) -> None:
    """The server records task runs in order, and loses those still queued when it stops."""
    run = FlowRunFilter(id=FlowRunFilterId(any_=[state.state_details.flow_run_id]))
    gate = TaskRunFilter(name=TaskRunFilterName(any_=[promotion_gate.name]))
    deadline = time.monotonic() + SECONDS_TO_RECORD
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            found = client.read_task_runs(flow_run_filter=run, task_run_filter=gate)
            if any(task.state and task.state.is_final() for task in found):
                return
            time.sleep(0.1)


def _quieten() -> None:
    """The log still goes to the server, where the UI shows it."""
    warnings.simplefilter("ignore")
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", []):
            if isinstance(handler, PrefectConsoleHandler | logging.StreamHandler):
                handler.setLevel(logging.CRITICAL + 1)
