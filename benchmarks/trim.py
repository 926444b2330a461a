"""How much `improve --by trim` cuts of a prompt that is half padding, and what it wrongly removes.

    python -m benchmarks.trim [SEEDS] [FIRST SEED] [PARTS ...]

Each row has SEEDS runs of the whole of `improve` on each shape of prompt, with a function in
place of the model, which counts the calls. Nothing is timed.
"""

import json
import logging
import sys
import tempfile
from itertools import product
from pathlib import Path
from statistics import fmean

import promptab
from promptab.inputs.cases.holdout import split_share
from promptab.inputs.project import open_project
from promptab.pipeline.loading import load_experiment
from promptab.tuning.improve.confirming import SHARE
from tests.support import edited, padded

CASES, CALLS = 300, 10_000
SETTINGS = {"Experiment": {"DatasetPath": "cases.csv"}, "Contract": {"Format": "text"}}
# To how many cases a rule may matter.
REACH = {"1 to 60": padded.RARE, "15 to 60": (15, 30, 60)}
# Each kind, with the share of the cases that is flaky.
NOISE = {None: 0, "coin, on each call": 0.05, "80/20, by the request": 0.1}
NOISE |= {"coin, by the request": 0.1, padded.WOBBLE: 0}


def working_cases(folder: Path) -> set[int]:
    """The numbers of those that the search is given."""
    dataset = load_experiment(open_project(folder, live=True)).dataset
    return {int(case.message) for case in split_share(dataset, SHARE, salt="").cases}


def measure(folder: Path, model: padded.Padded) -> dict[str, float]:
    async def answer(messages):
        return model(messages)

    (folder / "prompts").mkdir()
    (folder / "prompts" / model.file).write_text(model.source)
    (folder / "appsettings.json").write_text(json.dumps(SETTINGS))
    edited.write_cases(folder / "cases.csv", CASES)
    found = promptab.improve(project=folder, model=answer, calls=CALLS, by="trim")
    working = working_cases(folder)
    # The notes tell of a finalist that was not confirmed, too.
    removed = "\n".join(found.notes)
    lost = [cases & working for need, cases in model.needs if all(t in removed for t in need)]
    return {
        "cut": sum(len(t) for t in model.texts if t in removed) / sum(map(len, model.texts)),
        "padding": fmean(text in removed for text in model.padding),
        "needs": len(model.needs),
        "steady": sum(bool(cases - model.flaky) for cases in lost),
        "flaky": sum(bool(cases) and cases <= model.flaky for cases in lost),
        "unseen": sum(not cases for cases in lost),
        "confirmed": found.confirmed,
        "calls": model.calls,
    }


def main(seeds: str = "5", first_seed: str = "100", *sizes: str) -> None:
    logging.getLogger("promptab").setLevel(logging.ERROR)
    print("Lost rules are by who needed them: a steady working case, a flaky one, or only others.")
    print("| Cases per rule | Noise | Parts | Cut, mean | least | Padding cut | Rules ", end="")
    print("| Lost: steady | flaky | others | Confirmed | Calls |", "|---" * 12 + "|", sep="\n")
    for reach, noise, parts in product(REACH, NOISE, map(int, sizes or (20, 60, 200))):
        rows = []
        for number, shape in enumerate(padded.SHAPES * int(seeds), int(first_seed)):
            model = padded.Padded(number, shape, parts, CASES, noise, NOISE[noise], REACH[reach])
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(Path(folder), model))
        each = {key: [row[key] for row in rows] for key in rows[0]}
        shares = fmean(each["cut"]), min(each["cut"]), fmean(each["padding"])
        cells = [reach, f"{NOISE[noise]:.0%} {noise}" if NOISE[noise] else noise or "none", parts]
        cells += [f"{share:.0%}" for share in shares]
        cells += [sum(each[key]) for key in ("needs", "steady", "flaky", "unseen")]
        cells += [f"{sum(each['confirmed'])} of {len(rows)}", f"{fmean(each['calls']):,.0f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
