"""The text, Markdown and JUnit reports, one case, two runs and the history."""

import io
import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from markdown_it import MarkdownIt

import promptab
from promptab.reports import sections, terminal
from tests.support import known
from tests.support.viewing import Viewing
from tests.test_calibration import judge, judging  # noqa: F401

MANUAL = Path(__file__).parents[1] / "docs/reports.md"
GITHUB_COMMENT_LIMIT = 65_536
HOSTILE = "<script>alert(1)</script> [/bold] a|b @everyone ![x](//x) *y* ]]> \x1b[2J\u202e"
SPELLED = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")


def write_hostile(project, server):
    """A case's id, tag and message, an answer, its notes and a prompt's notes are all hostile."""
    project.workload(2)
    cases = project.read("data/cases.json")
    cases[0] |= {"Id": HOSTILE, "Tags": [HOSTILE], "UserMessage": HOSTILE}
    project.write("data/cases.json", cases)
    project.write("prompts/triage_v1.txt", f"---\nnotes: {json.dumps(HOSTILE)}\n---\n{HOSTILE}")
    reply = f"{HOSTILE} \0 \ud83d"
    answer = json.dumps({"category": HOSTILE, "priority": "P1", "suggestedReply": reply})

    def script(body):
        system, user = (message["content"] for message in body["messages"])
        return None if user != HOSTILE else answer if system == HOSTILE else reply

    server.script = script
    assert project.run().code == 1


def report(project, *arguments):
    done = project.cli("report", *arguments)
    assert done.code == 0, done.err
    return done.out


def junit(project):
    return ElementTree.fromstring(report(project, "--format", "junit").encode())


def counts(element):
    return tuple(int(element.get(name)) for name in ("tests", "failures", "errors"))


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


class Screen(io.StringIO):
    def isatty(self):
        return True


def test_all_formats_agree(project):
    passes = project.workload(40, skills=(0.5, 0.95))
    summary = project.run().json
    assert json.loads(report(project, "--format", "json")) == summary
    (comparison,) = summary["comparisons"]
    for kind in ("text", "markdown", "html"):
        text = report(project, "--format", kind)
        assert f"Gate passed: the winner triage_v2 passes {passes['triage_v2'] / 40:.1%}" in text
        assert f"{comparison['fixed']} fixed, {comparison['broken']} broken" in text
        for variant in summary["variants"]:
            assert f"{passes[variant['id']]} of 40" in text
            assert "{:.1%} to {:.1%}".format(*variant["interval"]) in text
    suites = junit(project)
    assert {suite.get("name"): counts(suite) for suite in suites} == {
        "gate": (1, 0, 0),
        **{v["id"]: (v["cases"], v["cases"] - v["passed"], 0) for v in summary["variants"]},
    }
    assert counts(suites) == (81, 80 - sum(passes.values()), 0)


@pytest.mark.parametrize("kind", ["text", "markdown", "junit", "html"])
def test_a_mock_run_says_so(project, kind):
    project.workload()
    project.run("--mock")
    assert "asked the mock, not a model" in report(project, "--format", kind)


def test_junit_tells_a_failed_gate_from_an_incomplete_run(project):
    project.workload(3, skills=(0,))
    project.run()
    assert [counts(suite) for suite in junit(project)] == [(1, 1, 0), (3, 3, 0)]
    project.workload(5, skills=(0,))
    assert project.run("--offline").code == 3
    assert [counts(suite) for suite in junit(project)] == [(1, 0, 1), (5, 3, 2)]
    assert "triage_v1: no answer" in report(project, "--case", "T-000004")


def test_junit_counts_the_cases_that_a_raced_variant_ran(project):
    project.workload(80, skills=(0.1, 1))
    winner, dropped = project.run("--race").json["variants"]
    assert dropped["cases"] < winner["cases"]
    suite = junit(project).find("testsuite[@name='triage_v1']")
    assert counts(suite) == (dropped["cases"], dropped["cases"] - dropped["passed"], 0)


