"""`promptab init --template`."""

import pytest


@pytest.mark.parametrize("name", ["extraction", "Reasoning", "tool-calls", "sources"])
def test_a_template_checks_and_passes_on_the_mock_which_gets_some_wrong(project, name):
    assert project.cli("init", "--template", name).code == 0
    assert "2 prompts: no error" in project.cli("check").out
    done = project.run("--mock")
    assert done.code == 0
    assert max(done.passed.values()) > 0
    assert min(done.passed.values()) < done.json["variants"][0]["cases"]
    assert (project.root / project.read("appsettings.json")["$schema"]).exists()


def test_an_unknown_template_lists_the_known_ones(project):
    done = project.cli("init", "--template", "poetry")
    assert done.code == 2 and not any(project.root.iterdir())
    assert all(name in done.err for name in ["triage", "extraction", "reasoning", "tools"])


def test_a_template_is_not_mixed_into_another_project(project):
    project.cli("init")
    done = project.cli("init", "--template", "tools")
    assert done.code == 2 and "appsettings.json: already there" in done.err
    assert not (project.root / "tools.yaml").exists()


def test_the_mock_finds_named_values_and_takes_one_step_of_arithmetic(project):
    project.write("sums.csv", 'question,answer\n"Of 30 figs 12 go, how many are left?",18\n')
    text = "Item 3 for x@y.example\nCity: Oslo\nWeight 1,200 kg, on 5 May 2027"
    fields = {"city": "Oslo", "weight": 1200, "ship_date": "2027-05-05", "email": "x@y.example"}
    project.write("fields.json", [{"text": text, "expected": fields}])
    for file in ("sums.csv", "fields.json"):
        project.cli("init", file[:3], "--from", file)
        assert set(project.run("--mock", "--config", file[:3]).passed.values()) == {1}
