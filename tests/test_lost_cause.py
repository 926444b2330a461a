"""A race that stops once the gate is sure to fail."""

from random import Random

import pytest

import promptab
from benchmarks import lost_cause
from promptab.decision.groups import find_groups, members
from promptab.decision.lost_cause import shown_worse
from tests.support import known

CASES = 200


@pytest.fixture
def raced(project, server):
    known.Known(server)
    known.set_up(project, CASES)

    def run(**prompts):
        server.take()
        done = known.run(project, "--race", **prompts)
        assert done.json["calls"]["sent"] == len(server.take())
        return done

    return run


def test_an_edit_that_loses_15_points_fails_with_an_eighth_of_the_calls():
    (sent,) = lost_cause.calls_sent(broken=300, fixed=0, floor=0.5, seeds=1)
    assert 8 * sent <= lost_cause.CASES


def test_a_stopped_run_has_counts_and_no_rates(project, raced):
    known.crown(project, v1="Good.")
    done = raced(v1="miss=0-100", v2="A good draft excuses nothing.")
    summary = done.json
    assert (done.code, summary["status"], summary["partial"]) == (1, "failed", True)
    assert (summary["winner"], summary["variants"], summary["unanswered"]) == (None, [], 0)
    assert "v1: would be shown worse than the champion" in summary["gate"]["reasons"][0]
    assert summary["calls"]["sent"] < CASES
    answered, _, total, *_ = done.err.splitlines()[-1].split()
    assert answered == total == str(sum(summary["calls"].values()))
    assert {(c["p_value"], c["interval"]) for c in summary["comparisons"]} == {(None, None)}
    for kind in ("text", "markdown", "html", "junit"):
        assert "the race stopped early" in project.cli("report", "--format", kind).out
    assert project.cli("promote", "--force", "--reason", "A hunch").code == 1
    with pytest.raises(promptab.PromptabError) as raised:
        promptab.load_run(project=project.root).raise_for_status()
    assert raised.value.exit_code == 1

    whole = project.run()
    assert (whole.code, whole.json["calls"]["sent"]) == (1, 2 * CASES - summary["calls"]["sent"])
    # Now that the whole run is free, a race gives its figures.
    assert raced().passed == whole.passed


def test_a_bad_draft_beside_the_champion_stops_nothing(project, raced):
    known.crown(project, v1="Good.")
    done = raced(v2="miss=0-150")
    assert (done.code, done.json["partial"], done.json["winner"]) == (0, False, "v1")


def test_every_variant_must_miss_the_floor(project, raced):
    project.configure(Gate={"MinPassRate": 0.8})
    done = raced(v1="miss=0-100", v2="miss=0-180")
    assert (done.code, done.json["partial"]) == (1, True)
    assert done.json["gate"]["reasons"][0].count("would end under the floor of 80.0%") == 2
    assert raced(v3="miss=0-40").code == 0


def test_one_failure_ends_a_run_with_a_floor_of_1(project, raced):
    project.configure(Gate={"MinPassRate": 1})
    assert raced(v1="miss=0-10").json["partial"]
    assert raced(v1="Good.").code == 0


def test_critical_cases_go_first(project, raced):
    project.write("cases.json", known.numbered(range(199)) + known.numbered([199], Critical=True))
    done = raced(v1="miss=199-200", v2="miss=198-200")
    assert "v2: fails 1 critical case (T199)" in done.json["gate"]["reasons"][0]
    assert (done.code, done.json["calls"]["sent"]) == (1, 2 * 21)
    assert raced(v2="Good.").code == 0


@pytest.mark.parametrize(("repeats", "largest"), [(1, 1), (3, 1), (1, 4), (2, 10)])
@pytest.mark.parametrize("gate", [{}, {"margin": 0.3}])
def test_claims_that_are_true_of_the_whole_set_fail_its_gate(repeats, largest, gate):
    sure = 0
    for dice in map(Random, range(25)):
        draw = lost_cause.edit(150, dice.uniform(0.05, 0.8), 0.05, repeats, largest, **gate)
        world = draw(dice)
        pairs = zip(*world.passes.values(), strict=True)
        losses = [(sum(was) - sum(now)) / repeats for was, now in pairs]
        groups = members([case.id for case in world.cases], find_groups(world.cases, []))
        claims = shown_worse([*map(len, groups)], repeats, world.gate.margin) or []
        totals = [sum(c.of_group([losses[int(n)] for n in g]) for g in groups) for c in claims]
        if claims and min(totals) > 0:
            sure += 1
            assert not world.would_pass()
    assert sure


@pytest.mark.parametrize(
    "draw", [lost_cause.rates(100, 0.8), lost_cause.edit(100, 0.2, 0.08)], ids=["floor", "loss"]
)
def test_a_run_that_would_just_pass_is_seldom_stopped(draw):
    stops, runs = lost_cause.false_stops(draw, seeds=200)
    assert runs >= 50
    assert stops / runs <= 0.05
