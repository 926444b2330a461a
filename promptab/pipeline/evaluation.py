"""How a run is to be made, and all that it yields before any figure is worked out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from promptab.decision.judge_check import JudgeCheck
from promptab.decision.summary import Calls, Setup
from promptab.errors import InputError
from promptab.inputs.experiment import Experiment, Trigger
from promptab.inputs.settings.models import Model
from promptab.model.backend import Backend
from promptab.model.cache import Cache
from promptab.model.meter import Progress
from promptab.pipeline.trial import Trial
from promptab.records.call import Result


@dataclass(frozen=True)
class Options:
    trigger: Trigger = "manual"
    fresh: bool = False
    offline: bool = False
    race: bool = False
    trial: Trial = field(default_factory=Trial)
    # Stands in for the model that the settings name.
    backend: Backend | None = None
    progress: Progress = field(default_factory=Progress)
    # Stands in for our own client of a model's server.
    connect: Callable[[Model], Backend] | None = None
    # Stands in for the project's cache.
    open_cache: Callable[[], Cache] | None = None
    # With `offline`: a model that was never seen is taken to be as the settings say.
    is_dry: bool = False

    def __post_init__(self) -> None:
        if self.fresh and self.offline:
            raise InputError("--fresh asks the model again and --offline never asks. Choose one.")


@dataclass(frozen=True, repr=False)
class Evaluation:
    experiment: Experiment
    trigger: Trigger
    run_id: str
    started_at: datetime
    seconds: float
    results: list[Result]
    # By variant.
    setups: dict[str, Setup]
    judge: Setup | None
    # Each without repeats, in the order of the variants.
    providers: list[str]
    models: list[str]
    # By entry of `Models`, and under None for `Llm`.
    endpoints: dict[str | None, str]
    calls: Calls
    judge_calls: Calls | None
    embedding_calls: Calls | None
    # Why it is incomplete, if it is.
    failure: str | None
    remarks: list[str]
    judge_check: JudgeCheck | None = None
    # Why a race stopped it as sure to fail, if one did.
    lost_cause: str | None = None
    # Of each variant on its own example cases, which `results` leaves out.
    example_results: list[Result] = field(default_factory=list)
