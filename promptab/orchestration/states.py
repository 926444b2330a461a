"""Our errors as Prefect states: a sentence in the UI, with no traceback and nothing pickled."""

from asyncio import CancelledError
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from prefect.client.schemas.objects import State
from prefect.exceptions import ExternalSignal, PrefectSignal
from prefect.states import Failed

from promptab.errors import PromptabError, Unanswered
from promptab.orchestration.crashes import Crash, as_promptab_error, packages_in
from promptab.text import printable

P = ParamSpec("P")
R = TypeVar("R")

_SIGNALS = (KeyboardInterrupt, CancelledError, ExternalSignal, PrefectSignal)
_STATE_NAMES = {Unanswered: "Incomplete", Crash: "Crashed"}


def errors_as_failed_state(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except BaseException as raised:
            if isinstance(raised, _SIGNALS) or not _is_ours(raised):
                raise
            error = as_promptab_error(raised)
            name = next(
                (n for kind, n in _STATE_NAMES.items() if isinstance(error, kind)), "Failed"
            )
            return cast(R, Failed(name=name, message=printable(str(error)), data=error))

    return run


def is_from_prefect(error: BaseException) -> bool:
    """Whether Prefect raised this itself, rather than passed it on from our code."""
    return _raiser(packages_in(error)) == "prefect"


def _is_ours(error: BaseException) -> bool:
    """Whether our code raised this. Prefect shows its own errors, and those of a user's flow."""
    # The first frame is that of `errors_as_failed_state`.
    return isinstance(error, PromptabError) or _raiser(packages_in(error)[1:]) == "promptab"


def _raiser(packages: list[str]) -> str | None:
    return next((name for name in reversed(packages) if name in ("prefect", "promptab")), None)


def error_of(state: State[Any]) -> object:
    return state.data if isinstance(state.data, Exception) else state.result(raise_on_failure=False)
