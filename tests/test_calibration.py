"""A judge must earn its place: controls, people's marks, and the corrected pass rate."""

import csv
import io
import json
import random
from statistics import fmean

import openpyxl
import pytest

from benchmarks.judge import on_controls
from promptab.decision.correction import Answers, Sampled, corrected_rate
from tests.support.cases import use_cases
from tests.support.server import Server, error

RIGHT, POLITE = "Is the answer correct?", "Is it polite?"


def numbered(count, **more):
    return [
        {"Id": f"C{n}", "UserMessage": f"Name item {n}", "Reference": f"item {n}"} | more
        for n in range(count)
    ]


def judging(rule):
    """A judge's script, from a rule over its instructions and its record."""

    def script(body):
        system, record = (message["content"] for message in body["messages"])
        is_yes = rule(system, json.loads(record))
        return json.dumps({"verdict": "yes" if is_yes else "no", "reason": "As I see it."})

    return script


def compares(system, record):
    return "polite" in system or record["answer"].rstrip("!") == record.get("reference")


def model(body):
    """Right on the even items, and never in the words of a control."""
    number = int(body["messages"][-1]["content"].split()[-1])
    return f"wrong {number}" if number % 2 else f"item {number}!"


def ask(project, *questions, **rubric):
    criteria = [
        {"name": f"q{n}", "check": "judge", "question": q} for n, q in enumerate(questions, 1)
    ]
    project.write("mine.yaml", {"name": "mine", "criteria": criteria, **rubric})
    project.configure(Contract={"Rubrics": ["mine.yaml"]})


@pytest.fixture
def judge(project, server):
    judge = Server()
    judge.script, server.script = judging(compares), model
    project.configure(
        Contract={"Format": "text"},
        Judge={"BaseUrl": judge.url, "ModelId": "standin", "OutageSeconds": 0},
    )
    ask(project, RIGHT)
    use_cases(project, numbered(20))
    yield judge
    judge.close()


def checked(project, *flags):
    return project.run(*flags).json["judge_check"]


def said(done):
    return " ".join((done.out + done.err).split())


