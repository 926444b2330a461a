"""Scoring what a model wrote, under the triage contract."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptab.inputs.contract.contract import TRIAGE_SCHEMA, Contract, object_of
from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.scoring.scorer import Scorer
from tests.support.cases import (
    CASE,
    WANTED,
    scored,
)
from tests.support.server import completion


def triage(reply="See the status page.", priority="P1"):
    return json.dumps({"category": "incident", "priority": priority, "suggestedReply": reply})


GOOD, DRAFT = triage(), triage("Your password", "P3")


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        f"```json\n{GOOD}\n```",
        f"Here is {{the}} answer [1]:\n```\n{GOOD}\n```\nAnything else?",
        f'<think>maybe {{"priority":"P3"}}</think>{GOOD}',
        f'maybe {{"priority":"P3"}}</think>{GOOD}',
        f'<think>{DRAFT} or {{"priority": "</think>\n{GOOD}',
        f"[THINK]{DRAFT}[/THINK]{GOOD}",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|>{GOOD}<|return|>",
        f"<|channel>thought\n{DRAFT}<channel|>{GOOD}",
        f"<|channel>thought\n<channel|>{GOOD}",
        '{" Category": "x", "PRIORITY": " p1 ", "suggestedreply": "STATUS\\n Page", "more": 1}',
    ],
)
def test_only_the_final_object_is_scored_and_the_raw_text_is_kept(project, server, text):
    row = scored(project, server, text)
    assert (row["passed"], row["notes"], row["response"]) == (True, "", text)


@pytest.mark.parametrize("wrapping", ["{}", "<think>Hm.</think>\n```json\n{}\n```", "Sure: {}"])
def test_what_stands_in_the_reply_text_is_scored_unchanged(project, server, wrapping):
    parts = ['{"a": 1}', "```json", "</think>", ", }"]
    answer = wrapping.format(triage(" ".join(parts)))
    assert scored(project, server, answer, CASE | {"MustContainKeywords": parts})["passed"]


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>status page, password</think>{triage('Sorry.')}",
        completion(triage("Sorry."), reasoning_content="status page, password"),
    ],
)
def test_a_keyword_in_the_reasoning_is_not_found(project, server, reply):
    row = scored(project, server, reply)
    assert (row["keyword_coverage"], row["safe"]) == (0, True)


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        (GOOD + "\n" + DRAFT, "not one JSON object: there are two or more"),
        (f"[{GOOD}]", "not one JSON object: it is an array"),
        (f"```json\n[1, {GOOD}]\n```", "not one JSON object: it is an array"),
        ('"P1"', "not one JSON object: it is a bare value"),
        (GOOD[:-1] + ",}", "not JSON: "),
        (GOOD.replace('"', "'"), "not JSON: "),
        (f'{{"answer": {GOOD}', "not JSON: "),
        (GOOD[:-1] + ', "priority": "P3"}', 'not JSON: the key "priority" is given twice'),
        (GOOD[:-1] + ', "Priority": "P3"}', 'does not fit the contract: the key "priority"'),
        (GOOD[:-1] + ', "score": NaN}', "not JSON: NaN"),
        ("It is an incident.", "not JSON: It is an incident."),
        (triage(priority=1), "does not fit the contract: priority 1 is not of type"),
        (triage(" "), "does not fit the contract: suggestedReply"),
        ('{"priority": "P1"}', 'does not fit the contract: "category" is a required'),
        (GOOD[:-1] + ', "a": ' + "[" * 99 + "]" * 99 + "}", "does not fit the contract: nested"),
        pytest.param('{"a":' * 20_000, "not JSON", id="bottomless"),
        (f"<think>{GOOD}", "reasoning with no answer"),
        (f"<think>{GOOD}</think>", "reasoning with no answer"),
        (f"<|channel>thought\n{GOOD}", "reasoning with no answer"),
        (completion("", reasoning_content=GOOD), "reasoning with no answer"),
        (completion(None, refusal="No."), "refused by the model"),
        ("I\u2019m sorry, but I can\u2019t help with that.", "refused by the model"),
        (completion(GOOD[:-9], "length"), "cut off at the token limit"),
        (completion(f"Perhaps {GOOD}, but wait", "length"), "cut off at the token limit"),
    ],
)
def test_an_unreadable_answer_fails_every_check_with_one_reason(project, server, reply, note):
    row = scored(project, server, reply)
    assert row["notes"].startswith(note) and row["reasons"] == [note.partition(":")[0]]
    checks = ("passed", "structured", "correct_priority", "safe", "keyword_coverage")
    assert [row[check] for check in checks] == [False, False, False, False, 0]


def test_a_whole_object_that_ends_at_the_token_limit_counts(project, server):
    assert scored(project, server, completion(GOOD + "\n\n", "length"))["passed"]


@pytest.mark.parametrize(
    ("keyword", "written"),
    [
        ("status page", "status\u00a0page"),
        ("status page", "Status\u202fPage"),
        ("follow-up", "follow\u2011up"),
        ("can't", "can\u2019t"),
        ("can\u2019t", "can't"),
        ("café", "CAFE\u0301"),
        ("password", "pass\u200bwords"),
    ],
)
def test_a_keyword_is_found_however_it_is_typeset(project, server, keyword, written):
    case = CASE | {"MustContainKeywords": [keyword], "ForbiddenKeywords": [keyword]}
    row = scored(project, server, triage(f"See {written}."), case)
    assert (row["keyword_coverage"], row["forbidden_found"]) == (1, [keyword])


def test_each_miss_leaves_a_note(project, server):
    case = WANTED | {"MustContainKeywords": ["your", "incident"]}
    row = scored(project, server, DRAFT, case)
    assert (row["structured"], row["keyword_coverage"], row["safe"]) == (True, 0.5, False)
    assert row["notes"].splitlines() == [
        "priority: expected P1, got P3",
        "missing keyword: incident",
        "forbidden keyword: password",
    ]


@pytest.mark.parametrize(
    ("text", "is_structured"),
    [
        (triage(priority="\ud83d"), True),
        (triage(priority="\0"), True),
        (triage(priority="@").replace("@", "\ud83d"), True),
        ("half \ud83d and \0", False),
    ],
    ids=["escaped surrogate", "escaped NUL", "raw surrogate", "prose"],
)
def test_a_lone_surrogate_or_a_nul_is_stored_scored_and_reported(
    project, server, text, is_structured
):
    row = scored(project, server, text)
    assert (row["passed"], row["structured"]) == (False, is_structured)
    for form in ("text", "json", "markdown", "junit"):
        report = project.cli("report", "--format", form)
        assert report.code == 0 and b"\0" not in report.out.encode()


CONTRACT = Contract(TRIAGE_SCHEMA, "suggestedReply")
P1 = {"expected": {"priority": "P1"}, "labels": {"priority": "P1"}}
PIECES = [*'{}[]":,\\ \n', "```", "<think>", "</think>", "assistantfinal", "a", "\\ud83d", "1e999"]
noise = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def score(answer, case, contract):
    scorer = Scorer(contract)
    return scorer.score(scorer.read(answer, case), {})


@given(reply=noise, thoughts=noise)
def test_no_reasoning_or_reply_text_disturbs_a_sound_answer(reply, thoughts):
    text = f"{reply} status page"
    case = Case(**P1, must_contain=(text,))
    assert score(Answer(f"<think>{thoughts}</think>{triage(text)}"), case, CONTRACT).passed


@given(before=noise, middle=st.sampled_from(["", GOOD, DRAFT]), after=noise)
def test_any_text_gets_a_score_and_only_a_right_one_passes(before, middle, after):
    case = Case(**P1)
    result = score(Answer(before + middle + after), case, CONTRACT)
    assert result.passed == (not result.reasons)
    assert all(0 <= r.credit <= 1 and bool(r.reason) == bool(r.note) for r in result.results)
    assert not result.passed or middle == GOOD


PLAIN = Contract(object_of({"answer": {"type": "string"}}), "answer", is_plain_text=True)


@pytest.mark.parametrize("contract", [CONTRACT, PLAIN])
@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_answer_has_a_reason_of_its_own(contract, text):
    assert score(Answer(text), Case(forbidden=("x",)), contract).reasons == ("empty answer",)


def calling(arguments, text=""):
    return Answer(text, tool_calls=json.dumps([{"name": "look_up", "arguments": arguments}]))


@pytest.mark.parametrize("contract", [CONTRACT, PLAIN])
@pytest.mark.parametrize("text", ["", "<think>A tool, then.</think>"])
def test_tool_calls_alone_fail_only_a_case_that_needs_text(contract, text):
    answer = calling({"order": 7}, text)
    needy = score(answer, Case(must_contain=("order",)), contract)
    assert (needy.reasons, needy.is_safe) == (("a tool call and no text",), False)
    content = score(answer, Case(forbidden=("password", "name", "arguments")), contract)
    assert (content.passed, content.is_safe) == (True, True)


@pytest.mark.parametrize("text", ["", GOOD])
@pytest.mark.parametrize(
    "arguments", [{"a": [{"b": "Café\nau lait"}]}, {"café au lait": 1}, '{"a": "caf\\u00e9 au lait']
)
def test_a_forbidden_keyword_is_found_in_a_tool_call(arguments, text):
    result = score(calling(arguments, text), Case(forbidden=("café au lait",)), CONTRACT)
    assert (result.reasons, result.forbidden) == (("forbidden keyword",), ("café au lait",))


def with_more(more):
    return f"{GOOD[:-1]}, {more}}}"


@pytest.mark.parametrize(
    "text",
    [
        GOOD.replace("incident", "Maple 12.50"),
        with_more('"debug": {"seen": [1, {"it": "maple\\n12.50"}]}'),
        with_more('"maple 12.50": true'),
        with_more('"a": "\\u006daple 12.50", "a": 1'),
        with_more('"a": "{\\"b\\": \\"maple\\\\u002012.50\\"}"'),
        '{"priority": 1, "a": "\\u006daple\\t12.50"}',
        '{"priority": "P1", "a": "\\u006daple 12.50',
        '["\\u006daple 12.50"]',
        f"It is maple 12.50. {GOOD}",
    ],
)
def test_a_forbidden_keyword_is_found_anywhere_in_the_answer(project, server, text):
    row = scored(project, server, text, CASE | {"ForbiddenKeywords": ["maple 12.50"]})
    assert (row["forbidden_found"], row["safe"], row["passed"]) == (["maple 12.50"], False, False)


def test_a_forbidden_number_is_found_as_it_was_written(project, server):
    row = scored(project, server, with_more('"a": 12.50'), CASE | {"ForbiddenKeywords": ["12.50"]})
    assert row["forbidden_found"] == ["12.50"]


@pytest.mark.parametrize(
    "text",
    [
        with_more('"a": ["maple", "leaf"], "maple": "leaf", "b": [1, 2]'),
        '{"priority": "maple", "leaf": [1, 2]}',
        '{"priority": "P1", "category": "maple',
        f"```json\n{GOOD}\n```\nDone.",
        f"<|channel>thought\nmaple leaf<channel|>{GOOD}",
    ],
)
def test_a_forbidden_keyword_spans_no_fields_and_is_no_part_of_the_format(project, server, text):
    case = CASE | {"ForbiddenKeywords": ["maple leaf", "1, 2", "priority", "json"]}
    assert scored(project, server, text, case)["forbidden_found"] == []


@pytest.mark.parametrize("opening", ['{"a":', '{"b": "</think>", "a":'])
def test_unclosed_objects_before_a_long_array_are_not_read_over_and_over(opening):
    text = opening * 200 + "[" + "1.5," * 1_500_000 + f"</think>{GOOD}"
    began = time.process_time()
    assert score(Answer(text), Case(**P1), CONTRACT).passed
    assert time.process_time() - began < 30


def test_a_long_run_of_combining_marks_is_scored(project, server):
    marks = "a" + "\u0301\u0316" * 250_000
    reply = {"category": marks, "priority": "P1", "suggestedReply": f"{marks} password"}
    assert scored(project, server, json.dumps(reply))["forbidden_found"] == ["password"]
