"""`improve --by examples` on a real model, against random examples, on cases that it never saw.

    python -m benchmarks.improve_banking77 TEST.csv http://127.0.0.1:8080/v1 FOLDER [CALLS] [SEED]

TEST.csv is the test set of Banking77 (Casanueva et al. 2020), with the columns text and category.
The address is that of a llama.cpp server. The seed picks six intents and the random examples.
On one slot, start it with `--slot-prompt-similarity 0.9`, so that it keeps each prompt's prefix.
FOLDER keeps the project and its answers, so a run that is stopped goes on where it was.
"""

import csv
import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import yaml

from promptab.inputs.project import open_project
from promptab.pipeline.loading import load_experiment
from tests.support.project import COMMAND, Project

INTENTS, HOLDOUT, DRAWS = 6, 0.35, 5
PROMPT = """\
You sort a bank's customer messages by intent. The intents are:
{intents}
Answer with the one intent that fits the message, exactly as it is written above, and nothing else.
"""


def promptab(project: Project, *arguments: str) -> str:
    done = subprocess.run(
        [*COMMAND, *arguments], cwd=project.root, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode in (0, 1), done.stdout
    return done.stdout


def write(project: Project, cases: list[dict], prompt: str, **experiment: object) -> None:
    project.write("cases.json", cases)
    project.write("prompts/intent.txt", prompt)
    project.configure(
        Experiment={"DatasetPath": "cases.json", **experiment},
        Contract={"Format": "text"},
        Llm={
            "Provider": "llamacpp",
            "BaseUrl": project.url,
            "MaxTokens": 20,
            "TimeoutSeconds": 900,
        },
    )


def main(data: str, url: str, folder: str, calls: str = "600", seed: str = "0") -> None:
    with Path(data).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    chance = random.Random(int(seed))
    intents = sorted(chance.sample(sorted({row["category"] for row in rows}), INTENTS))
    cases = [
        {"Id": f"B-{number}", "UserMessage": row["text"].strip(), "ExpectedAnswer": row["category"]}
        for number, row in enumerate(rows)
        if row["category"] in intents
    ]
    prompt = PROMPT.format(intents="\n".join(f"- {intent}" for intent in intents))
    project = Project(Path(folder, "improve").resolve(), url)
    write(project, cases, prompt, Holdout=HOLDOUT, PromptFiles=["intent.txt"])
    print(promptab(project, "improve", "--by", "examples", "--calls", calls), flush=True)
    finalist = project.root / "prompts/intent_examples.yaml"
    if not finalist.exists():
        sys.exit(1)

    # A second project, whose cases are the held-out ones, scores every prompt on them.
    working = {case.id for case in load_experiment(open_project(project.root)).dataset.cases}
    unseen = Project(Path(folder, "unseen").resolve(), url)
    state = str(project.root / ".promptab")
    write(unseen, [c for c in cases if c["Id"] not in working], prompt, StateDirectory=state)
    source = unseen.write("prompts/improved.yaml", finalist.read_text("utf-8")).read_text("utf-8")
    count = sum(turn["role"] == "assistant" for turn in yaml.safe_load(source)["messages"])
    for number in range(DRAWS):
        messages = [{"role": "system", "content": prompt.strip()}]
        for case in chance.sample([case for case in cases if case["Id"] in working], count):
            messages.append({"role": "user", "content": case["UserMessage"]})
            messages.append({"role": "assistant", "content": case["ExpectedAnswer"]})
        unseen.write(f"prompts/random_{number + 1}.json", {"variables": [], "messages": messages})
    (unseen.root / "appsettings.json").replace(unseen.root / "unseen.json")
    run = json.loads(promptab(unseen, "run", "--config", "unseen.json", "--direct", "--json"))
    passed = {variant["id"]: variant["passed"] for variant in run["variants"]}
    passed["random, mean"] = fmean(passed[f"random_{number + 1}"] for number in range(DRAWS))
    total = len(cases) - len(working)
    print(f"| Prompt ({count} examples) | Right of {total} unseen cases | |\n|---|---:|---:|")
    for name, right in sorted(passed.items()):
        print(f"| {name} | {right:g} | {right / total:.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