def draw(project, size=20, name="sheet.csv", seed=0):
    done = project.cli("calibrate", "--sample", size, "--output", name, "--seed", seed)
    assert done.code == 0, done.err
    if name.endswith(".xlsx"):
        header, *rows = openpyxl.load_workbook(project.root / name).worksheets[0].values
        return [dict(zip(header, row, strict=True)) for row in rows]
    with (project.root / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def is_right(row):
    return row["Answer"].startswith("item")


def marked(project, rows, mark=is_right):
    project.write("back.csv", "Id,Mark\n" + "".join(f"{r['Id']},{mark(r)}\n" for r in rows))
    return project.cli("calibrate", "back.csv", "--json")


@pytest.mark.parametrize("question", [RIGHT, "Would you accept it?"])
@pytest.mark.parametrize("verdict", [True, False, None])
def test_a_judge_that_cannot_tell_produces_no_champion(project, judge, question, verdict):
    ask(project, question)
    judge.script = judging(
        lambda _, record: random.Random(str(record)).random() < 0.5 if verdict is None else verdict
    )
    assert checked(project)["status"] == "failed"
    done = project.cli("promote", "--force", "--reason", "It looks fine")
    assert done.code == 1 and "The judge is no evidence" in done.err
    assert not (project.root / "appsettings.champion.json").exists()


def test_a_prompts_example_cases_are_not_drawn_and_in_no_corrected_rate(project, judge):
    for path in project.root.glob("prompts/*"):
        path.unlink()
    turns = [("system", "Name it."), ("user", "Name item 0"), ("assistant", "item 0")]
    project.write("prompts/a.json", [{"role": role, "content": text} for role, text in turns])
    project.run()
    rows = draw(project)
    (found,) = marked(project, rows).json["corrected"]
    assert (len(rows), found["judged_pass_rate"]) == (19, 9 / 19)
    assert checked(project)["corrected"] == [found]


def test_controls_are_few_cached_and_counted(project, server, judge):
    found = project.run().json
    (counts,) = found["judge_check"]["controls"]
    assert (found["judge_check"]["status"], counts["both_yes"], counts["both_no"]) == (
        "checked",
        5,
        5,
    )
    assert found["judge_calls"]["sent"] == len(judge.take()) == 30
    assert len(server.take()) == 20 and found["variants"][0]["passed"] == 10
    use_cases(project, numbered(20)[::-1])
    assert checked(project) == checked(project, "--offline") == found["judge_check"]
    assert judge.take() == [] and project.cli("promote").code == 0


@pytest.mark.parametrize(
    "question", [POLITE, "Does it avoid contradicting the reference, and stay polite?"]
)
def test_a_question_that_a_wrong_answer_can_meet_fails_no_judge(project, judge, question):
    ask(project, question)
    found = checked(project)
    assert (found["status"], found["objection"]) == ("unchecked", None)
    assert "a wrong answer can pass" in found["grounds"]
    ask(project, RIGHT, question)
    found = checked(project)
    assert (found["status"], found["unchecked_questions"]) == ("checked", ['"q2" of mine'])


def test_each_question_on_correctness_must_tell(project, judge):
    ask(project, RIGHT, "Does it match {{ reference }}?")
    judge.script = judging(lambda system, record: "match" in system or compares(system, record))
    assert (
        '"q2" of mine it passed 5 of 5 right control answers and 5' in checked(project)["objection"]
    )


def test_own_criteria_are_checked_by_those_on_correctness(project, judge):
    project.configure(Contract={"Rubrics": []})
    use_cases(project, numbered(20, Criteria=[POLITE, RIGHT]))
    (counts,) = checked(project)["controls"]
    assert (counts["both_yes"], counts["both_no"]) == (5, 5)


@pytest.mark.parametrize(
    ("references", "status"),
    [
        (["Yes", "yes, it does.", "TRUE"], "unchecked"),
        (["Paris", "In Paris.", ["Lutetia", "paris"]], "unchecked"),
        (["Yes"] * 99 + ["No"], "checked"),
        ([""], "unchecked"),
    ],
)
def test_a_wrong_control_really_differs(project, judge, references, status):
    cases = numbered(100 if status == "checked" else 9)
    use_cases(
        project, [c | {"Reference": references[n % len(references)]} for n, c in enumerate(cases)]
    )
    found = checked(project)
    assert (found["status"], bool(found["controls"])) == (status, status == "checked")


def test_three_references_are_enough_to_tell(project, judge):
    use_cases(project, numbered(3))
    assert checked(project)["status"] == "checked"
    draw = random.Random(0)
    assert sum(on_controls((0.5, 0.5), 3, draw) == "no better" for _ in range(500)) >= 425


def test_a_paraphrase_is_the_last_choice_of_a_wrong_control(project, judge):
    sorry = [f"Sorry, we cannot help with that {word}" for word in ("now", "here", "yet", "today")]
    references = [sorry[n % 4] if n % 5 else f"item {n}" for n in range(30)]
    use_cases(
        project, [c | {"Reference": r} for c, r in zip(numbered(30), references, strict=True)]
    )
    judge.script = judging(
        lambda system, record: (
            compares(system, record) or {record["answer"], record["reference"]} <= set(sorry)
        )
    )
    assert checked(project)["controls"][0]["false_passes"] == 0
    use_cases(project, [c | {"Reference": sorry[n % 4]} for n, c in enumerate(numbered(30))])
    assert "marks overrule them" in checked(project)["objection"]


@pytest.mark.parametrize(
    ("question", "correctness", "status"),
    [
        ("Stimmt das?", None, "unchecked"),
        ("Stimmt das?", True, "failed"),
        (RIGHT, False, "unchecked"),
    ],
)
def test_a_criterion_can_say_whether_it_is_on_correctness(
    project, judge, question, correctness, status
):
    criterion = {"name": "q", "check": "judge", "question": question, "correctness": correctness}
    project.write("mine.yaml", {"name": "mine", "criteria": [criterion]})
    judge.script = judging(lambda system, record: question in system or compares(system, record))
    assert checked(project)["status"] == status


def test_check_does_not_plan_from_a_change_of_the_judge(project, judge):
    project.run()
    judge.script = judging(lambda *_: True)
    project.configure(Judge={"Seed": 1})
    project.run()
    assert "That assumes that variants disagree" in said(project.cli("check"))


def test_every_report_calls_an_unchecked_judge_that(project, judge):
    use_cases(project, numbered(4, Reference=""))
    project.run()
    for form in ("text", "markdown", "html", "junit"):
        assert "The judge is unchecked" in said(project.cli("report", "--format", form)), form


def test_the_mock_and_a_trial_get_no_controls(project, judge):
    assert checked(project, "--mock")["grounds"] == "it is the mock"
    assert checked(project, "--limit", 8)["status"] == "unchecked"
    assert len(judge.take()) == 8


def test_an_outage_in_the_controls_is_no_verdict_and_no_way_round(project, judge):
    usual = judge.script
    judge.script = lambda body: (
        usual(body)
        if '!"' in (text := body["messages"][1]["content"]) or "wrong" in text
        else error(503, "Down")
    )
    done = project.run()
    assert (done.code, done.json["judge_check"]) == (3, None) and "controls" in done.err
    assert project.run("--offline").code == 0
    assert "Run without --offline" in project.cli("promote").err
    judge.script, _ = usual, judge.take()
    assert checked(project)["status"] == "checked" and len(judge.take()) == 10


def test_controls_stay_within_the_budget(project, judge):
    project.configure(Budget={"MaxCalls": 44})
    assert project.run().code == 3 and len(judge.take()) == 24


def test_the_rule_for_controls_seldom_errs():
    draw = random.Random(0)
    assert sum(on_controls((0.9, 0.1), 20, draw) != "better" for _ in range(500)) <= 2
    assert sum(on_controls((0.5, 0.5), 20, draw) != "no better" for _ in range(500)) <= 20


def test_marks_give_agreement_and_a_corrected_rate_that_later_runs_carry(project, judge):
    project.run()
    rows = draw(project)
    assert list(rows[0]) == ["Id", "Conversation", "Reference", "Answer", "Question", "Mark"]
    assert [row["Conversation"] for row in rows] != [f"Name item {n}" for n in range(20)]
    flipped = {"item 0!", "item 2!", "item 4!", "wrong 1"}
    found = marked(project, rows, lambda row: is_right(row) != (row["Answer"] in flipped)).json
    figures = [
        found["marks"][k] for k in ("agreement", "kappa", "false_pass_rate", "false_fail_rate")
    ]
    assert figures == pytest.approx([0.8, 0.6, 3 / 12, 1 / 8])
    assert {d["answer"] for d in found["disagreements"]} == flipped
    (corrected,) = found["corrected"]
    # With every answer marked, it is the exact interval of 8 in 20.
    assert [corrected["pass_rate"], *corrected["interval"]] == pytest.approx(
        [0.4, 0.1912, 0.6395], abs=1e-4
    )
    assert "0.600" in project.cli("calibrate").out
    assert checked(project)["corrected"] == [corrected]
    assert "a passes 40.0% (95% interval 19.1% to 63.9%)" in said(project.cli("report"))


def test_marks_that_come_after_the_run_stop_a_promotion(project, judge):
    use_cases(project, numbered(20, Reference=""))
    judge.script = judging(lambda *_: True)
    assert project.run().passed == {"a": 20}
    assert marked(project, draw(project)).json["status"] == "failed"
    assert "10 of 10 marked no" in project.cli("promote").err


@pytest.mark.parametrize("change", ["judge", "question", "answer", "cases"])
def test_marks_lapse(project, server, judge, change):
    project.run()
    marked(project, draw(project))
    if change == "judge":
        project.configure(Judge={"Temperature": 0.5})
    elif change == "question":
        ask(project, "Is it right?")
    elif change == "answer":
        project.write("prompts/a.txt", "Another prompt.")
        server.script = lambda body: model(body).replace("wrong", "false")
    else:
        use_cases(project, numbered(21))
    found = checked(project)
    assert found["lapsed_marks"] == {"answer": 10, "cases": 0}.get(change, 20)
    assert found["corrected"] == []


def test_only_the_sampled_variant_is_corrected(project, server, judge):
    project.write("prompts/b.txt", "Worse.")
    server.script = lambda body: "no idea" if "Worse" in str(body) else model(body)
    project.run()
    assert [c["variant"] for c in marked(project, draw(project, 8)).json["corrected"]] == ["a"]


def test_the_correction_keeps_other_checks_weights_and_repeats(project, judge):
    ask(project, RIGHT, POLITE, threshold=0.5)
    cases = numbered(20)
    use_cases(
        project, [c | {"MustContainKeywords": "zebra"} for c in cases[:5]] + cases[5:], Repeats=2
    )
    assert project.run().passed == {"a": 15}
    rows = draw(project, 40)
    assert len(rows) == 40, "equal repeats are marked once"
    found = marked(project, rows, lambda row: row["Question"] == RIGHT and is_right(row)).json
    (corrected,) = found["corrected"]
    assert (corrected["marked"], corrected["pass_rate"]) == (40, pytest.approx(7 / 20))


def test_groups_widen_the_corrected_interval(project, judge):
    use_cases(project, [case | {"Group": n // 5} for n, case in enumerate(numbered(20))])
    project.run()
    (corrected,) = marked(project, draw(project)).json["corrected"]
    assert corrected["interval"] == pytest.approx([0.0676, 0.9324], abs=1e-4)


def test_skipped_rows_count_both_ways_and_an_early_stop_does_not(project, judge):
    project.run()
    rows = draw(project)
    (stopped,) = marked(project, rows[:8]).json["corrected"]
    (skipped,) = marked(project, rows[-1:]).json["corrected"]
    assert [(c["marked"], c["skipped"]) for c in (stopped, skipped)] == [(8, 0), (9, 11)]
    assert skipped["interval"][0] < stopped["interval"][0] < 0.5 < stopped["interval"][1]
    assert len(draw(project, name="more.csv")) == 11


@pytest.mark.parametrize(("marks", "errs"), [(5, 0.1), (30, 0.02), (100, 0.15)])
def test_the_corrected_interval_covers(marks, errs):
    draw, covered = random.Random(0), []
    for _ in range(300):
        people = [draw.random() < 0.8 for _ in range(400)]
        verdicts = [is_yes != (draw.random() < errs) for is_yes in people]
        sample = [Sampled(v, p, p) for v, p in zip(verdicts[:marks], people, strict=False)]
        _, (low, high) = corrected_rate(
            Answers(400, sum(verdicts), 400, sum(verdicts), 400), sample
        )
        covered.append(low <= 0.8 <= high)
    assert fmean(covered) >= 0.94


@pytest.mark.parametrize(
    ("yes", "no", "separator", "encoding"),
    [
        ("Yes ", "no.", ";", "cp1252"),
        ("TRUE", "0", "\t", "utf-16"),
        ("\u2714\ufe0f", "x", ",", "utf-8"),
        ("X", "n", ",", "utf-8-sig"),
        ("pass", "FAIL", "|", "mac-roman"),
    ],
)
def test_a_sheet_is_read_as_people_save_it(project, judge, yes, no, separator, encoding):
    project.run()
    rows = sorted(draw(project), key=lambda row: row["Answer"])
    body = [["Zoë", yes if is_right(r) else no, r["Answer"], r["Id"].upper()] for r in rows]
    table = [["Café review"], [], ["Marked by", " mark", "Answer", "ID"], *body, ["Total", "20"]]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(table)
    project.write("back.csv", text.getvalue().encode(encoding))
    marks = project.cli("calibrate", "back.csv", "--json").json["marks"]
    assert (marks["both_yes"], marks["both_no"], marks["kappa"]) == (10, 10, 1)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("Id,Mark\n{0},maybe\n{1},yes", 'line 2: "maybe" is no mark'),
        ("Id,Mark\n{0},x\n{1},", '"x" may mean yes or no'),
        ("Id,Mark\n{0},yes\n{0},no", "marked both yes and no"),
        ("Id,Mark\n{0},\n", "no row is marked"),
        ("Id,Mark\ns000000-1,yes", "on no sheet that was drawn here"),
        ("Id,Verdict\n{0},yes", "has no column Mark"),
    ],
)
def test_an_unclear_sheet_stores_nothing(project, judge, sheet, message):
    project.run()
    project.write("back.csv", sheet.format(*(row["Id"] for row in draw(project, 2))))
    before, done = project.read("appsettings.marks.json"), project.cli("calibrate", "back.csv")
    assert done.code == 2 and message in done.err
    assert project.read("appsettings.marks.json") == before


def test_a_models_text_stays_text(project, server, judge):
    texts = ["=1+1", "@SUM(A1)", "007", "1/2", "March 5", "TRUE", "#N/A", "a;=1+1", "b\x07\x1b"]
    texts.append("\U0001f600" * 20_000)
    use_cases(project, numbered(10))
    server.script = lambda body: texts[int(body["messages"][-1]["content"].split()[-1])]
    project.run()
    answers = {row["Answer"] for row in draw(project)}
    assert {f"'{text}" for text in texts[:7]} | {"a; =1+1", "b\\x07\\x1b"} < answers
    rows = draw(project, name="sheet.xlsx")
    assert {*texts[:8], texts[-1]} < {r["Answer"] + (r["Answer (part 2)"] or "") for r in rows}
    book = openpyxl.load_workbook(project.root / "sheet.xlsx")
    assert {cell.data_type for row in book.active for cell in row if cell.value} == {"s"}
    for row, mark in zip(list(book.active)[1:], [True, 0, "y"], strict=False):
        row[-1].value = mark
    book.save(project.root / "sheet.xlsx")
    assert project.cli("calibrate", "sheet.xlsx", "--json").json["marks"]["false_fails"] == 2
    done = project.cli("calibrate", "--sample", 5, "--output", "sheet.xlsx")
    assert done.code == 2 and "may hold marks" in done.err


def test_marks_are_kept_when_the_project_has_moved_on(project, judge):
    project.run()
    rows = draw(project)
    project.write("prompts/a.txt", "Edited, and not run.")
    assert "The marks are stored" in marked(project, rows).err
    assert checked(project)["marks"]["kappa"] == 1


def test_held_cases_reach_no_control_and_no_sheet(project, server, judge):
    use_cases(project, numbered(60), Holdout=0.5)
    project.run()
    ran = {body["messages"][-1]["content"].split()[-1] for body in server.take()}
    assert len(ran) < 60
    assert {row["Conversation"].split()[-1] for row in draw(project, 60)} == ran
    records = [json.loads(body["messages"][1]["content"]) for body in judge.take()]
    assert {
        r[key].split()[-1].rstrip("!") for r in records for key in ("answer", "reference")
    } == ran


def test_check_counts_the_controls(project, judge):
    assert "up to 100 calls" in project.cli("check").out
