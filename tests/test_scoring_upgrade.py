"""Nights and promotions that were scored under the rules of version 1."""

import json
import shutil
from types import SimpleNamespace

import pytest

import promptab
from promptab.inputs.contract.contract import Contract, object_of
from promptab.inputs.contract.rubrics import Rubric
from promptab.inputs.files import WorkTree
from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.scoring import keywords
from promptab.scoring.version import Rescorer
from promptab.store.champion import read_champions, write_champions
from tests.test_nights import night

CASES = 60


def as_version_1(document):
    if isinstance(document, dict):
        kept = {k: as_version_1(v) for k, v in document.items() if k != "scoring_version"}
        return kept | ({"version": 1} if "version" in kept else {})
    return document


@pytest.fixture
def upgraded(project, server, monkeypatch):
    """A night and a champion that passed every case, half of them by finding `sue` in `issue`."""
    cases = [
        {"Id": f"T-{n}", "UserMessage": f"Case {n}", "MustContainKeywords": [word]}
        for n, word in enumerate(["sue", "look"] * (CASES // 2))
    ]
    project.write("cases.json", cases)
    project.write("prompts/a.txt", "Reply.")
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract={"Format": "text"},
        Llm={"Provider": "compatible", "BaseUrl": project.url},
        Gate={"MinPassRate": 0},
    )
    server.script = lambda _: "We will look at the issue."
    with monkeypatch.context() as old:
        old.setattr(keywords, "found_in", lambda text, words, _: [w for w in words if w in text])
        assert night(project).variants[0].passed == CASES
        assert project.cli("promote").code == 0

    run, config = promptab.load_run(project=project.root), project.root / "appsettings.json"
    (run.folder / "checksums.sha256").unlink()
    for path in [run.folder / "summary.json", run.folder.with_name("baseline-nights.json")]:
        path.write_text(json.dumps(as_version_1(json.loads(path.read_text()))))
    record = project.read("appsettings.champion.json")
    project.write(
        "appsettings.champion.json", record | {"history": [as_version_1(*record["history"])]}
    )
    record = read_champions(WorkTree(), config)
    resealed = [entry.model_copy(update={"seal": entry.seal_after("")}) for entry in record.history]
    write_champions(record.model_copy(update={"history": resealed}), config)
    return run


def test_new_rules_raise_no_alarm_on_a_night(project, upgraded):
    tonight = night(project)
    (drift,) = tonight.drift
    assert (tonight.status, tonight.variants[0].passed) == ("passed", CASES // 2)
    assert (drift.baseline_run, drift.cases, drift.broken_cases) == (upgraded.id, CASES, [])


def test_a_real_drop_on_the_first_night_is_caught(project, server, upgraded):
    server.script = lambda _: "No."
    (drift,) = night(project).drift
    assert (drift.dropped, len(drift.broken_cases)) == (True, CASES // 2)


def test_without_its_run_a_baseline_night_is_replaced(project, upgraded, caplog):
    shutil.rmtree(upgraded.folder)
    first = night(project)
    assert (first.status, first.drift[0].baseline_run) == ("passed", None)
    assert "scored under other rules" in caplog.text
    assert night(project).drift[0].baseline_run == first.run_id


def test_the_champion_still_verifies_passes_the_gate_and_is_renewed(project, upgraded):
    assert project.cli("verify").code == project.run().code == project.cli("verify").code == 0
    report = project.cli("report").out
    assert "did not run as it was promoted" not in report
    assert project.cli("promote").code == 0
    entry = project.read("appsettings.champion.json")["history"][-1]
    assert (entry["basis"], entry["scoring_version"]) == ("renewed", 2)


def test_new_rules_do_not_excuse_a_model_that_got_worse_unannounced(project, server, upgraded):
    server.script = lambda _: "No."
    done = project.run("--fresh")
    assert done.code == project.cli("promote").code == 1
    assert f"({CASES // 2} broken, 0 fixed)" in done.json["gate"]["reasons"][0]


def test_without_its_run_the_champion_is_held_to_its_record_as_it_stands(project, upgraded):
    shutil.rmtree(upgraded.folder)
    done = project.run()
    assert done.code == 1 and "another release scored" in done.json["gate"]["reasons"][0]
    assert "in the clone that holds its run" in project.cli("report").out
    assert "in the clone that holds its run" in project.cli("promote").err


def test_a_judged_rubric_keeps_its_result_unless_it_needs_a_new_verdict():
    polite = {"name": "polite", "check": "judge", "question": "Is it polite?"}
    rubrics = [Rubric(name="tone", criteria=[polite])]
    scorer = Rescorer(Contract(object_of({"a": {}}), "a", is_plain_text=True, rubrics=rubrics))
    asked = Answer("An issue."), Case(forbidden=("sue",)), SimpleNamespace(tools=(), extract=None)
    assert scorer.reasons(*asked, ["forbidden keyword"], was_read=True) == []
    assert scorer.reasons(*asked, ["tone rubric"], was_read=True) == ["tone rubric"]
    assert scorer.reasons(*asked, ["does not fit the contract"], was_read=False) is None
