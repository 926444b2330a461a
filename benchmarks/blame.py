"""How often `blame` is right, and how many calls it takes, on an edit whose effect is known.

    python -m benchmarks.blame [SEEDS] [CHANGES] [KIND OF FLAKINESS ...]

Of ten changes, one breaks 25 of 1,000 cases. Each seed runs the prompt, edits it, runs it again
and blames the edit, on a function in place of the model, which counts the calls. Nothing is timed.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from promptab.inputs.project import open_project
from promptab.model.function import Application
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from promptab.tuning.blame import blame
from tests.support import edited

CASES, BROKEN = 1000, 25
SETTINGS = {"Experiment": {"DatasetPath": "cases.csv"}, "Contract": {"Format": "text"}}


def measure(folder: Path, model: edited.Model, changes: int) -> dict[str, float]:
    async def answer(messages):
        return model(messages)

    def runner() -> Runner:
        experiment = load_experiment(open_project(folder, live=True))
        return Runner(experiment, Options(backend=application))

    application = Application(answer)
    (folder / "prompts").mkdir()
    (folder / "appsettings.json").write_text(json.dumps(SETTINGS))
    edited.write_cases(folder / "cases.csv", CASES)
    for version in ("old", "new"):
        (folder / "prompts/rules.txt").write_text(edited.prompt(version, changes))
        with runner() as running:
            run_direct(running)
    model.calls = 0
    with runner() as running:
        found = blame(running)
    assert found.calls.sent == model.calls
    named = {change.added: {*change.broke, *change.fixed} for change in found.changes}
    guilty = named.pop(model.guilty)
    return {
        "innocent": any(named.values()),
        "named": bool(guilty & model.broken),
        "recall": len(guilty & model.broken) / BROKEN,
        "extra": bool(guilty - model.broken),
        "calls": model.calls,
    }


def main(seeds: str = "100", changes: str = "10", *kinds: str) -> None:
    print("| Flaky cases | Named | Innocent | Wrong case | Recall | Calls, mean | Calls, most |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for kind in kinds or edited.FLAKINESS:
        rows = []
        for seed in range(int(seeds)):
            model = edited.Model(seed, CASES, BROKEN, kind, int(changes))
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(Path(folder), model, int(changes)))
        mean = {key: fmean(row[key] for row in rows) for key in rows[0]}
        print(
            f"| {kind} | {mean['named']:.0%} | {mean['innocent']:.0%} | {mean['extra']:.0%} | "
            f"{mean['recall']:.1%} | {mean['calls']:.0f} | {max(row['calls'] for row in rows)} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
