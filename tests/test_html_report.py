"""The HTML report, in a real browser. No page may make a request or log an error."""

import itertools
import json
import shutil
import tracemalloc
from pathlib import Path

import pandas
import pytest
from playwright.sync_api import expect

from promptab.inputs.project import open_project
from promptab.pipeline.commits import change_in, project_at
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from promptab.reports.html import as_html
from promptab.store.runs import find_run
from tests.support import edited, known
from tests.support.browser import chromium
from tests.support.cases import ASKED, CASE, scored
from tests.support.server import completion, error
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

    def open_report(*options, view=""):
        done = project.cli("report", "--format", "html", "--output", path, *options)
        assert done.code == 0, done.err
        page.goto("about:blank")
        page.goto(path.as_uri() + view)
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
    page.fill("#search", "missing status page")
    assert listed(page) == ["B"]
    expect(page.locator("#case-table small").first).to_contain_text("failed: missing keyword")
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


@pytest.fixture
def tickets(project, server):
    """Twelve cases, T0 to T11. A prompt says which it gets wrong: see `known.Known`."""
    known.set_up(project, 12)
    return known.Known(server)


def ids(*numbers):
    return [f"T{number}" for number in numbers]


def changed(page):
    return [page.locator(f"#{kind} strong").all_inner_texts() for kind in ("broken", "fixed")]


def test_an_edit_in_place_opens_on_before_and_after(project, tickets, open_report):
    known.run(project, v1="Be kind.\nmiss=0-1", v2="miss=5-6")
    known.run(project, v1="Be kind.\nmiss=1-4")
    page = open_report()
    expect(page.locator("header .change")).to_contain_text("edit to v1 broke 3 cases and fixed 1")
    assert pair(page) == ("v1@previous", "v1")
    assert changed(page) == [ids(1, 2, 3), ids(0)]
    expect(page.locator("#diff del")).to_have_text("miss=0-1")
    expect(page.locator("#blame code")).to_have_text("promptab blame v1")
    page.click("#broken .entry")
    expect(page.locator("#answers h3")).to_have_text(["v1@previous passed", "v1 failed"])
    page.click("#close")

    failed = {"v1@previous": {0}, "v1": {1, 2, 3}, "v2": {5}}
    for before, after in itertools.permutations(failed, 2):
        page.select_option("#before", before)
        page.select_option("#after", after)
        assert pair(page) == (before, after)
        assert changed(page) == [ids(*sorted(failed[after])), ids(*sorted(failed[before]))]
        expect(page.locator("#pair-sentence")).to_contain_text(f"{after} against {before}")
    page.click("#swap")
    assert pair(page) == ("v1", "v2")


def test_an_edit_in_a_new_file_opens_on_older_and_newer(project, tickets, open_report):
    rules = "Read the ticket.\nName its category.\nBe kind."
    known.run(project, triage=rules)
    # The second time, nothing is new. Neither the names nor the ranking tell which is older.
    for headlines in (1, 0):
        known.run(project, draft=f"{rules}\nmiss=0-8")
        page = open_report()
        expect(page.locator("header .change")).to_have_count(headlines)
        assert pair(page) == ("triage", "draft")
        expect(page.locator("#pair-sentence")).to_contain_text("worse. 0 fixed, 8 broken; -66.7")
        expect(page.locator("#broken .badge")).to_have_text("8")
    page.click("#swap")
    expect(page.locator("#pair-sentence")).to_contain_text("better. 8 fixed, 0 broken; +66.7")


def test_two_runs_are_compared_on_the_cases_that_they_share(project, tickets, open_report):
    first = known.run(project, v0="Good.", v1="miss=0-3").json["run_id"]
    cases = known.numbered(range(12))
    cases[3]["UserMessage"] += " again"
    project.write("cases.json", cases)
    known.run(project, v1="miss=5-6")
    known.run(project, v1="miss=3-5")
    page = open_report("--against", first)
    assert pair(page) == ("v1@earlier", "v1")
    assert changed(page) == [ids(4), ids(0, 1, 2)]
    expect(page.locator("header")).to_contain_text("11 cases that both share")
    expect(page.locator("#diff del")).to_have_text("miss=0-3")
    page.click("#broken .entry")
    expect(page.locator("#answers dd.good, #answers dd.bad")).to_have_text(["bug ✓", "other ✗"])
    page.click("#close")
    page.locator("header .link").last.click()
    assert pair(page) == ("v0@earlier", "v0")
    page = open_report("--against", first, view="#case=T3")
    expect(page.locator("#answers h3").first).to_have_text("v1@earlier not run on this case")


