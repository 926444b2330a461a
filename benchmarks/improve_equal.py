"""How often `improve` claims a gain where every prompt is truly as good as every other.

    python -m benchmarks.improve_equal METHOD [SEEDS] [CALLS]

Each seed runs the whole command on 300 cases. The model is right 70% of the time whatever it is
told, and its luck is drawn anew for each prompt and case. The proposer adds a line of no effect.
The METHOD `gepa` is that package alone, which claims a gain by returning another prompt.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean

from tests.support.project import Project
from tests.support.standin import unit_hash

LABELS = ("billing", "shipping", "accounts", "security")
PROMPT = f"Route the message to one of these teams: {', '.join(LABELS)}."
PASS_RATE = 0.7
# Each is a message and its label.
CASES = [(f"A question from customer {n}", LABELS[n % len(LABELS)]) for n in range(300)]
RIGHT = dict(CASES)
# A single try takes the whole risk of 5% at once, so it is the hardest test.
SETTINGS = {"No holdout": {}, "Holdout, 1 try": {"Holdout": 0.4, "HoldoutTries": 1}}
FUNCTIONS = """\
from benchmarks import improve_equal

async def answer(messages):
    return improve_equal.answer({seed}, messages)

async def propose(messages):
    return improve_equal.propose({seed}, messages[-1]["content"])
"""


def answer(seed: int, messages: list[dict]) -> str:
    right = RIGHT[messages[-1]["content"]]
    is_right = unit_hash(str(seed), json.dumps(messages)) < PASS_RATE
    return right if is_right else LABELS[LABELS.index(right) - 1]


def propose(seed: int, request: str) -> str:
    return f"```\n{PROMPT}\nRead with care, as rule {unit_hash(str(seed), request):.6f} says.\n```"


def improve(folder: Path, method: str, seed: int, calls: int, **experiment: object) -> dict:
    project = Project(folder, None)
    project.write("cases.json", [{"UserMessage": m, "ExpectedAnswer": label} for m, label in CASES])
    project.write("prompts/route.txt", PROMPT)
    project.write("model.py", FUNCTIONS.format(seed=seed))
    project.configure(
        Experiment={"DatasetPath": "cases.json", "RaceSeed": seed, **experiment},
        Contract={"Format": "text"},
        Llm={"Function": "model.py:answer", "Version": "1"},
        Optimizer={"Function": "model.py:propose", "Version": "1"},
    )
    done = project.cli("improve", "--by", method, "--calls", calls, "--json")
    assert done.code in (0, 1), done.err
    return done.json


def show_plain_gepa(seeds: int, calls: int) -> None:
    from benchmarks.rewrite import plain_gepa

    gains = []
    for seed in range(seeds):
        models = {"task_lm": partial(answer, seed), "reflection_lm": partial(propose, seed)}
        scores = plain_gepa(PROMPT, CASES, calls, seed, **models).val_aggregate_scores
        gains.append(max(scores) - scores[0])
    claims = sum(gain > 0 for gain in gains)
    print(f"Claimed a gain: {claims} of {seeds}. Its mean gain: {100 * fmean(gains):+.1f} points.")


def main(method: str, seeds: str = "100", calls: str = "1000") -> None:
    if method == "gepa":
        show_plain_gepa(int(seeds), int(calls))
        return
    print("| Confirmed on | Had a finalist | Used a try | Claimed a gain | Calls, mean |")
    print("|---|---:|---:|---:|---:|")
    for name, experiment in SETTINGS.items():
        runs = []
        for seed in range(int(seeds)):
            with tempfile.TemporaryDirectory() as folder:
                runs.append(improve(Path(folder), method, seed, int(calls), **experiment))
        counts = (sum(bool(run[key]) for run in runs) for key in ("diff", "confirmation", "file"))
        shares = " | ".join(f"{count} of {len(runs)}" for count in counts)
        print(f"| {name} | {shares} | {fmean(r['calls']['sent'] for r in runs):.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
