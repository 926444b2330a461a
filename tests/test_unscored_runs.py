"""A run in which nothing is expected shows the answers, and has no verdict."""

import pytest

import promptab
from tests.support.cases import refusal, use_cases

CASES = [{"Id": "A", "UserMessage": "Name a fruit."}, {"Id": "B", "UserMessage": "Name a tree."}]


@pytest.fixture
def unscored(project, server):
    project.write("prompts/a.txt", "Briefly")
    project.write("prompts/b.txt", "Kindly")
    use_cases(project, CASES)
    project.configure(Contract={"Format": "text"})
    server.script = lambda body: f"{body['messages'][0]['content']} said"
    return project


def test_the_answers_are_stored_and_shown_side_by_side(unscored):
    done = unscored.cli("run", "--direct")
    assert done.code == 2 and "Experiment.Columns" in done.err
    assert "A Name a fruit. Briefly said Kindly said" in " ".join(done.out.split())
    again = unscored.run().json
    assert (again["status"], again["winner"], again["variants"]) == ("unscored", None, [])
    assert (again["calls"]["sent"], again["calls"]["cached"]) == (0, 4)
    for kind in ("text", "json", "markdown", "html", "junit"):
        report = unscored.cli("report", "--format", kind).out
        assert "Briefly said" in report and "Kindly said" in report
        assert "Pass rate" not in report and "Winner:" not in report


def test_it_is_no_evidence(unscored):
    run = promptab.evaluate(unscored.root)
    assert {row["passed"] for row in run.rows("results")} == {None}
    with pytest.raises(promptab.PromptabError, match="no verdict") as raised:
        run.raise_for_status()
    assert raised.value.exit_code == 2
    promoted = unscored.cli("promote")
    assert promoted.code == 1 and "expected nothing" in promoted.err
    assert "Trend" not in unscored.cli("history").out


def test_check_warns(unscored):
    done = unscored.cli("check")
    assert done.code == 0 and done.out.startswith("Warning: Nothing is expected")


@pytest.mark.parametrize(
    ("first", "said"),
    [
        ({"ExpectedAnswer": "pear"}, "case 2 (B): expects nothing"),
        ({"ground_truth": "pear"}, '{"ExpectedAnswer": "ground_truth"}'),
    ],
)
def test_cases_that_were_meant_to_be_scored_are_refused(unscored, server, first, said):
    use_cases(unscored, [CASES[0] | first, CASES[1]])
    assert said in refusal(unscored)
    assert server.heads == []
