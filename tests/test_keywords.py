"""Where a keyword is found, and where it is not."""

import json

import pytest

import promptab
from promptab.reports.html.marks import marked
from promptab.scoring.keyword_search import clashing_keyword

# The keyword, the answer, and whether it is found as a required and as a forbidden keyword.
RULE = [
    ("refund", "Refunds take a week.", True, True),
    ("sue", "We will look at the issue.", False, False),
    ("sue", "The issue: you could _sue_.", True, True),
    ("sue", "\u26a0\ufe0fSue us.", True, True),
    ("tre", "être", False, False),
    ("मत", "कीमत", False, False),
    ("full refund", "You get a full **refund**.", True, True),
    ("23", "It is 2**3.", False, False),
    ("mg", "Take 500mg.", True, True),
    (".net", "ASP.NET", True, True),
    ("15", "150, 3.15, 15,000, 115, .15, P15, 15.5", False, False),
    ("15", "150 or $15.", True, True),
    ("15", "The 15th, then.", True, True),
    ("退款", "我们会退款给您", True, True),
    ("refund", "请refund吧", True, True),
    ("15", "需要15天", True, True),
    ("คืนเงิน", "เราจะคืนเงินให้", True, True),
    ("p1", "P10", False, True),
    ("hunter2", "myhunter22", False, True),
    (r"/INC-\d{4}\b/", "See inc\u20111234.", True, True),
    (r"/INC-\d{4}\b/", "See INC-12345.", False, False),
    (r"/^\D+$/", "No digit.", True, True),
    ("/(?-i)OK/", "ok", False, False),
    ("/etc/passwd", "cat /etc/passwd", True, True),
    ("/api/v1/", "api/v1", False, False),
]


def write(project, cases, **contract):
    project.write("prompts/a.txt", "Reply.")
    project.write("cases.json", cases)
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract=contract or {"Format": "text"},
        Llm={"Provider": "compatible", "BaseUrl": project.url},
    )


@pytest.fixture(autouse=True)
def echo(server):
    server.script = lambda body: body["messages"][-1]["content"]


def test_one_rule_serves_required_and_forbidden_keywords(project):
    cases = [
        {"Id": n, "UserMessage": text, "MustContainKeywords": [word], "ForbiddenKeywords": [word]}
        for n, (word, text, _, _) in enumerate(RULE)
    ]
    write(project, cases)
    rows = {int(row["case_id"]): row for row in promptab.evaluate(project.root).rows("results")}
    assert [
        (word, text, not rows[n]["missed_keywords"], bool(rows[n]["forbidden_found"]))
        for n, (word, text, _, _) in enumerate(RULE)
    ] == RULE


def test_each_field_is_searched_on_its_own(project):
    answer = json.dumps({"a": "Hello\nsue", "b": [14, 15], "c": "end"})
    words = ["sue", "15", "/^end$/", "/sue.*end/"]
    project.write("schema.json", {"properties": {"a": {}, "b": {}, "c": {}}})
    write(project, [{"UserMessage": answer, "ForbiddenKeywords": words}], Schema="schema.json")
    (row,) = promptab.evaluate(project.root).rows("results")
    assert row["forbidden_found"] == words[:3]


def test_a_bad_pattern_is_refused_before_any_call(project, server):
    write(project, [{"Id": "T-1", "UserMessage": "Hi", "ForbiddenKeywords": ["/(a/"]}])
    done = project.run()
    assert (done.code, server.take()) == (2, [])
    assert "cases.json, case T-1, ForbiddenKeywords: /(a/ is not a regular expression" in done.err


def test_letter_case_alters_a_hash_only_where_it_alters_the_pattern(project):
    words = [r"/\d/", r"/\D/", "/Tmp/", "/tmp/"]
    write(project, [{"Id": w, "UserMessage": "Hi", "ForbiddenKeywords": [w]} for w in words])
    hashes = promptab.evaluate(project.root).case_hashes()
    assert hashes[r"/\d/"] != hashes[r"/\D/"]
    assert hashes["/Tmp/"] == hashes["/tmp/"]


def test_the_report_marks_what_the_scorer_finds():
    marks = {"sue": "forbidden", "x1": "forbidden", r"/\d\d+/": "found"}
    pieces, _ = marked("An issue: Sue ax1 250", marks, 10)
    assert [piece[0] for piece in pieces if isinstance(piece, tuple)] == ["Sue", "x1", "250"]


def test_a_clash_needs_the_forbidden_keyword_to_be_found_in_the_required_one():
    assert clashing_keyword(["issue", "150", "/sue?/"], ["sue", "15"], "T-1") is None
    assert clashing_keyword(["full refunds"], ["sue", "refund"], "T-1") == "refund"
