"""The edit loop, the holdout, `improve` and the judge, through each interface that they have.

Run as `python -m benchmarks.tuning [CASES ...]`. Each interface gets a new project, so that none
finds another's answers in the cache.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import PROMPTAB, Workload, new_workload, print_table, timed

SIZES = [400, 4_000, 40_000]
# Enough for trim to run every working case of the largest set.
TRIM_CALLS = 120_000
JUDGE = """
import json

def verdict(messages):
    return json.dumps({"verdict": "yes" if "Thanks" in messages[-1]["content"] else "no"})
"""


def cli(command: str) -> list[str]:
    return [PROMPTAB, *command.split()]


def python(call: str) -> list[str]:
    return [sys.executable, "-c", f"import promptab; promptab.{call}"]


COMMANDS = {
    "CLI": {
        "run": cli("run --direct"),
        "trial": cli("run --direct --limit 5"),
        "blame": cli("blame"),
        "confirm": cli("confirm"),
        "trim": cli(f"improve triage_v1 --by trim --calls {TRIM_CALLS}"),
        "examples": cli("improve triage_v1 --calls 3000"),
        "sample": cli("calibrate --sample 100 --output sheet.xlsx"),
    },
    "Python": {
        "run": python("evaluate()"),
        "trial": python("evaluate(limit=5)"),
        "blame": python("blame()"),
        "confirm": python("confirm()"),
        "trim": python(f"improve('triage_v1', by='trim', calls={TRIM_CALLS})"),
        "examples": python("improve('triage_v1', calls=3000)"),
        "sample": python("write_sample(100, 'sheet.xlsx')"),
    },
    "Flow": {"run": cli("run"), "trial": cli("run --limit 5")},
}


def write_prompt(folder: Path, version: str, skill: float) -> None:
    rules = [f"Rule {n} is the {version} one." for n in range(9)]
    (folder / "prompts/triage_v1.txt").write_text("\n".join([*rules, f"skill={skill}"]))


def configure(folder: Path, **sections: dict[str, object]) -> None:
    path = folder / "appsettings.json"
    settings = json.loads(path.read_text())
    settings |= {name: settings.get(name, {}) | keys for name, keys in sections.items()}
    path.write_text(json.dumps(settings))


def steps(folder: Path, commands: dict[str, list[str]]) -> Iterator[tuple[str, list[str] | None]]:
    """Change the project as a user would, and yield each command when its turn comes."""
    experiment = {"PromptFiles": ["triage_v1.txt"], "Holdout": 0.25}
    configure(folder, Experiment=experiment, Gate={"MinPassRate": 0.5, "Margin": 0.1})
    write_prompt(folder, "old", 0.7)
    yield "The first run", commands["run"]
    timed(cli("promote"), folder)
    write_prompt(folder, "new", 0.9)
    yield "A trial of five cases", commands["trial"]
    yield "A run after an edit of ten lines", commands["run"]
    yield "`blame`", commands.get("blame")
    yield "`confirm`", commands.get("confirm")
    configure(folder, Experiment={"Holdout": None})
    yield "`improve --by trim`", commands.get("trim")
    yield "`improve --by examples`", commands.get("examples")
    (folder / "judge.py").write_text(JUDGE)
    path = folder / "data/cases.json"
    judged = [
        case | {"Reference": f"Reply {case['Id']}", "Criteria": "Is the reply right?"}
        for case in json.loads(path.read_text())
    ]
    path.write_text(json.dumps(judged))
    configure(folder, Judge={"Function": "judge.py:verdict", "Version": "1"})
    yield "A judged run, with controls", commands["run"]
    yield "`calibrate --sample 100`", commands.get("sample")


def measured(command: list[str], work: Workload) -> str:
    before = work.counts().get("requests", 0)
    done = timed(command, work.folder)
    assert "promptab: " not in done.output and "Traceback" not in done.output, done.output[-2000:]
    calls = work.counts().get("requests", 0) - before
    return f"{done.seconds:.1f} s, {done.megabytes:,.0f} MB, {calls:,} calls"


def column(cases: int, commands: dict[str, list[str]]) -> dict[str, str]:
    with new_workload(2 * cases) as work:
        if commands is COMMANDS["Flow"]:
            # The embedded server's first start makes its database.
            timed(cli("run --mock --limit 1"), work.folder)
        return {
            name: measured(command, work)
            for name, command in steps(work.folder, commands)
            if command
        }


def rows(sizes: list[int]) -> Iterator[list[str]]:
    for interface, commands in COMMANDS.items():
        columns = [column(cases, commands) for cases in sizes]
        for name in columns[0]:
            yield [name, interface, *[each[name] for each in columns]]


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or SIZES
    print_table(["Step", "Through", *[f"{size:,} cases" for size in sizes]], rows(sizes))
