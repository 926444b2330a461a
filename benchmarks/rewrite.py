"""`improve --by rewrite` against plain `gepa`: the true quality reached, and the calls taken.

    python -m benchmarks.rewrite [SEEDS] [FIRST SEED]

Both work on the simulated model and the scripted proposer of tests/support/hidden_rules.py, which
count the calls and know each prompt's true pass rate. Nothing is timed.

Plain `gepa` has its default adapter and settings. It validates on a third of the cases, trains on
the rest, and has a budget of 20 validations. It is also run at a half and a quarter of that, and
with its cache on and minibatches of ten. `rewrite` gets half the budget, for all that it does.
"""

import sys
from statistics import fmean
from types import SimpleNamespace

import gepa

from tests.support.hidden_rules import PROMPT, WORKLOADS, World

VALIDATIONS = 20
TUNED = {"cache_evaluation": True, "reflection_minibatch_size": 10}


def budget(world: World) -> int:
    return VALIDATIONS * (len(world.cases) // 3)


def plain(world: World, share: float, **settings: object) -> tuple[float, int]:
    cases = [{"input": m, "answer": team, "additional_context": {}} for m, team in world.cases]
    result = gepa.optimize(
        {"instructions": PROMPT},
        trainset=cases[len(cases) // 3 :],
        valset=cases[: len(cases) // 3],
        task_lm=world.answer,
        reflection_lm=world.propose,
        max_metric_calls=int(budget(world) * share),
        logger=SimpleNamespace(log=lambda _: None),
        seed=int(world.seed),
        **settings,
    )
    return world.quality(result.best_candidate["instructions"]), world.calls.total()


def main(seeds: str = "20", first: str = "0") -> None:
    for name, workload in WORKLOADS.items():
        for share, settings in [(1, {}), (0.5, {}), (0.25, {}), (1, TUNED), (0.5, TUNED)]:
            worlds = [World(workload, int(first) + seed) for seed in range(int(seeds))]
            rows = [plain(world, share, **settings) for world in worlds]
            print(name, share, settings, [fmean(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main(*sys.argv[1:])
