from prefect.states import Completed

from promptab.orchestration.flow import experiment_flow, gated, is_night_due, run_stages
from promptab.orchestration.tasks import load_config
from promptab.pipeline.evaluation import Options


@experiment_flow(notifies=True)
def nightly(config: str = "appsettings.json", mock: bool = False) -> object:
    """Ask the model afresh, and compare each prompt with its baseline night.

    Args:
        config: The settings file.
        mock: Ask the built-in mock and no model.
    """
    project = load_config(config, mock)
    if not is_night_due(project):
        return Completed(name="Skipped", message="Another nightly has run since this one was due.")
    return gated(run_stages(project, Options(trigger="nightly", fresh=True)))