def test_hostile_text_is_plain_in_the_terminal(project, server):
    write_hostile(project, server)
    for text in (report(project), report(project, "--case", HOSTILE)):
        assert SPELLED in text
        assert all(line.isprintable() for line in text.split("\n"))


def test_hostile_text_is_plain_in_markdown(project, server):
    write_hostile(project, server)
    for view in ([], ["--case", HOSTILE]):
        html = rendered(report(project, "--format", "markdown", *view))
        assert "&lt;script&gt;alert(1)&lt;/script&gt; [/bold] a|b" in html
        assert not re.search("<(script|img|a|em)\\b|@everyone|[\0\x1b\u202e]", html)
    slices = rendered(report(project, "--format", "markdown")).split("by slice")[1]
    assert re.search(r"a\|b[^<]*</td>\n<td[^>]*>1</td>", slices)


def test_hostile_text_is_plain_in_junit(project, server):
    write_hostile(project, server)
    test = junit(project).find("testsuite[@name='triage_v2']/testcase")
    assert test.get("name") == SPELLED
    assert "<script>alert(1)</script>" in test.find("failure").get("message")
    assert test.find("failure").text.startswith(f"{SPELLED} \\x00")


def test_markdown_fits_a_github_comment(project):
    project.workload(1, skills=(1,))
    for number in range(80):
        project.write(f"prompts/v{number}.txt", f"---\nnotes: {'長' * 300}\n---\nskill=1")
    project.configure(Experiment={"PromptFiles": [f"v{number}.txt" for number in range(80)]})
    project.run()
    text = report(project, "--format", "markdown")
    assert len(text.encode()) < GITHUB_COMMENT_LIMIT
    assert "Gate passed" in text
    assert "Cut to fit" in text


@pytest.mark.parametrize("columns", [50, 80, 120])
def test_a_narrow_terminal_loses_no_figure(project, monkeypatch, columns):
    project.cli("init")
    project.run("--mock")
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("TERM", "xterm")
    terminal.show(
        terminal.run_blocks(promptab.load_run(None, project.root).summary), out := Screen()
    )
    text = re.sub(r"\x1b\[[\d;]*m", "", out.getvalue())
    assert max(map(len, text.splitlines())) <= columns
    assert sorted(re.findall(r"[\d.]+%", text)) == sorted(re.findall(r"[\d.]+%", report(project)))


def test_one_case_shows_each_answer_and_why_it_failed(project):
    project.workload(2, skills=(0, 1))
    project.run()
    case = project.read("data/cases.json")[0]
    text = report(project, "--case", case["Id"])
    assert case["UserMessage"] in text
    assert text.index("triage_v2: passed") < text.index("triage_v1: failed")
    assert f"- priority: expected {case['ExpectedPriority']}, got" in text
    missing = project.cli("report", "--case", "t-00001x")
    assert (missing.code, missing.out) == (2, "")
    assert "Did you mean T-000001?" in missing.err


def test_two_runs_are_compared_on_their_unchanged_cases(project):
    project.workload(12, skills=(1,))
    earlier = project.run().json["run_id"]
    project.workload(15, skills=(0,))
    cases = project.read("data/cases.json")
    cases[0]["UserMessage"] += " Edited."
    project.write("data/cases.json", cases)
    project.run()
    for kind in ("text", "markdown"):
        text = report(project, "--against", earlier, "--format", kind)
        assert "On the 11 cases that both runs share" in text
        assert "worse. 0 fixed, 11 broken" in text


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--against", "last"], "Both runs are"),
        (["--against", "nothing"], "fits no stored run"),
        (["--case", "T-000000", "--against", "last"], "not both"),
        (["--case", "T-000000", "--format", "junit"], "text or markdown only"),
        (["--output", "prompts"], "cannot be written"),
    ],
)
def test_a_report_that_cannot_be_made_says_why(project, arguments, complaint):
    project.workload(1)
    project.run()
    done = project.cli("report", *arguments)
    assert (done.code, done.out) == (2, "")
    assert complaint in done.err