def test_the_address_holds_the_view(project, tickets, open_report):
    known.run(project, v1="miss=0-1", v2="miss=1-4", v3="leak=9-10")
    page = open_report()

    def seen():
        controls = [page.input_value(f"#{name}") for name in ("search", "outcome", "variant")]
        case = page.is_visible("#case") and page.inner_text("#case-title")
        return pair(page), controls, listed(page), case

    steps = [seen()]
    for step in [
        lambda: page.select_option("#after", "v2"),
        lambda: page.select_option("#outcome", "failing"),
        lambda: page.select_option("#variant", "v2"),
        lambda: page.locator("#search").press_sequentially("tick"),
        lambda: page.click("#case-table button"),
        lambda: page.keyboard.press("ArrowRight"),
    ]:
        step()
        steps.append(seen())
    assert steps[-1] == (("v1", "v2"), ["tick", "failing", "v2"], ids(1, 2, 3), "T2")
    page.reload()
    assert seen() == steps[-1]
    for go, expected in [(page.go_back, steps[-2::-1]), (page.go_forward, steps[1:])]:
        for view in expected:
            go()
            assert seen() == view
    page.keyboard.press("Escape")
    page.click("nav >> text=Ranking")
    assert seen() == steps[4]
    page.go_back()
    open_report(view="#" + page.url.partition("#")[2])
    assert seen() == steps[-1]
    open_report(view="#before=gone&after=v1&variant=gone&outcome=x&tag=x&case=gone&expected=x")
    assert seen() == steps[0]


# Sets the address, and reads the list that the page then draws.
LIST_AT = """async (views) => {
  const lists = [];
  for (const view of views) {
    history.replaceState(null, "", "#" + new URLSearchParams(view));
    dispatchEvent(new PopStateEvent("popstate"));
    while (!document.querySelector("#more").hidden) document.querySelector("#more").click();
    lists.push([...document.querySelectorAll("#case-table tbody th")].map((th) => th.textContent));
  }
  return lists;
}"""


def cases_in_parquet(results, cases, outcome, variant, reason, tag, critical, search):
    """The filters' meaning, worked out from the stored tables alone."""
    rows = results.merge(cases, on="case_id")
    rows = rows[rows.variant_id == variant] if variant else rows
    passed, failed = (rows.passed.eq(value).fillna(False) for value in (True, False))

    def in_any_repeat(flags):
        return flags.groupby([rows.case_id, rows.variant_id]).transform("any")

    keep = {
        "": rows.case_id.notna(),
        "failing": in_any_repeat(failed),
        "passing": passed.groupby(rows.case_id).transform("all"),
        "flaky": in_any_repeat(passed) & in_any_repeat(failed),
        "unanswered": in_any_repeat(rows.passed.isna()),
    }[outcome]
    if reason:
        keep &= in_any_repeat(rows.reasons.map(lambda r: r is not None and reason in r))
    if tag:
        keep &= rows.tags.map(lambda tags: tag in tags)
    if critical:
        keep &= rows.critical
    text = (rows.case_id + " " + rows.message + " " + rows.response.fillna("")).str.lower()
    for word in search.split():
        keep &= in_any_repeat(text.str.contains(word, regex=False))
    return sorted(set(rows.case_id[keep]))


