"""The improve flow."""

from typing import Any, Literal

from prefect import get_run_logger
from prefect.client.schemas.objects import State
from prefect.states import Completed

from promptab.inputs.project import DEFAULT_CONFIG, Project
from promptab.orchestration import tasks
from promptab.orchestration.artifacts import progress_artifact, publish_blocks
from promptab.orchestration.flow import experiment_flow
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.tuning.improve import improving
from promptab.tuning.improve.result import Improvement, improvement_blocks


@experiment_flow()
def improve(
    calls: int,
    variant: str = "",
    by: Literal["examples", "rewrite", "trim"] = "examples",
    config: str = DEFAULT_CONFIG,
    mock: bool = False,
) -> State[Any]:
    """Search for a better prompt, and write it as a new file if other cases confirm it.

    Args:
        calls: The most calls to send, to all models together.
        variant: The prompt to start from. Left empty, the champion or the last winner.
        by: Add examples, have the Optimizer model rewrite it, or remove idle parts.
        config: The settings file.
        mock: Ask the built-in mock and no model.
    """
    project = tasks.load_config(config, mock)
    found = search_and_confirm(project, variant or None, calls, by)
    publish_blocks(project.name, "improvement", improvement_blocks(found), found.headline)
    return Completed(name="Improved" if found else "Unchanged", message=found.headline, data=found)


@tasks.stage("search and confirm", retries=0)
def search_and_confirm(project: Project, variant: str | None, calls: int, by: str) -> Improvement:
    experiment, options = load_experiment(project), Options()
    with progress_artifact(project.name, options.progress):
        return improving.improve(experiment, options, variant, calls, by, get_run_logger().info)
