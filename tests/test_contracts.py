"""Answers of any shape: a JSON Schema, or plain text."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptab
from promptab.inputs.contract.contract import object_of
from promptab.inputs.contract.shapes import canonical_text
from tests.support.cases import (
    ASKED,
    ORDER,
    refusal,
    scored,
    use_cases,
    use_schema,
)
from tests.support.server import completion

TREE = {"type": "array", "items": {"$ref": "#/properties/a"}}


@pytest.mark.parametrize(
    ("column", "cell", "right", "wrong"),
    [
        ("ExpectedIntent", "refund", {"Intent": " REFUND"}, {"intent": "Cancel"}),
        ("ExpectedAmount", "12.50", {"amount": 12.5}, {"amount": 125}),
        ("ExpectedAmount", 100, {"amount": 100.0}, {"amount": 1}),
        ("ExpectedAmount", 0, {"amount": -0.0}, {}),
        ("ExpectedAmount", "null", {"amount": None}, {"amount": 0}),
        ("ExpectedIsUrgent", "No", {"is_urgent": False}, {"is_urgent": True}),
        ("ExpectedTopics", "cancel; Refund", {"topics": ["refund", "Cancel"]}, {"topics": []}),
        ("ExpectedTopics", [], {"topics": []}, {"topics": ["Refund"]}),
        ("ExpectedAddress", '{"Floor": 2}', {"address": {"floor": 2}}, {"address": {"floor": 3}}),
        ("ExpectedCode", "007", {"code": "007"}, {"code": "7"}),
    ],
)
def test_an_expected_value_is_compared_as_its_type(project, server, column, cell, right, wrong):
    use_schema(project, ORDER)
    assert scored(project, server, json.dumps(right), ASKED | {column: cell})["passed"]
    row = scored(project, server, json.dumps(wrong), ASKED | {column: cell})
    assert row["structured"] and not row["passed"]


@pytest.mark.parametrize(
    "answer", [{"intent": "Upgrade"}, {"amount": -1}, {"amount": "1"}, {"is_urgent": 1}, {"x": 1}]
)
def test_an_answer_must_fit_the_schema(project, server, answer):
    use_schema(project, ORDER)
    row = scored(project, server, json.dumps(answer), ASKED | {"ExpectedCode": "7"})
    assert row["reasons"] == ["does not fit the contract"]


def test_results_the_report_and_the_mock_follow_the_fields(project):
    use_schema(project, ORDER)
    use_cases(project, [ASKED | {"ExpectedAmount": 12.5, "ExpectedIntent": "Refund"}])
    (variant,) = project.run("--mock").json["variants"]
    assert list(variant["field_accuracy"].items()) == [("intent", 1), ("amount", 1)]
    assert "Intent accuracy" in project.cli("report").out
    (row,) = promptab.load_run(project=project.root).rows("results")
    assert (row["answer_amount"], row["correct_amount"]) == ("12.5", True)


def test_ranking_breaks_a_tie_by_the_first_field_of_the_schema(project, server):
    use_schema(project, ORDER)
    use_cases(project, [ASKED | {"ExpectedAmount": 1, "ExpectedIntent": "Refund"}])
    project.write("prompts/a.txt", '{"intent": "Cancel", "amount": 1}')
    project.write("prompts/b.txt", '{"intent": "Refund", "amount": 2}')
    server.script = lambda body: body["messages"][0]["content"]
    assert project.run().json["winner"] == "b"


def test_required_keywords_are_sought_in_the_text_field_alone(project, server):
    use_schema(project, ORDER, TextField="Code")
    case = ASKED | {"MustContainKeywords": "x1; refund"}
    row = scored(project, server, '{"intent": "Refund", "code": "X1"}', case)
    assert row["missed_keywords"] == ["refund"]


def test_forbidden_keywords_need_no_text_field(project, server):
    use_schema(project, ORDER)
    case = ASKED | {"ForbiddenKeywords": "x1"}
    assert scored(project, server, '{"code": "X2"}', case)["passed"]
    assert scored(project, server, '{"code": "X1"}', case)["reasons"] == ["forbidden keyword"]


def nested(depth, *items):
    return json.loads("[" * depth + json.dumps(items)[1:-1] + "]" * depth)


@pytest.mark.parametrize("depth", [22, 40])
def test_a_deeply_nested_answer_is_one_wrong_answer(project, server, depth):
    use_schema(project, object_of({"a": {"type": "array"}}))
    answer = json.dumps({"a": nested(depth, "x")})
    row = scored(project, server, answer, ASKED | {"ExpectedA": ["x"]})
    assert row["reasons"] == ["wrong a"] and len(row["answer_a"]) < 100
    assert project.cli("report", "--format", "html").code == 0


def test_a_deep_answer_that_fits_no_alternative_is_one_wrong_answer(project, server):
    use_schema(project, object_of({"a": {"anyOf": [TREE, TREE | {"maxItems": 3}]}}))
    row = scored(project, server, json.dumps({"a": nested(40, 1)}), ASKED | {"ExpectedA": []})
    assert row["reasons"] == ["does not fit the contract"]


@pytest.mark.parametrize("depth", [3, 15, 22, 40])
def test_a_deeply_nested_expected_value_is_compared(project, server, depth):
    use_schema(project, object_of({"a": {"type": "array"}}))
    case = ASKED | {"ExpectedA": nested(depth, "x", {"k": "y"})}
    row = scored(project, server, json.dumps({"a": nested(depth, {"K": "Y"}, "X")}), case)
    assert row["passed"] and len(row["expected_a"]) < 1_000_000
    row = scored(project, server, json.dumps({"a": nested(depth, {"k": "z"}, "x")}), case)
    assert row["reasons"] == ["wrong a"]


def test_nested_expected_values_keep_their_released_hashes(project):
    use_schema(project, object_of({"a": {}}))
    values = [[["b", 'a"'], []], {"B": [1, {"c": None}], "a": "é\\"}, nested(16, "x", "y")]
    use_cases(project, [ASKED | {"Id": n, "ExpectedA": value} for n, value in enumerate(values)])
    project.cli("freeze")
    hashes = project.read("appsettings.lock.json")["cases"]
    assert hashes == {"0": "1c809f76f52e4aec", "1": "eb1eb1a564287409", "2": "a46b2d4896c9d0c3"}


def test_references_may_loop_and_multiply(project, server):
    nodes = {
        f"n{number}": {"properties": {side: {"$ref": f"#/$defs/n{number + 1}"} for side in "ab"}}
        for number in range(40)
    }
    nodes["n40"] = {"$ref": "#"}
    fields = {"kind": {"enum": ["leaf"]}, "parent": {"$ref": "#"}, "a": {"$ref": "#/$defs/n0"}}
    use_schema(project, {"properties": fields, "$defs": nodes})
    answer = {"kind": "leaf", "parent": {"parent": {"parent": {"KIND": "Leaf"}}}}
    assert scored(project, server, json.dumps(answer), ASKED | {"ExpectedKind": "leaf"})["passed"]
    assert project.run("--mock").passed == {"a": 1}


def test_an_older_draft(project, server):
    draft = {"$schema": "http://json-schema.org/draft-07/schema#", "$id": f"{server.url}/mine"}
    parts = {"definitions": {"a": object_of({"n": {"type": "integer"}})}}
    use_schema(project, draft | parts | {"allOf": [{"$ref": "#/definitions/a"}]})
    assert scored(project, server, '{"N": 1}', ASKED | {"ExpectedN": "1.0"})["passed"]
    assert not any("/mine" in head for head in server.heads)


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef", "$schema"])
def test_a_reference_is_never_fetched(project, server, keyword):
    server.pages["/v1/other.json"] = {"type": "object"}
    use_schema(project, {keyword: f"{server.url}/other.json", "properties": {"code": {}}})
    use_cases(project, [ASKED | {"ExpectedCode": "7"}])
    assert "a $ref must point into the same file" in refusal(project)
    assert server.heads == []


def test_a_reference_to_another_file_is_not_read(project):
    other = project.write("other.json", {"type": "string"})
    use_schema(project, object_of({"code": {"$ref": other.as_uri()}}))
    use_cases(project, [ASKED | {"ExpectedCode": "7"}])
    assert "a $ref must point into the same file" in refusal(project)


@pytest.mark.parametrize(
    ("schema", "contract", "case", "said"),
    [
        (object_of({"a": {"type": "text"}}), {}, {}, "schema.json, at properties/a/type: not a"),
        (object_of({"a": {"$ref": "#/gone"}}), {}, {}, "not a usable JSON Schema"),
        ({"type": "array"}, {}, {}, "schema.json: names no field"),
        (True, {}, {}, "schema.json: names no field"),
        ([], {}, {}, "not a usable JSON Schema"),
        (object_of({"a_b": {}, "ab": {}}), {}, {}, "are alike. Rename one"),
        (ORDER, {"TextField": "cod"}, {}, "no field is named cod. Did you mean code?"),
        (ORDER, {"Format": "text"}, {}, 'needs a schema of "type": "string"'),
        (ORDER, {}, {"MustContainKeywords": "x"}, "Set Contract.TextField"),
        (ORDER, {}, {"ExpectedAmount": "1,5"}, 'ExpectedAmount "1,5" should be a number'),
        (ORDER, {}, {"ExpectedIsUrgent": "very"}, "should be true or false"),
        (ORDER, {}, {"ExpectedAddress": "[1]"}, "should be a JSON object"),
        (object_of({"a": TREE}), {}, {"ExpectedA": "x"}, "should be a list of lists"),
        (ORDER, {}, {"ExpectedPriority": "P1"}, 'unknown column "ExpectedPriority"'),
    ],
)
def test_a_bad_contract_is_refused(project, schema, contract, case, said):
    use_schema(project, schema, **contract)
    use_cases(project, [ASKED | case])
    assert said in refusal(project)


@pytest.mark.parametrize(
    ("reply", "reasons"),
    [
        (" refund\n", []),
        ("<think>Cancel?</think>\n```\nRefund\n```", []),
        ("Cancel", ["wrong intent"]),
        ("It is a refund.", ["does not fit the contract"]),
        ("<think>Refund", ["reasoning with no answer"]),
        (completion("Refund", "length"), ["cut off at the token limit"]),
    ],
)
def test_a_bare_label(project, server, reply, reasons):
    schema = {"$ref": "#/$defs/intent", "$defs": ORDER["$defs"]}
    use_schema(project, schema, Format="text", TextField="intent")
    assert (
        scored(project, server, reply, ASKED | {"ExpectedIntent": "Refund"})["reasons"] == reasons
    )


def test_prose_needs_no_schema(project, server):
    project.configure(Contract={"Format": "text"})
    case = ASKED | {"MustContainKeywords": "five days", "ForbiddenKeywords": "guarantee"}
    assert scored(project, server, 'It takes {"about": 5}, five days.', case)["passed"]
    assert not scored(project, server, "I guarantee five days.", case)["safe"]
    project.configure(Llm={"ResponseFormat": "json_object"})
    assert "ResponseFormat asks for JSON" in refusal(project)


@given(st.lists(st.integers(-(10**9), 10**9)), st.randoms())
def test_equal_numbers_and_reordered_lists_have_one_spelling(numbers, random):
    others = [random.choice([float(n), Decimal(f"{n}.00")]) for n in numbers]
    random.shuffle(others)
    assert canonical_text(others) == canonical_text(numbers) != canonical_text([*numbers, 0])