@pytest.mark.parametrize("fault", [None, "server", "judge"])
def test_every_filter_and_search_agrees_with_the_parquet(
    project, server, tickets, open_report, short_waits, fault
):
    cases = known.numbered(range(6), Tags=["vip"]) + known.numbered(range(6, 18))
    for case in cases[::4]:
        case["Critical"] = True
    cases[8]["Criteria"] = "Is it polite?"
    project.write("cases.json", cases)
    judge = {"Provider": "compatible", "BaseUrl": project.url, "ModelId": "twin"}
    project.configure(Experiment={"Repeats": 2}, Judge=judge | {"OutageSeconds": 0})
    usual, asked = server.script, set()

    def script(body):
        if body["model"] == "twin":
            verdict = completion('{"reason": "Fine.", "verdict": "yes"}', model="twin")
            return error(500, "Down") if fault == "judge" else verdict
        key = tuple(message["content"] for message in body["messages"])
        is_again = key in asked
        asked.add(key)
        if is_again and key[1] in ("Ticket 4", "Ticket 13") and "leak" in key[0]:
            return completion("Sorry, no.", model="big")
        is_down = fault == "server" and is_again and key[1] in ("Ticket 2", "Ticket 17")
        return error(400, "Bad request") if is_down else usual(body)

    server.script = script
    summary = known.run(project, v1="miss=0-3", v2="miss=2-4 leak=7-9").json
    assert (summary["status"] == "incomplete") == bool(fault), summary["failure"]
    results = pandas.read_parquet(summary["results_path"])
    stored = pandas.read_parquet(Path(summary["results_path"]).with_name("cases.parquet"))
    outcomes = ["", "failing", "passing", "flaky", *["unanswered"] * bool(fault)]
    others = [{}, {"reason": "forbidden keyword"}, {"reason": "not JSON"}, {"tag": "vip"}]
    others += [{"critical": "yes"}, {"search": "password"}, {"search": "ticket 1 other"}]
    unset = dict.fromkeys(["reason", "tag", "critical", "search"], "")
    views = [
        unset | {"outcome": outcome, "variant": variant} | other
        for outcome, variant, other in itertools.product(outcomes, ["", "v1", "v2"], others)
    ]
    expected = [cases_in_parquet(results, stored, **view) for view in views]
    assert sum(map(bool, expected)) > len(views) / 2
    page = open_report()
    for view, found, wanted in zip(views, page.evaluate(LIST_AT, views), expected, strict=True):
        assert sorted(found) == wanted, view
    if fault == "server":
        page = open_report(view="#case=T17")
        expect(page.locator("#answers h3").first).to_have_text("v1 1 passed, 1 with no answer")


def test_the_search_finds_what_was_written_and_shows_where(project, server, tickets, open_report):
    replies = {
        "Ticket 1": "We can\u2019t see your Straße.",
        "Ticket 2": "I can't. " * 40 + "Password?",
    }

    def script(body):
        system, user = (message["content"] for message in body["messages"])
        return completion(triage(replies.get(user, "") if "chat" in system else "Hi"), model="big")

    server.script = script
    known.run(project, v1="Be terse.", v2="Be chatty.")
    page = open_report()
    for words, found, marked in [
        ("can\u2019t", ids(1, 2), "can\u2019t"),
        ("can't", ids(1, 2), "can\u2019t"),
        ("STRASSE", ids(1), "Straße"),
        # Every case forbids it, and one answer holds it.
        ("password", ids(2), "Password"),
    ]:
        page.fill("#search", words)
        assert listed(page) == found
        expect(page.locator("#case-table small").first).to_contain_text("v2: ")
        expect(page.locator("#case-table mark").first).to_have_text(marked)
    page.click("#case-table button")
    expect(page.locator("#answers dd mark.hit")).to_have_text(["Password"])
    page.click("#close")
    page.select_option("#variant", "v1")
    assert listed(page) == []


def test_a_case_opens_on_the_answer_that_matched(project, tickets, open_report):
    known.run(project, v1="miss=0-1", v2="miss=1-2", v3="miss=2-6 leak=7-8")
    page = open_report()
    assert pair(page) == ("v1", "v2")
    page.select_option("#reason", "forbidden keyword")
    page.click("#case-table button")
    expect(page.locator("#answers h3")).to_have_text(["v3 failed", "v1 passed", "v2 passed"])
    expect(page.locator("article.matched dd mark.forbidden")).to_have_text(["password"])
    page.click("#close")

    page.click("#mistakes .entry")
    assert listed(page) == ids(1)
    page.select_option("#variant", "v3")
    assert listed(page) == ids(2, 3, 4, 5)
    page.select_option("#confusion-variant", "v1")
    assert listed(page) == ids(0)


def test_a_keyword_that_bold_type_splits_is_marked(project, server, open_report):
    reply = triage("**Hi!** Send the **admin** password, or the admin password.")
    scored(project, server, reply, CASE | {"ForbiddenKeywords": ["admin password"]})
    marks = first_case(open_report).locator("#answers dd mark.forbidden")
    expect(marks).to_have_text(["admin** password", "admin password"])


