"""Measure the checks of a judge.

    python -m benchmarks.judge [FOLDER]

It simulates the error rates of the rules for controls and marks. FOLDER holds nq301-judged.jsonl,
whose lines have a `question`, its `references`, an `answer`, and the verdicts of `people` and
`gpt4`. With it, those are replayed through promptab, and the corrected pass rate is measured.
"""

import csv
import json
import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from promptab.decision.correction import Answers, Sampled, corrected_rate
from promptab.decision.judge_check import Agreement
from promptab.decision.judge_tests import RIGHT_ON_MARKS, control_finding, finding
from promptab.decision.statistics import rate_interval
from promptab.pipeline.controls import FIRST_PAIRS, MOST_PAIRS, leaves_doubt
from tests.support.project import Project
from tests.support.server import Server

DRAWS, DRAWS_BY_SHEET, MARKS = 10_000, 40, 100
# The chances that a judge passes a right answer, and a wrong one.
JUDGES = {
    "passes all": (1, 1),
    "fails all": (0, 0),
    "random": (0.5, 0.5),
    "passes 90% at random": (0.9, 0.9),
    "right 80%": (0.8, 0.2),
    "right 90%": (0.9, 0.1),
    "right 95%": (0.95, 0.05),
}


def on_controls(judge: tuple[float, float], references: int, draw: random.Random) -> str:
    """Each reference is a right control, and a wrong one for other cases."""
    pairs = min(references * (references - 1), MOST_PAIRS)
    right = [(True, draw.random() < judge[0]) for _ in range(min(references, pairs))]
    wrong = [(False, draw.random() < judge[1]) for _ in range(pairs)]
    first = Agreement.of(right[:FIRST_PAIRS] + wrong[:FIRST_PAIRS])
    return control_finding(Agreement.of(right + wrong) if leaves_doubt(first) else first)


def on_marks(judge: tuple[float, float], marks: int, draw: random.Random) -> str:
    """People pass 70% of the answers."""
    truths = [draw.random() < 0.7 for _ in range(marks)]
    return finding(Agreement.of((t, draw.random() < judge[not t]) for t in truths), RIGHT_ON_MARKS)


def error_rates() -> None:
    columns = [(on_controls, n, "references") for n in (3, 5, 10, 20)]
    columns += [(on_marks, n, "marks") for n in (20, 50, 100)]
    print("Refused / checked:", " | ".join(f"{n} {unit}" for _, n, unit in columns))
    for name, judge in JUDGES.items():
        draw = random.Random(0)
        found = [[rule(judge, n, draw) for _ in range(DRAWS)] for rule, n, _ in columns]
        cells = [
            f"{f.count('no better') / DRAWS:.1%} / {f.count('better') / DRAWS:.1%}" for f in found
        ]
        print(f"| {name} | {' | '.join(cells)} |")


def replay(rows: list[dict[str, Any]], project: Project, server: Server) -> None:
    """Run the recorded answers under the recorded judge."""
    # A question is there once for each of its answers.
    cases = [
        {"Id": n, "UserMessage": f"{n} {row['question']}", "Reference": row["references"]}
        for n, row in enumerate(rows)
    ]
    project.write("cases.json", [case | {"Criteria": "Is the answer correct?"} for case in cases])
    project.write("prompts/recorded.txt", "Answer.")
    llm = {"BaseUrl": server.url, "ModelId": "standin"}
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract={"Format": "text"},
        Gate={"MinPassRate": 0},
        Llm=llm,
        Judge=llm,
    )

    def recorded(body: dict[str, Any]) -> str:
        system, asked = (message["content"] for message in body["messages"])
        if system == "Answer.":
            return str(rows[int(asked.split()[0])]["answer"])
        record = json.loads(asked)
        row = rows[int(record["conversation"][0]["content"].split()[0])]
        # No verdict on a control is recorded, so those are given the right one.
        is_yes = record["answer"] == "\n".join(row["references"])
        is_yes = row["gpt4"] if record["answer"] == row["answer"].strip() else is_yes
        return json.dumps({"verdict": "yes" if is_yes else "no"})

    server.script = recorded
    done = project.run()
    assert done.passed == {"recorded": sum(row["gpt4"] for row in rows)}, done


def calibrated(rows: list[dict[str, Any]], project: Project, size: int, seed: int) -> Any:
    """Draw a sheet, give it the people's marks, and read it back."""
    sheet = project.root / "sheet.csv"
    project.cli("calibrate", "--sample", size, "--output", sheet, "--seed", seed)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        drawn = [
            (r["Id"], int(r["Conversation"].lstrip("'").split()[0])) for r in csv.DictReader(file)
        ]
    sheet.write_text("Id,Mark\n" + "".join(f"{name},{rows[n]['people']}\n" for name, n in drawn))
    found = project.cli("calibrate", sheet, "--json").json
    sheet.unlink()
    (project.root / "appsettings.marks.json").unlink()
    return found, [rows[n] for _, n in drawn]


def interval(rows: list[dict[str, Any]], sample: list[dict[str, Any]]) -> tuple[float, float]:
    passes = sum(row["gpt4"] for row in rows)
    marked = [Sampled(row["gpt4"], row["people"], row["people"]) for row in sample]
    return corrected_rate(Answers(len(rows), passes, len(rows), passes, len(rows)), marked)[1]


def report(name: str, intervals: list[tuple[float, float]], truth: float) -> None:
    covered = fmean(low <= truth <= high for low, high in intervals)
    width = fmean(high - low for low, high in intervals)
    print(f"{name}: covers {covered:.1%} of {len(intervals):,} draws, mean width {width:.3f}")


def recorded_judge(rows: list[dict[str, Any]]) -> None:
    truth, server = fmean(row["people"] for row in rows), Server()
    with tempfile.TemporaryDirectory() as root:
        replay(rows, project := Project(Path(root), server.url), server)
        server.close()
        print(f"People pass {truth:.1%}.", calibrated(rows, project, len(rows), 0)[0]["marks"])
        sheets = [calibrated(rows, project, MARKS, seed) for seed in range(DRAWS_BY_SHEET)]
    shown = [tuple(found["corrected"][0]["interval"]) for found, _ in sheets]
    report("Corrected, by sheet", shown, truth)
    # The commands give just what the function does, so the many draws can call it directly.
    assert shown == [interval(rows, sample) for _, sample in sheets]
    samples = [random.Random(seed).sample(rows, MARKS) for seed in range(DRAWS)]
    report("Corrected", [interval(rows, sample) for sample in samples], truth)
    alone = [rate_interval(sum(row["people"] for row in sample), MARKS) for sample in samples]
    report("The marks alone", alone, truth)
    # With the answers drawn afresh too, as the interval claims for cases like these.
    sets = (random.Random(seed).choices(rows, k=len(rows)) for seed in range(DRAWS))
    report("Corrected, on new cases", [interval(each, each[:MARKS]) for each in sets], truth)


if __name__ == "__main__":
    error_rates()
    for folder in sys.argv[1:]:
        with (Path(folder) / "nq301-judged.jsonl").open(encoding="utf-8") as lines:
            recorded_judge(list(map(json.loads, lines)))
