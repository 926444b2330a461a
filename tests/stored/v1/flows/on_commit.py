from promptab.orchestration.flow import experiment_flow, gated, run_stages
from promptab.orchestration.tasks import load_commit
from promptab.pipeline.evaluation import Options


@experiment_flow(notifies=True)
def on_commit(
    commit: str = "HEAD", base: str = "", config: str = "appsettings.json", mock: bool = False
) -> object:
    """Evaluate a commit's prompts and cases, each changed prompt against its previous version.

    Args:
        commit: The commit to evaluate.
        base: The commit to compare it with. Left empty, its first parent.
        config: The settings file.
        mock: Ask the built-in mock and no model.
    """
    project = load_commit(config, commit, base, mock)
    return gated(run_stages(project, Options(trigger="commit")))
