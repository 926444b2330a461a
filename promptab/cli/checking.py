"""Checking a project before it runs."""

import sys
from contextlib import redirect_stdout, suppress

from promptab.cli.app import EVALUATE, Config, app, print_stdout
from promptab.errors import InputError


@app.command(group=EVALUATE, sort_key=1)
def check(
    *,
    config: Config = None,
    mock: bool = False,
    show: str | None = None,
    gain: list[str] | None = None,
    margin: str | None = None,
) -> None:
    """Find faults in settings, prompts and cases, and say how many cases it takes. Calls no model.

    Example: promptab check --config sources.json

    Args:
        mock: Check for a run on the mock, which needs no Llm settings.
        show: Print the request that each variant would send for this case, as JSON.
        gain: A gain in pass rate to plan for, as 0.05 or 5%. By default 10% and 5%.
        margin: A margin to plan for, as 0.03 or 3%. By default Gate.Margin.
    """
    from promptab.inputs.project import open_project
    from promptab.pipeline import check
    from promptab.pipeline.loading import load_experiment
    from promptab.text import counted, printable_json

    gains = [_share("--gain", text) for text in gain or ()]
    planned_margin = None if margin is None else _share("--margin", margin)
    with redirect_stdout(sys.stderr):
        experiment = load_experiment(open_project(config, live=False if mock else None))
    if show is not None:
        import json

        requests = check.requests_for(experiment, show)
        print(printable_json(json.dumps(requests, indent=2, ensure_ascii=False)))
        return
    found = check.check(experiment, gains, planned_margin)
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


def _share(option: str, text: str) -> float:
    number = text.strip().removesuffix("%")
    with suppress(ValueError):
        if 0 < (share := float(number) / (100 if "%" in text else 1)) < 1:
            return share
    raise InputError(
        f'{option} takes a share between 0 and 1, not "{text}". For 5 points, write 0.05 or 5%.'
    )
