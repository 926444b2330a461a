"""Dropping variants that cannot win."""

import itertools
import math
from collections import Counter

import pytest

import promptab
from benchmarks import simulations
from promptab.decision.racing import Bet

CASES = 120


def by_id(done):
    return {variant["id"]: variant for variant in done.json["variants"]}


def test_a_race_drops_losers_and_measures_the_winner_whole(project, server):
    expected = project.workload(CASES, [0.2, 0.9, 0.4])
    done = project.run("--race")
    winner, *dropped = done.json["variants"]
    assert (done.code, winner["id"], winner["partial"]) == (0, "triage_v2", False)
    assert (winner["cases"], winner["passed"]) == (CASES, expected["triage_v2"])
    assert [(v["partial"], v["interval"]) for v in dropped] == [(True, None)] * 2
    assert {(c["p_value"], c["interval"], c["verdict"]) for c in done.json["comparisons"]} == {
        (None, None, "inconclusive")
    }
    ran = {name: variant["cases"] for name, variant in by_id(done).items()}
    assert len(server.take()) == done.json["calls"]["sent"] == sum(ran.values()) < 2 * CASES
    rows = promptab.load_run(project=project.root).rows("results", "variant_id")
    assert Counter(row["variant_id"] for row in rows) == ran
    assert "partial" in project.cli("report").out

    whole = project.run()
    assert whole.passed == expected
    assert whole.json["calls"]["cached"] == sum(ran.values())


def test_the_seed_decides_the_order(project):
    project.workload(CASES, [0.1, 0.9])
    first, again = project.run("--race"), project.run("--race")
    assert (again.passed, again.json["calls"]["sent"]) == (first.passed, 0)
    project.configure(Experiment={"RaceSeed": 1})
    assert project.run("--race").json["calls"]["sent"] > 0


def test_a_dropped_variant_ranks_last_and_counts_in_the_correction(project):
    project.workload(CASES, [0.9, 0.0, 0.0])
    project.write("prompts/triage_v2.txt", "Nearly as good. skill=0.88")
    done = project.run("--race")
    assert [variant["partial"] for variant in done.json["variants"]] == [False, False, True]
    tested = done.json["comparisons"][0]
    assert tested["p_adjusted"] == min(1, 3 * tested["p_value"])


@pytest.mark.parametrize("champion", ["triage_v1", "triage_v1@champion"])
def test_the_champion_runs_every_case_however_it_does(project, champion):
    expected = project.workload(CASES, [0.3, 0.9, 0.2])
    project.configure(Gate={"MinPassRate": 0})
    project.run()
    project.cli("promote", "--variant", "triage_v1")
    if champion.endswith("@champion"):
        project.write("prompts/triage_v1.txt", "skill=0.35")
    done = project.run("--race")
    whole = {name: v["passed"] for name, v in by_id(done).items() if not v["partial"]}
    if champion.endswith("@champion"):
        # Its edited file is never dropped either, since the gate must judge it.
        assert whole.pop("triage_v1") < expected["triage_v2"]
    assert whole == {champion: expected["triage_v1"], "triage_v2": expected["triage_v2"]}

    refused = project.cli("promote", "--variant", "triage_v3", "--force", "--reason", "A hunch")
    assert refused.code == 1
    assert "dropped from the race" in refused.err
    assert "shown better" in project.cli("promote").out


def test_equal_variants_all_finish_with_repeats_too(project):
    project.workload(30, [1, 1])
    project.configure(Experiment={"Repeats": 2})
    done = project.run("--race")
    assert done.passed == {"triage_v1": 30, "triage_v2": 30}
    assert done.json["calls"]["sent"] == 120


def test_a_race_that_is_broken_off_names_no_winner_and_resumes(project):
    expected = project.workload(CASES, [0.1, 0.9])
    project.configure(Budget={"MaxCalls": 50})
    done = project.run("--race")
    assert (done.code, done.json["winner"], done.json["variants"]) == (3, None, [])
    project.configure(Budget={"MaxCalls": None})
    assert project.run("--race").passed["triage_v2"] == expected["triage_v2"]


@pytest.mark.parametrize(
    "differences", [(1, 1, 1, -1, -1, -1), (1, 1, 0, 0, -1, -1), (0.25, 0.25, 0.25, 0.25, -1, -0.5)]
)
def test_a_bet_on_a_variant_that_does_not_lead_gains_nothing_on_average(differences):
    wealth = []
    for order in itertools.permutations(differences):
        bet = Bet(len(order))
        wealth.append([bet.observe(difference) or bet.wealth for difference in order])
    for after_each_case in zip(*wealth, strict=True):
        assert min(after_each_case) > 0
        assert math.fsum(after_each_case) / len(wealth) <= 1 + 1e-12


def test_racing_saves_calls_and_keeps_the_winner():
    saving, kept = simulations.racing(simulations.spread_variants, seeds=20)
    assert saving >= 5
    assert kept == 1


def test_a_winner_that_leads_by_luck_is_kept_too():
    assert simulations.racing(simulations.close_variants, seeds=20)[1] >= 0.95


def test_the_simulation_races_on_a_file_of_outcomes(tmp_path):
    path = tmp_path / "outcomes.csv"
    path.write_text("item,good,bad\n" + "".join(f"{n},1,0\n" for n in range(180)))
    assert simulations.racing(simulations.sampled_from(path, 3000), seeds=2) == (360 / 200, 1)