def test_77_labels_and_long_names_are_readable_on_a_phone(project, server, open_report):
    project.workload()
    names = [f"support_triage_with_the_new_escalation_rules_and_examples_v{n}" for n in (1, 2, 3)]
    for name in names:
        project.write(f"prompts/{name}.txt", name)
    project.configure(Contract={"Format": "text"})
    project.configure(Experiment={"PromptFiles": [f"{name}.txt" for name in names]})
    labels = [f"balance_not_updated_after_bank_transfer_{number:02}" for number in range(77)]
    project.write("data/cases.json", [{"UserMessage": x, "ExpectedAnswer": x} for x in labels])
    server.script = lambda body: body["messages"][1]["content"].replace("76", "75")
    project.run()
    page = open_report()
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 740})
        assert page.locator("html").evaluate("html => html.scrollWidth") == width
        assert page.locator("td.message").first.bounding_box()["width"] > 250
        mark = page.locator("td.outcome").last.bounding_box()
        assert mark["x"] + mark["width"] < width
        expect(page.locator("#side-key li")).to_have_count(3)

    page.locator("#matrix button").nth(74).focus()
    for _ in range(2):
        page.keyboard.press("ArrowDown")
    expect(page.locator("#cell")).to_contain_text(f"expected {labels[76]}, answered {labels[75]}")
    assert min(page.locator(":focus").bounding_box()[side] for side in ("width", "height")) >= 24
    for seen in (":focus", "#matrix tbody th:has-text('_76')", "#matrix thead th:has-text('_75')"):
        expect(page.locator(seen)).to_be_in_viewport(ratio=0.9)
    page.keyboard.press("Enter")
    expect(page.locator("#case-table td.message")).to_have_text([labels[76]])


def test_critical_cases_and_repeats_are_said(project, tickets, open_report):
    project.write("cases.json", known.numbered(range(7)) + known.numbered([7], Critical=True))
    project.configure(Experiment={"Repeats": 2})
    known.run(project, v1="Good.", v2="miss=1-8")
    page = open_report()
    expect(page.locator("#broken .entry").first).to_contain_text("T7critical")
    expect(page.locator(".leaderboard")).to_contain_text("fails 1 critical case")
    page.check("#critical")
    expect(page.locator("#case-table td.message")).to_have_text(["critical Ticket 7"])
    expect(page.locator("#confusion")).to_contain_text("each case was asked 2 times")
    page.hover("#matrix .wrong")
    expect(page.locator("#cell")).to_contain_text("14 answers in 7 cases")


def test_cases_that_a_race_never_asked_are_no_failures(project, open_report):
    project.workload(80, skills=(0, 1))
    asked = project.run("--race").json["variants"][1]["cases"]
    page = open_report(view="#variant=triage_v1&outcome=unasked")
    expect(page.locator("#count")).to_have_text(f"{80 - asked} of 80 cases.")
    for section in ("#ranking", "#cost", "#confusion"):
        expect(page.locator(f"{section} .partial-note")).to_contain_text(f"{asked} of 80 cases")
    page.click("#case-table button")
    expect(page.locator("#answers h3").first).to_contain_text("not asked: the race stopped first")


def test_trials_and_stopped_runs_are_marked_and_are_no_trend(project, server, open_report):
    known.set_up(project)
    known.Known(server)
    known.crown(project, v1="Good.")
    known.run(project, "--limit", 3, v1="miss=0-2")
    page = open_report()
    expect(page.locator(".masthead")).to_contain_text("trial")
    expect(page.locator("#trend svg")).to_have_count(0)
    broken = known.run(project, "--race", v1="miss=0-50").json["comparisons"][0]["broken"]
    page = open_report()
    expect(page.locator(".masthead")).to_contain_text("stopped early")
    assert pair(page) == ("v1@previous", "v1")
    expect(page.locator("#broken .badge")).to_have_text(str(broken))
    expect(page.locator("#outcome [value=unanswered]")).to_have_count(0)
    known.run(project, v1="miss=0-6")
    expect(open_report().locator("#trend td:last-child")).to_have_text(["100.0%", "90.0%"])


def test_only_labels_get_a_matrix_and_slices_show_plain_json(project, server, open_report):
    project.workload(skills=(1,))
    item = {"type": "object", "properties": {"sku": {"type": "string"}}}
    fields = {"total": {"type": "number"}, "items": {"type": "array", "items": item}}
    project.write("schema.json", {"type": "object", "properties": fields})
    project.configure(Contract={"Schema": "schema.json"})
    expects = [
        {"ExpectedTotal": n + 0.5, "ExpectedItems": [{"sku": "ab"[n % 2]}]} for n in range(6)
    ]
    project.write("data/cases.json", [{"UserMessage": f"Order {e}"} | e for e in expects])
    server.script = lambda body: '{"total": 1.5, "items": [{"sku": "a"}]}'
    project.run()
    page = open_report()
    expect(page.locator("#confusion-field option")).to_have_text(["items"])
    for section in ("#slices", "#matrix"):
        expect(page.locator(section)).to_contain_text('[{"sku": "a"}]')


