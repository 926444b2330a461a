"""Night after night. test_serve.py has the schedule."""

from datetime import UTC, datetime, timedelta

from promptab.inputs.project import open_project
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.nights import claim_night
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct


def night(project):
    experiment = load_experiment(open_project(project.root))
    with Runner(experiment, Options(trigger="nightly", fresh=True)) as runner:
        return run_direct(runner).summary


def test_a_real_drop_fails_above_the_floor_until_it_is_accepted(project, server):
    project.workload(200, skills=[0.95])
    project.configure(Gate={"MinPassRate": 0.5})
    assert project.cli("accept").code == 2
    assert night(project).status == "passed"
    assert "no baseline yet" in project.cli("report").out
    server.set(forgets=0.15, size=2)
    assert [night(project).status for _ in range(2)] == ["failed", "failed"]
    report = project.cli("report").out
    assert "The model has changed" in report
    assert "promptab accept" in report
    assert project.cli("accept").code == 0
    assert night(project).status == "passed"


def test_an_edited_prompt_starts_anew_and_edited_cases_are_left_out(project):
    project.workload(20, skills=[0.9, 1])
    first = night(project)
    cases = project.read("data/cases.json")
    for case in cases[:15]:
        case["MustContainKeywords"] = ["never said"]
    project.write("data/cases.json", cases)
    project.write("prompts/triage_v1.txt", "Another text.")
    drift = {found.variant: found for found in night(project).drift}
    assert drift["triage_v1"].baseline_run is None
    kept = drift["triage_v2"]
    assert (kept.baseline_run, kept.cases, kept.dropped) == (first.run_id, 5, False)


def test_a_champion_under_the_floor_fails_the_night_though_another_wins(project):
    project.workload(50, skills=[0.7, 1])
    project.configure(Gate={"MinPassRate": 0.3})
    project.run()
    assert project.cli("promote", "--variant", "triage_v1").code == 0
    project.configure(Gate={"MinPassRate": 0.95})
    summary = night(project)
    assert (summary.winner, summary.status) == ("triage_v2", "failed")
    assert "triage_v1" in summary.gate.reasons[0]


def test_of_the_nights_that_a_sleeping_machine_missed_one_is_due(project):
    project.workload()
    opened, now = open_project(project.root), datetime.now(UTC)
    assert [claim_night(opened, now - timedelta(days)) for days in (3, 2, 1)] == [
        True,
        False,
        False,
    ]
    assert claim_night(opened, now + timedelta(1))
