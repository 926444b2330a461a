"""`improve --by rewrite` against plain `gepa`: the true quality reached, and the calls taken.

    python -m benchmarks.rewrite [SEEDS] [FIRST SEED]

Both work on the simulated model and the scripted proposer of tests/support/hidden_rules.py, which
count the calls and know each prompt's true pass rate. Nothing is timed.

Plain `gepa` has its default adapter and settings. It validates on a third of the cases, trains on
the rest, and has a budget of 20 validations. It is also run at other shares of that, and with its
cache on and minibatches of ten. `rewrite` is the whole command, with no holdout: its calls include
the confirmation's, and unless it writes a file its quality is the parent's.
"""

import logging
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from types import SimpleNamespace

import gepa

import promptab
from tests.support import hidden_rules
from tests.support.hidden_rules import PROMPT, WORKLOADS, World

VALIDATIONS = 20
TUNED = {"cache_evaluation": True, "reflection_minibatch_size": 10}


def budget(world: World) -> int:
    return VALIDATIONS * (len(world.cases) // 3)


def plain_gepa(
    prompt: str, cases: list[tuple[str, str]], calls: int, seed: int, **settings: object
) -> gepa.GEPAResult:
    """`cases` are messages with their answers, and `settings` give the two models."""
    rows = [{"input": text, "answer": answer, "additional_context": {}} for text, answer in cases]
    return gepa.optimize(
        {"instructions": prompt},
        trainset=rows[len(rows) // 3 :],
        valset=rows[: len(rows) // 3],
        max_metric_calls=calls,
        logger=SimpleNamespace(log=lambda _: None),
        seed=seed,
        **settings,
    )


def plain(world: World, share: float, **settings: object) -> tuple[float, int, int]:
    settings |= {"task_lm": world.answer, "reflection_lm": world.propose}
    found = plain_gepa(PROMPT, world.cases, int(budget(world) * share), int(world.seed), **settings)
    return world.quality(found.best_candidate["instructions"]), world.calls.total(), 0


def rewrite(world: World, share: float) -> tuple[float, int, int]:
    """Return the true quality, all the calls, and those of them that the confirmation took."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hidden_rules.serve_as_functions(world, folder)
        found = promptab.improve(project=folder, calls=int(budget(world) * share), by="rewrite")
        text = (folder / found.file).read_text().split("---\n")[-1] if found.file else PROMPT
    assert found.calls.sent == world.calls.total()
    confirming = found.confirmation.calls.sent if found.confirmation else 0
    return world.quality(text), found.calls.sent, confirming


RUNS = {
    "gepa": partial(plain, share=1),
    "gepa, half the budget": partial(plain, share=0.5),
    "gepa, a quarter": partial(plain, share=0.25),
    "gepa, four times": partial(plain, share=4),
    "gepa, cache and minibatches of ten": partial(plain, share=1, **TUNED),
    "the same, half the budget": partial(plain, share=0.5, **TUNED),
    "rewrite, half the budget": partial(rewrite, share=0.5),
    "rewrite, a quarter": partial(rewrite, share=0.25),
    "rewrite, all of it": partial(rewrite, share=1),
}


def main(seeds: str = "20", first: str = "0") -> None:
    logging.getLogger("promptab").setLevel(logging.ERROR)
    numbers = range(int(first), int(first) + int(seeds))
    for name, workload in WORKLOADS.items():
        print(f"\n{name}: the parent's quality is {World(workload, 0).quality(PROMPT):.1%}\n")
        print("| Run | Quality | Against gepa, ± 2 SE | Seeds no lower | Calls | Less confirming |")
        print("|---|---:|---:|---:|---:|---:|")
        baseline = None
        for label, run in RUNS.items():
            rows = [run(World(workload, seed)) for seed in numbers]
            qualities, calls, confirming = zip(*rows, strict=True)
            baseline = baseline or qualities
            gaps = [100 * (ours - theirs) for ours, theirs in zip(qualities, baseline, strict=True)]
            print(
                f"| {label} | {fmean(qualities):.1%} | "
                f"{fmean(gaps):+.1f} ± {2 * stdev(gaps) / len(gaps) ** 0.5:.1f} | "
                f"{sum(gap >= 0 for gap in gaps)} | {fmean(calls):,.0f} | "
                f"{fmean(calls) - fmean(confirming):,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
