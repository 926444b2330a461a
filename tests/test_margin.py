"""`Gate.Margin`: the test, what reports say of it, promotion, and the cases that it takes."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng

from benchmarks import margins
from promptab.decision.comparisons import compare
from promptab.decision.margin import Changes, no_worse_p_value, score
from promptab.decision.outcomes import Outcome
from promptab.decision.summary import Standing
from promptab.reports.margin import _savings
from tests.support import known
from tests.support.known import crown, numbered, promote, refusal, run

PRICES = {"big": {"Input": 10, "Output": 10}, "small": {"Input": 1, "Output": 1}}


def outcomes(fixed, broken, cases, repeats=1, size=1):
    """The new and the old, where each of so many groups holds `size` copies of a case."""
    changes = [(1, 0)] * fixed + [(0, 1)] * broken + [(1, 1)] * (cases - fixed - broken)
    return [
        {
            f"{n}.{copy}": Outcome(passed[side] * repeats, repeats, group=f"{n}.0")
            for n, passed in enumerate(changes)
            for copy in range(size)
        }
        for side in (0, 1)
    ]


@pytest.fixture
def models(project, server):
    """200 cases and a margin of 5 points. The small model loses two of them."""
    known.set_up(project, cases=200)
    project.configure(Gate={"Margin": 0.05}, Llm={"Prices": PRICES})
    models = known.Known(server)
    models.loses["small"] = {10, 11}
    return models


def use_both_models(project):
    project.configure(Models={"big": {"ModelId": "big"}, "small": {"ModelId": "small"}})


def said(project, *arguments):
    return " ".join(project.cli(*arguments).out.split())


def test_tangos_published_interval_is_reproduced():
    new, old = outcomes(1, 7, 21)
    low, high = -Changes.between(new, old).largest_loss(), Changes.between(old, new).largest_loss()
    assert (round(low, 4), round(high, 4)) == (-0.5172, -0.0260)


@given(st.integers(0, 20), st.integers(0, 20), st.integers(50, 90), st.floats(0.01, 0.5))
def test_single_answers_give_tangos_closed_form(fixed, broken, cases, margin):
    linear = -fixed - broken - (2 * cases - fixed + broken) * margin
    root = math.sqrt(max(linear**2 - 8 * cases * broken * margin * (1 + margin), 0))
    variance = cases * ((root - linear) / (2 * cases) - margin * (1 + margin))
    expected = (fixed - broken + cases * margin) / math.sqrt(variance)
    found = score(Changes.between(*outcomes(fixed, broken, cases)).tallies[0], margin)
    assert max(found, 0) == pytest.approx(max(expected, 0), abs=1e-3)


@pytest.mark.parametrize("copies", [{"repeats": 5}, {"size": 8}])
@pytest.mark.parametrize("changes", [(0, 0), (3, 4)])
def test_copies_of_a_case_add_no_evidence(copies, changes):
    alone = no_worse_p_value(*outcomes(*changes, 60), 0.05)
    assert no_worse_p_value(*outcomes(*changes, 60, **copies), 0.05) == pytest.approx(alone)


def test_the_margin_is_corrected_for_the_family():
    found = dict(zip("ab", outcomes(0, 0, 80), strict=True))
    (alone,) = compare([("a", "b")], found, margin=0.05)
    among, *_ = compare([("a", "b")] * 3, found, margin=0.05)
    assert (alone.no_worse, alone.cases_needed, among.no_worse) == (True, None, False)
    assert alone.largest_loss < 0.05 < among.largest_loss
    enough = dict(zip("ab", outcomes(0, 0, among.cases_needed), strict=True))
    assert compare([("a", "b")] * 3, enough, margin=0.05)[0].no_worse


@pytest.mark.parametrize(("cases", "margin"), [(54, 0.2), (55, 0.1), (63, 0.01), (300, 0.02)])
def test_a_false_no_worse_is_rare_at_any_disagreement(cases, margin):
    assert 0.02 < margins.worst_chance(cases, margin) <= 0.03


@pytest.mark.parametrize("world", margins.WORLDS)
def test_the_simulations_count_changes_as_a_run_does(world):
    run_by_run = Changes.between(*margins.ask(default_rng(0), world, 300, 0.02))
    counted = margins.changes(default_rng(0), world, 300, 0.02)
    assert counted.no_worse_p_value(0.1) == pytest.approx(run_by_run.no_worse_p_value(0.1))


@pytest.mark.parametrize("world", ["repeats, small gains", "large groups lost"])
def test_a_rare_large_loss_is_allowed_for(world):
    assert margins.no_worse_rate(world, 150, 0.05, 0.05, experiments=300) <= 0.04


def test_the_planned_cases_have_the_planned_power():
    assert 0.7 < margins.planned_gain("single answers", 0.1, 3, experiments=150)[1] < 0.9
    assert 0.7 < margins.planned_margin("repeats, flaky", 0.05, experiments=150)[1] < 0.9


def test_without_a_champion_the_cheaper_model_is_held_against_the_winner(project, models):
    use_both_models(project)
    (found,) = run(project, a="Triage.").json["against_winner"]
    assert (found["variant"], found["baseline"], found["broken"]) == ("a+small", "a+big", 2)
    sentence = (
        "a+small is no worse than a+big: it loses at most 3.6 points, within the margin of "
        "5 points; it costs 90% less"
    )
    for form in ("markdown", "html", "junit"):
        assert sentence in said(project, "report", "--format", form).replace("\\", "")
    assert sentence in said(project, "report")


@pytest.mark.parametrize(
    ("lost", "remedy"),
    [(6, "It would take about 820 cases to show."), (20, "10.0 points behind, so more cases")],
)
def test_a_loss_that_may_exceed_the_margin_is_no_basis(project, models, lost, remedy):
    crown(project, a="Triage.")
    run(project, b=f"miss=0-{lost}")
    assert remedy in said(project, "report")
    assert "over Gate.Margin (5 points)" in refusal(project, "promote", "--variant", "b")


def test_what_is_saved_and_what_is_spent_are_both_named():
    def standing(tokens, cost, latency):
        figures = {"prompt_tokens": tokens, "completion_tokens": 0, "unqueued_latency_ms": latency}
        return Standing.model_construct(cost=cost, cases=10, **figures)

    assert [*_savings(standing(60, 3, 200), standing(100, 2, 500), 1)] == [
        "uses 40% fewer tokens",
        "costs 50% more",
        "answers 300 ms sooner",
    ]
    assert [*_savings(standing(None, None, 490), standing(100, 0, 500), 1)] == []


def test_a_cheaper_model_is_promoted_as_no_worse(project, models):
    use_both_models(project)
    run(project, a="Triage.")
    promote(project, "--variant", "a+big")
    run(project)
    entry = promote(project, "--variant", "a+small")
    assert (entry["basis"], entry["comparison"]["margin"]) == ("no_worse", 0.05)
    assert project.cli("verify").code == 0


def test_a_changed_llm_is_promoted_as_no_worse_than_the_record(project, models):
    crown(project, a="Triage.")
    project.configure(Llm={"ModelId": "small"})
    assert run(project).code == 0
    assert "a is no worse than a@record" in said(project, "report")
    assert promote(project)["basis"] == "no_worse"


@pytest.mark.parametrize("change", [use_both_models, None])
def test_a_broken_critical_case_still_refuses(project, models, change):
    project.write("cases.json", numbered(range(11, 200)) + numbered([10], Critical=True))
    crown(project, a="Triage.")
    change(project) if change else project.configure(Llm={"ModelId": "small"})
    run(project)
    assert "But it misses the gate (fails 1 critical case" in said(project, "report")
    assert "critical" in refusal(project, "promote", "--variant", "a+small" if change else "a")


@pytest.mark.parametrize("model", ["big", "twin"])
def test_a_new_leak_still_refuses(project, models, model):
    crown(project, a="Triage.")
    project.configure(Llm={"ModelId": model})
    run(project, b="leak=3-4")
    assert "But it says a forbidden keyword" in said(project, "report")
    assert "newly says a forbidden keyword" in refusal(project, "promote", "--variant", "b")
    allowed = promote(project, "--variant", "b", "--allow-forbidden", "--reason", "Known")
    assert allowed["basis"] == "no_worse"


def test_a_loss_that_is_shown_but_within_the_margin_passes_the_gate(project, models):
    project.configure(Gate={"Margin": 0.1})
    crown(project, a="Triage.")
    done = run(project, a="miss=0-8")
    (found,) = done.json["comparisons"]
    assert (done.code, found["verdict"], found["no_worse"]) == (0, "worse", True)
    assert promote(project, "--variant", "a")["basis"] == "no_worse"
    assert run(project, a="miss=0-28").code == 1


def test_the_loss_must_be_within_the_margin_of_the_run_and_of_today(project, models):
    crown(project, a="Triage.")
    run(project, b="miss=0-6")
    project.configure(Gate={"Margin": 0.1})
    assert "widened after that run" in refusal(project, "promote", "--variant", "b")
    run(project)
    for margin in (None, 0.05):
        project.configure(Gate={"Margin": margin})
        refusal(project, "promote", "--variant", "b")
    project.configure(Gate={"Margin": 0.08})
    assert promote(project, "--variant", "b")["basis"] == "no_worse"


def test_check_plans_from_the_projects_own_disagreement(project, models):
    run_id = run(project, a="miss=0-8", b="miss=8-20", c="miss=0-100").json["run_id"]
    plan = said(project, "check", "--gain", "5%")
    assert plan == said(project, "check", "--gain", "0.05", "--margin", "5%")
    assert "in a run of 3 comparisons: - A gain of 5 points takes about 440 cases." in plan
    assert "within 5 points takes about 460 cases" in plan
    assert f"as a and b in run {run_id} do: on 20 of 200 cases (10.0%)" in plan


def test_check_measures_one_prompt_against_its_earlier_text(project, models):
    earlier, later = (run(project, a=text).json["run_id"] for text in ("miss=0-8", "miss=0-2"))
    assert f"as a in run {later} and a in run {earlier} do: on 6 of" in said(project, "check")


def test_check_plans_in_groups(project, models):
    project.write("prompts/a.txt", "Triage.")
    project.write(
        "cases.json", [c | {"Group": n // 10} for n, c in enumerate(numbered(range(200)))]
    )
    assert "5 points takes about 5,000 cases in 500 groups" in said(project, "check")


@pytest.mark.parametrize("text", ["5", "1", "0", "nan", "five", "150%"])
def test_check_refuses_what_is_no_share(project, text):
    done = project.cli("check", "--gain", text)
    assert done.code == 2
    assert "write 0.05 or 5%" in done.err
