"""Checking a project before it runs."""

import sys
from contextlib import redirect_stdout

from promptab.cli.app import EVALUATE, Config, app, print_stdout


@app.command(group=EVALUATE, sort_key=1)
def check(*, config: Config = None, mock: bool = False, show: str | None = None) -> None:
    """Find faults in settings, prompts and cases, without calling a model.

    Example: promptab check --config sources.json

    Args:
        mock: Check for a run on the mock, which needs no Llm settings.
        show: Print the request that each variant would send for this case, as JSON.
    """
    from promptab.inputs.project import open_project
    from promptab.pipeline import check
    from promptab.pipeline.loading import load_experiment
    from promptab.text import counted, printable_json

    with redirect_stdout(sys.stderr):
        experiment = load_experiment(open_project(config, live=False if mock else None))
    if show is not None:
        import json

        requests = check.requests_for(experiment, show)
        print(printable_json(json.dumps(requests, indent=2, ensure_ascii=False)))
        return
    found = check.check(experiment)
    for line in [*(f"Warning: {warning}" for warning in found.warnings), *found.facts]:
        print_stdout(line)
    noun = "variant" if experiment.project.settings.models else "prompt"
    cases, prompts = len(experiment.dataset.cases), len(experiment.lineup.variants)
    stored = f" ({found.stored:,} more are stored for the model last seen)" if found.stored else ""
    print_stdout(
        f"{counted(cases, 'case')}, {counted(prompts, noun)}: "
        f"no error, {counted(len(found.warnings), 'warning')}."
    )
    print_stdout(f"A run would send {counted(found.to_send, 'call')}{stored}.")