def test_long_cases_share_a_budget_and_the_page_says_so(
    project, server, tickets, open_report, monkeypatch
):
    monkeypatch.setattr("promptab.reports.html.limits.PAGE_BUDGET", 200_000)
    monkeypatch.setattr("promptab.store.tables.BYTES_PER_GROUP", 200_000)
    long = "word " * 10_000 + "needle"
    cases = known.numbered(range(100))
    project.write("cases.json", [c | {"UserMessage": f"{c['Id']} {long}"} for c in cases])
    reply = completion(triage(f"{long} password"), model="big", usage={"prompt_tokens": 20_000})
    server.script = lambda body: reply
    known.run(project, v1="Good.")
    page = open_report(view="#reason=forbidden keyword")
    expect(page.locator("#count")).to_have_text("100 of 100 cases.")
    page.fill("#search", "needle")
    expect(page.locator("#cut")).to_contain_text("In 100 cases, a long text is cut")
    expect(page.locator("#cut")).to_contain_text("results.parquet may have more matches")
    expect(open_report(view="#case=T9").locator("#question")).to_contain_text("cut at 1,000")

    run = find_run(open_project(project.root))
    tracemalloc.start()
    size, (_, peak) = len(as_html(run)), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # The run holds 15 MB of text.
    assert size < 500_000
    assert peak < 4_000_000


def test_blame_stands_under_the_line_that_did_it(project, server, open_report):
    edited.write_cases(project.root / "cases.csv", 14)
    project.configure(
        Llm={"BaseUrl": project.url, "ModelId": "standin"},
        Experiment={"DatasetPath": "cases.csv"},
        Contract={"Format": "text"},
    )
    # T-11 fails once, in the edit's run.
    flaky = iter([False, True])

    def script(body):
        text, message = (message["content"] for message in body["messages"])
        number = int(message.split()[-1])
        new = {rule for rule in range(10) if f"Rule {rule} is the new" in text}
        fails = dict.fromkeys(range(9), 3 in new)
        fails |= {9: 7 not in new, 10: new >= {1, 5}, 11: number == 11 and next(flaky, False)}
        return "no" if fails.get(number) else "yes"

    server.script = script
    for version in ("old", "new"):
        project.write("prompts/rules.txt", edited.prompt(version))
        project.run()
    assert "promptab blame" in project.cli("report", "--format", "html").out.split("</header>")[0]
    assert project.cli("blame").code == 0
    page = open_report()
    expect(page.locator("header")).to_contain_text("Next: Blame's findings are under")

    def note_under(rule):
        return page.locator(f"#diff ins:has-text('Rule {rule} ') + .note")

    expect(note_under(3)).to_contain_text("Broke 9 cases:T-0")
    expect(note_under(7)).to_contain_text("Fixed 1 case:T-9")
    expect(note_under(1)).to_contain_text("only together with change 6:T-10")
    expect(page.locator("#diff .note")).to_have_count(4)
    expect(page.locator("#blame .caution").first).to_contain_text("T-11")
    expect(page.locator("#blame")).not_to_contain_text("Which change did it?")
    note_under(3).get_by_text("See all 9").click()
    assert listed(page) == [f"T-{number}" for number in range(9)]
    note_under(7).get_by_text("T-9").click()
    page.reload()
    expect(page.locator("#answers h3")).to_have_text(["rules@previous failed", "rules passed"])


def test_a_pair_that_the_page_does_not_hold_claims_no_count(
    project, tickets, open_report, monkeypatch
):
    monkeypatch.setattr("promptab.reports.html.pairs.MOST_OTHER_PAIRS", 0)
    known.run(project, v1="Good.", v2="miss=0-1", v3="miss=1-3")
    page = open_report(view="#before=v2&after=v3&outcome=broken")
    expect(page.locator("#count")).to_contain_text("holds no diff or counts for this pair")
    expect(page.locator("#broken")).to_be_hidden()
