"""Runs on some of the cases or variants."""

import pytest

import promptab
from tests.support import known


@pytest.fixture(autouse=True)
def tagged(project, server):
    known.Known(server)
    known.set_up(project)
    cases = known.numbered(range(60))
    for case in cases[10:14]:
        case["Tags"] = ["Billing"]
    cases[13]["Tags"] = cases[50]["Tags"] = ["login"]
    cases[50] |= {"ExpectedPriority": "P1", "Critical": True, "Variables": {"plan": "pro"}}
    project.write("cases.json", cases)


def ran(project):
    return list(promptab.load_run(project=project.root).case_hashes())


@pytest.mark.parametrize(
    ("flags", "cases"),
    [
        ("--limit 3", "T0 T1 T2"),
        ("--case T7 --case T2", "T2 T7"),
        ("--tag billing --tag login", "T10 T11 T12 T13 T50"),
        ("--tag billing --limit 2", "T10 T11"),
        ("--tag login --case T13 --case T1", "T13"),
    ],
)
def test_a_trial_sends_only_its_cases(project, server, flags, cases):
    done = known.run(project, *flags.split(), v1="Good.")
    assert (done.code, done.json["trial"], ran(project)) == (0, True, cases.split())
    assert len(server.take()) == done.json["cases"] == len(cases.split())
    assert f"Trial passed on {len(cases.split())} of 60 cases" in project.cli("report").out
    whole = project.run()
    assert (whole.json["trial"], whole.json["calls"]["cached"]) == (False, len(cases.split()))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--case t-7", "no case has the id t-7. Did you mean T7?"),
        ("--tag biling", "no case has the tag biling. Did you mean Billing?"),
        ("--variant firts", "there is no variant firts. Did you mean first?"),
        ("--case T1 --tag login", "No case fits all of --case T1 --tag login"),
        ("--limit 0", "1 case or more"),
        ("--failed", "no scored run on a model is stored"),
    ],
)
def test_a_choice_that_fits_nothing_is_refused(project, server, flags, said):
    done = known.run(project, *flags.split(), first="Good.")
    assert (done.code, server.take()) == (2, [])
    assert said in done.err


def test_failed_takes_each_case_as_it_last_ran(project):
    known.run(project, v1="miss=3-6", v2="miss=8-9")
    project.run("--mock")
    project.run("--case", "T0")
    project.run("--failed")
    assert ran(project) == ["T3", "T4", "T5", "T8"]
    known.run(project, "--failed", "--variant", "v1", v1="miss=5-6")
    assert ran(project) == ["T3", "T4", "T5"]
    assert known.run(project, "--failed", "--variant", "v1", v1="Good.").passed == {"v1": 1}
    done = project.run("--failed", "--variant", "v1")
    assert (done.code, "no case failed" in done.err) == (2, True)


def test_what_a_trial_leaves_out_raises_no_alarm(project):
    known.crown(project, v1="Good.")
    project.configure(Gate={"MinTagPassRate": {"login": 1}, "MinFieldAccuracy": {"priority": 1}})
    assert project.cli("freeze").code == 0
    done = known.run(project, "--limit", "5", v1="Edited.{% if plan %} Paid.{% endif %}")
    assert (done.code, done.json["gate"]["reasons"], done.json["remarks"]) == (0, [], [])


def test_cases_picked_for_failing_show_nothing_worse(project):
    known.crown(project, v1="miss=0-20")
    project.configure(Gate={"MinPassRate": 0})
    assert known.run(project, v1="miss=20-40").code == 0
    done = project.run("--failed")
    (found,) = done.json["comparisons"]
    assert (done.code, found["broken"], found["p_value"]) == (0, 20, None)


def test_an_edit_of_the_champion_keeps_its_comparison(project):
    known.crown(project, v1="Good.")
    done = known.run(project, "--variant", "v1", "--limit", "20", v1="miss=0-10", v2="Other.")
    assert (done.code, done.passed) == (1, {"v1": 10, "v1@champion": 20})
    assert project.run("--variant", "v2").passed == {"v2": 60}


def test_a_trial_is_never_promoted(project):
    whole = known.run(project, v1="Good.")
    trial = project.run("--limit", "60")
    assert "trial" in project.cli("promote", trial.json["run_id"]).err
    assert known.promote(project)["run_id"] == whole.json["run_id"]


def test_a_trial_in_which_nothing_is_expected_exits_0(project):
    project.write("cases.json", [{"UserMessage": f"Ticket {n}"} for n in range(3)])
    done = known.run(project, "--limit", "2", v1="Good.")
    assert (done.code, len(done.json["answers"]), project.run().code) == (0, 2, 2)


def test_a_trial_from_python(project):
    choices = {"prompts": {"a": "miss=10-11", "b": "Good."}, "variant": "a", "tag": ["billing"]}
    run = promptab.evaluate(project.root, **choices, limit=2)
    assert (run.summary.trial, [(s.id, s.passed) for s in run.ranking]) == (True, [("a", 1)])
    with pytest.raises(promptab.PromptabError, match="cannot be empty"):
        promptab.evaluate(project.root, **choices, case=[])


def test_a_trial_through_the_flow(project):
    known.run(project, v1="miss=10-13", v2="Good.")
    flags = ["--failed", "--tag", "billing", "--variant", "v1", "--limit", "2"]
    done = project.shell("run", "--json", *flags)
    assert (done.code, done.json["trial"], ran(project)) == (1, True, ["T10", "T11"])
