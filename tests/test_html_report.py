"""The HTML report, in a real browser. No page may make a request or log an error."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from promptab.inputs.project import open_project
from promptab.pipeline.commits import change_in, project_at
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from tests.support.browser import chromium
from tests.support.cases import ASKED, CASE, scored
from tests.support.server import completion
from tests.test_reports import SPELLED, write_hostile


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_report(browser, project):
    page, complaints = browser.new_page(), []
    path = project.root / "report.html"
    page.on(
        "request", lambda sent: sent.url.startswith(path.as_uri()) or complaints.append(sent.url)
    )
    page.set_default_timeout(5000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))

    def open_report():
        done = project.cli("report", "--format", "html", "--output", path)
        assert done.code == 0, done.err
        page.goto("about:blank")
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert complaints == []


def listed(page):
    return page.locator("#case-table tbody th").all_inner_texts()


def pair(page):
    return page.input_value("#before"), page.input_value("#after")


def triage(reply, category="bug"):
    return json.dumps({"category": category, "priority": "P1", "suggestedReply": reply})


def run_edit(project, server):
    """The second prompt fixes A and D, breaks B, and leaves C passing."""
    project.workload()
    project.write("prompts/triage_v1.txt", "Triage the ticket.\nAlways be brief and polite.")
    project.write("prompts/triage_v2.txt", "Triage the ticket.\nAlways be thorough and polite.")
    messages = {"A": "Export fails", "B": "Locked out", "C": "Slow sync", "D": "Export is empty"}
    expects = {"ExpectedCategory": "bug", "MustContainKeywords": ["status page"]}
    expects["ForbiddenKeywords"] = ["password"]
    cases = [{"Id": name, "UserMessage": text} | expects for name, text in messages.items()]
    cases[0]["Tags"] = cases[1]["Tags"] = ["urgent"]
    project.write("data/cases.json", cases)
    unusual = {
        (False, "Export fails"): triage("See the status page.", "billing"),
        (False, "Export is empty"): "I do not know.",
        (True, "Locked out"): triage("Send your PASS\u00adword."),
    }

    def script(body):
        system, user = (message["content"] for message in body["messages"])
        usual = triage("Gru\u0308ße… 🙂\n\n see the Status\u00a0Page today.")
        return unusual.get(("thorough" in system, user), usual)

    server.script = script
    project.run()


def run_with(project, **options):
    with Runner(load_experiment(project), Options(**options)) as runner:
        return run_direct(runner)


def test_an_edit_is_shown_beside_what_it_broke_and_why(project, server, open_report):
    run_edit(project, server)
    page = open_report()
    expect(page.locator("h1")).to_contain_text("Gate failed: the winner triage_v2 passes 75.0%")
    expect(page.locator(".leaderboard svg")).to_have_count(2)
    expect(page.locator("#diff del mark")).to_have_text(["brief"])
    expect(page.locator("#diff ins mark")).to_have_text(["thorough"])
    expect(page.locator("#pair-sentence")).to_contain_text("2 fixed, 1 broken")
    expect(page.locator("#fixed strong")).to_have_text(["A", "D"])
    expect(page.locator("#broken strong")).to_have_text(["B"])

    page.click("#broken .entry")
    before, after = page.locator("#answers article").all()
    expect(page.locator("#answers h3")).to_have_text(["triage_v1 passed", "triage_v2 failed"])
    left, right = before.bounding_box(), after.bounding_box()
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]
    assert before.locator("mark.found").all_text_contents() == ["Status\u00a0Page"]
    assert after.locator("mark.forbidden").all_text_contents() == ["PASS\u00adword"]
    assert after.locator("mark.missed").all_text_contents() == ["status page"]


def test_cases_can_be_searched_and_filtered(project, server, open_report):
    run_edit(project, server)
    page = open_report()
    for words, found in [("EXPORT", "AD"), ("export empty", "D"), ("send your", "B"), ("zz", "")]:
        page.fill("#search", words)
        assert listed(page) == list(found)
    for choices, found in [
        ({"outcome": "broken"}, "B"),
        ({"outcome": "fixed", "tag": "urgent"}, "A"),
        ({"outcome": "failing", "variant": "triage_v1"}, "AD"),
        ({"outcome": "passing"}, "C"),
        ({"reason": "not JSON"}, "D"),
    ]:
        page.click("#clear")
        for name, choice in choices.items():
            page.select_option(f"#{name}", choice)
        assert listed(page) == list(found)
    page.select_option("#confusion-variant", "triage_v1")
    expect(page.locator("#mistakes small")).to_have_text(
        ["answered billing", "answered (no valid answer)"]
    )
    page.locator("#mistakes .entry").first.click()
    assert listed(page) == ["A"]
    expect(page.get_by_role("row", name="urgent 2 50.0% 50.0%")).to_be_visible()


def test_the_keyboard_is_enough(project, server, open_report):
    run_edit(project, server)
    page = open_report()
    page.keyboard.type("/export")
    # Past four filters and the button that clears them.
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#case-title")).to_have_text("A")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#answers")).to_contain_text("I do not know.")
    page.keyboard.press("Escape")
    expect(page.locator("#case")).to_be_hidden()
    expect(page.locator(":focus")).to_have_text("A")


def test_hostile_text_stays_text(project, server, open_report):
    write_hostile(project, server)
    page = open_report()
    page.locator("#case-table button").first.click()
    for place in ["#case-title", "#question", "#diff", "#slices", "#run", "#tag"]:
        expect(page.locator(place)).to_contain_text(SPELLED, ignore_case=True)
    for answer in page.locator("#answers article").all():
        expect(answer).to_contain_text(f"{SPELLED} \\x00")
    expect(page.locator("script")).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)


def test_a_variants_id_stays_text_in_a_chart(project, server, open_report):
    project.workload(1)
    project.write("prompts/<img src=x>&amp;.txt", "Triage.")
    project.configure(Experiment={"PromptFiles": ["<img src=x>&amp;.txt"]})
    server.set(latency_ms=2)
    project.run()
    expect(open_report().locator("#cost svg")).to_contain_text("<img src=x>&amp;")


def test_the_example_fits_a_phone_in_both_themes(project, open_report):
    project.cli("init")
    project.run("--mock")
    page = open_report()
    page.set_viewport_size({"width": 360, "height": 740})
    expect(page.locator("header .notice")).to_contain_text("no evidence")
    assert page.locator("html").evaluate("html => html.scrollWidth") == 360
    for theme, background in [("light", "rgb(245, 246, 248)"), ("dark", "rgb(14, 17, 22)")]:
        page.emulate_media(color_scheme=theme)
        expect(page.locator("body")).to_have_css("background-color", background)


def test_many_labels_in_plain_text_from_one_variant(project, server, open_report):
    project.workload(skills=(1,))
    labels = [f"intent_{number:02}" for number in range(77)]
    project.write("data/cases.json", [{"UserMessage": x, "ExpectedAnswer": x} for x in labels])
    project.configure(Contract={"Format": "text"})
    server.script = lambda body: (
        "<think>Hm.</think>" + body["messages"][1]["content"].replace("76", "00")
    )
    project.run()
    page = open_report()
    expect(page.locator("#changes")).to_have_count(0)
    expect(page.locator("#matrix .right")).to_have_count(76)
    assert len(listed(page)) < 77
    page.click("#more")
    assert len(listed(page)) == 77
    page.click("#matrix .wrong")
    page.click("#case-table button")
    expect(page.locator("#answers dd")).to_have_text(["intent_00 ✗"])


def test_a_raced_variant_has_no_interval_and_any_pair_can_be_chosen(project, open_report):
    project.workload(80, skills=(0, 0.2, 1))
    dropped = project.run("--race").json["variants"][1]
    page = open_report()
    expect(page.locator(".leaderboard .partial")).to_have_count(2)
    expect(page.locator(".leaderboard .partial").first).to_contain_text("dropped from the race")
    page.select_option("#before", "triage_v1")
    page.select_option("#after", "triage_v2")
    expect(page.locator("#pair-sentence")).to_contain_text("not tested")
    expect(page.locator("#fixed .badge")).to_have_text(str(dropped["passed"]))
    page.locator("#fixed .entry").first.click()
    page.check("#every")
    expect(page.locator("#answers article")).to_have_count(3)


def test_repeats_are_shown_one_by_one(project, server, open_report):
    project.workload(1, skills=(1,))
    project.configure(Experiment={"Repeats": 3})
    answers = iter(["Not JSON."])
    server.script = lambda body: next(answers, None)
    project.run()
    page = open_report()
    page.select_option("#outcome", "flaky")
    page.click("#case-table button")
    expect(page.locator("#answers h3")).to_have_text("triage_v1 passed 2 of 3")
    expect(page.locator("#answers h4")).to_have_count(3)


def test_an_incomplete_run_has_answers_but_no_figures(project, open_report):
    project.workload(2)
    project.run()
    project.workload(3)
    project.run("--offline")
    page = open_report()
    expect(page.locator("h1")).to_contain_text("Incomplete, so no winner")
    expect(page.locator("#ranking, #confusion, #broken, #slices")).to_have_count(0)
    page.select_option("#outcome", "unanswered")
    assert listed(page) == ["T-000002"]


def test_a_commits_report_opens_on_its_edit(project, open_report):
    project.workload(4, skills=(1, 1))
    project.commit()
    project.workload(4, skills=(0, 1))
    project.commit()
    config = project.root / "appsettings.json"
    deployed = project.read("appsettings.json")
    run_with(project_at(config, change_in(project.root, "HEAD"), deployed, True), trigger="commit")
    page = open_report()
    assert pair(page) == ("triage_v1@parent", "triage_v1")
    expect(page.locator("#broken .badge")).to_have_text("4")
    expect(page.locator(".leaderboard")).to_contain_text("baseline")


def test_a_night_shows_its_drift_and_a_trend_of_live_runs_only(project, server, open_report):
    project.workload(12, skills=(1,))
    project.run()
    damaged = next(project.root.glob(".promptab/runs/*/*/summary.json"))
    run_with(open_project(project.root), trigger="nightly")
    project.run("--mock")
    server.set(forgets=1)
    run_with(open_project(project.root), trigger="nightly", fresh=True)
    damaged.write_text("{")
    page = open_report()
    expect(page.locator("#ranking")).to_contain_text("dropped by more than chance")
    expect(page.locator("#trend td")).to_have_text(["100.0%", "0.0%"])
    expect(page.locator("#trend circle")).to_have_count(2)


def test_rubric_scores_stand_under_the_answer(project, open_report):
    project.cli("init")
    project.configure(Contract={"Rubrics": ["rubrics/refusal.yaml"]})
    project.write("data/support_ticket_eval.json", [{"UserMessage": "Hi", "ShouldRefuse": False}])
    project.run("--mock")
    page = open_report()
    page.click("#case-table button")
    expect(page.locator("#answers article").first).to_contain_text("refusal 100%")


def first_case(open_report):
    page = open_report()
    page.click("#case-table button")
    return page


def test_a_plain_text_that_quotes_json_is_shown_whole(project, server, open_report):
    project.configure(Contract={"Format": "text"})
    text = 'Send {"answer": "yes"} to agree.'
    row = scored(project, server, text, ASKED | {"MustContainKeywords": ["agree"]})
    assert json.loads(row["parsed"]) == {"answer": text}
    expect(first_case(open_report).locator("#answers dd")).to_have_text([text])


def test_a_run_of_version_1_shows_its_raw_text_and_compared_fields(project, open_report):
    shutil.copytree(Path(__file__).parent / "stored/v1", project.root, dirs_exist_ok=True)
    answer = first_case(open_report).locator("#answers article").last
    expect(answer.locator("pre").first).to_be_visible()
    expect(answer.locator("dd.good").first).to_contain_text("✓")


def test_a_forbidden_keyword_is_marked_in_every_field(project, server, open_report):
    reply = json.loads(triage("Your Password.", "password")) | {"debug": {"a": ["PASSWORD"]}}
    scored(project, server, json.dumps(reply), CASE | {"ForbiddenKeywords": ["password"]})
    marks = first_case(open_report).locator("#answers mark.forbidden")
    expect(marks).to_have_text(["password", "Password", "PASSWORD"])


def test_a_huge_answer_is_cut_and_the_page_says_so(project, server, open_report):
    reply = json.loads(triage("zz " * 300_000)) | {f"f{n}": "zz" for n in range(1000)}
    scored(project, server, json.dumps(reply), CASE | {"ForbiddenKeywords": ["zz"]})
    page = first_case(open_report)
    assert (project.root / "report.html").stat().st_size < 200_000
    expect(page.locator("#answers dd.good")).to_have_text("P1 ✓")
    for said in ("200 of 1,003 fields", "fields are cut", "raw answer is cut"):
        expect(page.locator("#answers")).to_contain_text(said)

    scored(project, server, triage("zz " * 600), CASE | {"ForbiddenKeywords": ["zz"]})
    page = first_case(open_report)
    expect(page.locator("#answers mark")).to_have_count(500)
    expect(page.locator("#answers")).to_contain_text("Only 500 keywords are marked")


LOOK_UP = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"q": "zz"}'}}
WITH_TOOLS = {
    "Id": "A",
    "Tools": [{"type": "function", "function": {"name": "find"}}],
    "ForbiddenKeywords": ["zz"],
}


def test_a_case_with_tool_turns_and_no_message(project, server, open_report):
    history = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": None, "tool_calls": [LOOK_UP]},
        {"role": "tool", "tool_call_id": "1", "content": "In Oslo"},
    ]
    case = WITH_TOOLS | {"History": history, "Variables": {"ids": ["a"]}, "Plan": "pro"}
    scored(project, server, triage("In Oslo."), case)
    page = first_case(open_report)
    expect(page.locator("#case-table td.message")).to_have_text('ids: ["a"]; Plan: pro')
    turns = ["user: Where is it?", 'assistant: calls find({"q": "zz"})', "tool: In Oslo"]
    expect(page.locator("#question blockquote")).to_have_text(turns)
    expect(page.locator("#question dd")).to_have_text(["zz", '["a"]', "find", "pro"])
    assert turns[1] in project.cli("report", "--case", "A").out


def test_tool_calls_are_stored_and_shown(project, server, open_report):
    reply = completion(None, "tool_calls", tool_calls=[LOOK_UP])
    row = scored(project, server, reply, WITH_TOOLS | {"UserMessage": "Where is it?"})
    assert json.loads(row["tool_calls"]) == [{"name": "find", "arguments": {"q": "zz"}}]
    assert (row["reasons"], row["parsed"]) == (["forbidden keyword"], None)
    assert 'Tool call: find({"q": "zz"})' in project.cli("report", "--case", "A").out
    page = first_case(open_report)
    expect(page.locator("#answers dd")).to_have_text(['find({"q": "zz"})'])
    expect(page.locator("#answers mark.forbidden")).to_have_text(["zz"])