def test_history_lists_the_newest_first_and_keeps_the_mock_apart(project):
    project.workload(4, skills=(0,))
    assert "No run is stored yet" in project.cli("history").out
    first = project.run().json["run_id"]
    project.workload(4, skills=(1,))
    second, third = project.run().json["run_id"], project.run("--mock").json["run_id"]
    text = project.cli("history").out
    assert text.index(third) < text.index(second) < text.index(first)
    assert re.search(r"triage_v1 +▁█ +0.0% +100.0%", text)
    assert "triage_v1 (mock)" in text
    assert first not in project.cli("history", "--last", 2).out


def workflow():
    return re.search(r"```yaml\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH.")
def test_the_manuals_workflow_passes_actionlint():
    done = subprocess.run(["actionlint", "-"], input=workflow(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_manuals_workflow_runs_whichever_file_has_changed():
    # A schema, a rubric or a check may be anywhere. YAML reads the key `on` as true.
    assert yaml.safe_load(workflow())[True] == "pull_request"


@pytest.mark.parametrize(("edit", "broken"), [("miss=0-9", 9), ("Triage it.", 0)])
def test_the_manuals_workflow_fails_on_a_harmful_edit_of_the_champion(
    project, server, tmp_path, edit, broken
):
    known.Known(server)
    known.set_up(project)
    known.crown(project, v1="Triage.")
    project.write("prompts/v1.txt", edit)
    job = yaml.safe_load(workflow())["jobs"]["evaluate"]
    steps = {step.get("name"): step for step in job["steps"]}
    workspace = ("${{ github.workspace }}", str(project.root))
    environment = os.environ | {
        **{name: value.replace(*workspace) for name, value in job["env"].items()},
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(project.root / "summary.md"),
    }
    codes = [
        subprocess.call(["bash", "-ec", steps[name]["run"]], cwd=project.root, env=environment)
        for name in ("Evaluate", "Report")
    ]
    code = 1 if broken else 0
    assert codes == [code, 0]
    assert f"Gate {'failed' if broken else 'passed'}" in project.read("summary.md")
    junit = ElementTree.fromstring(project.read("reports/junit.xml"))
    assert counts(junit) == (121, broken + code, 0)


def test_the_judges_cost_and_the_unanswered_cases_show_when_known(project):
    project.workload(2, [1])
    summary = promptab.evaluate(project.root).summary
    assert sections.cost_table(summary).header[-1] == "Tokens out"
    priced = summary.variants[0].model_copy(update={"cost": 0.75, "judge_cost": 0.25})
    summary = summary.model_copy(update={"variants": [priced], "unanswered_cases": ["T-1"]})
    header, (row,), _ = sections.cost_table(summary)
    assert (header[-2:], row[-2:]) == (["Cost", "Of which judge"], ["0.7500", "0.2500"])
    assert ("Unanswered cases", "T-1") in sections.facts(summary).pairs


def test_a_report_has_no_column_or_slice_that_says_nothing(project, server):
    project.workload(12, [1])
    assert all(part in project.cli("run", "--direct").out for part in ("coverage", "Safety"))
    cases = [{"UserMessage": f"{n} + 1", "ExpectedAnswer": n + 1} for n in range(12)]
    project.write("data/cases.json", cases)
    project.configure(Contract={"Format": "text"})
    server.script = lambda body: "3"
    text = project.cli("run", "--direct").out
    assert "1 of 12" in text
    assert not any(part in text for part in ("coverage", "Safety", "by slice"))


def test_a_failed_judge_marks_the_run_and_its_commands_stay_code(project, judge):  # noqa: F811
    judge.script = judging(lambda *_: True)
    first = project.run().json["run_id"]
    project.run()
    assert f"The judge of {first} failed its check" in report(project, "--against", first)
    assert "passed (judge failed)" in project.cli("history").out
    assert "<code>promptab calibrate</code>" in rendered(report(project, "--format", "markdown"))
    header = report(project, "--format", "html").split("</header>")[0]
    assert ">judge failed<" in header and "(<code>promptab calibrate</code>)" in header
    with Viewing(project) as viewing:
        assert ">judge failed<" in viewing.http.get("runs").text
