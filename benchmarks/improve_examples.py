"""`improve --by examples` on a simulated model, against as many examples drawn at random.

    python -m benchmarks.improve_examples [SEEDS] [CALLS]

The model is a function that learns labels from the examples' words. A twentieth of the project's
cases are mislabelled. Every prompt is scored on 500 further cases. Nothing is timed.
"""

import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import yaml

from promptab.inputs.project import open_project
from promptab.model.function import Application
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.tuning.improve.improving import improve
from tests.support import learner
from tests.support.project import Project

# Labels and cases.
WORKLOADS = [(2, 240), (6, 240), (20, 600), (77, 1200)]


def accuracy(messages: list[dict], cases: list[dict]) -> float:
    return fmean(
        learner.answer([*messages, {"role": "user", "content": case["UserMessage"]}])
        == case["ExpectedAnswer"]
        for case in cases
    )


def measure(folder: Path, labels: int, count: int, seed: int, calls: int) -> list[float]:
    async def answer(messages):
        return learner.answer(messages)

    project, cases = Project(folder, None), learner.cases(count, labels, seed, mislabelled=0.05)
    project.write("cases.json", cases)
    project.write("prompts/sort.txt", "Give the label.")
    project.configure(Experiment={"DatasetPath": "cases.json"}, Contract={"Format": "text"})
    experiment = load_experiment(open_project(folder, live=True))
    found = improve(experiment, Options(backend=Application(answer)), None, calls, announce=len)
    turns = yaml.safe_load(project.read(found.file))["messages"][1:] if found else []
    unseen, drawn = learner.cases(500, labels, -1), []
    for case in random.Random(seed).sample(cases, len(turns) // 2):
        drawn.append({"role": "user", "content": case["UserMessage"]})
        drawn.append({"role": "assistant", "content": case["ExpectedAnswer"]})
    scores = [accuracy(messages, unseen) for messages in ([], drawn, turns)]
    return [bool(found), *scores, len(turns) // 2, found.calls.sent]


def main(seeds: str = "20", calls: str = "1000") -> None:
    print("| Labels | Cases | Confirmed | No examples | Random | Chosen | Examples | Calls |")
    print("|---:" * 8 + "|")
    for labels, count in WORKLOADS:
        rows = []
        for seed in range(int(seeds)):
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(Path(folder), labels, count, seed, int(calls)))
        *shares, examples, sent = map(fmean, zip(*rows, strict=True))
        rates = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {labels} | {count:,} | {rates} | {examples:.0f} | {sent:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
