"""Expected tool calls: the right tools with the right arguments, in any order."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptab
from promptab.inputs.cases.expected_calls import read_expected_calls
from promptab.scoring.tool_calls import match_calls
from tests.support.server import completion

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
GUEST = {"type": "object", "properties": {"name": TEXT, "age": COUNT, "vip": {"default": False}}}
BOOK = {
    "seats": COUNT,
    "unit": {"enum": ["km", "mi"], "default": "km"},
    "city": TEXT,
    "at": {"type": "array", "items": COUNT},
    "guests": {"type": "array", "items": GUEST},
}
TOOLS = [
    {"name": "book", "parameters": {"type": "object", "properties": BOOK}},
    {"name": "cancel", "parameters": {"properties": {"id": COUNT}, "required": ["id"]}},
    {"name": "odd", "parameters": {"type": "dict"}},
]


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def book(**arguments):
    return call("book", **arguments)


def any_of(*values, optional=False):
    return {"AnyOf": list(values), "Optional": optional}


def write(project, server, examples, **contract):
    """Each example is the expected calls, and the calls or the text or the reply that is given."""

    def script(body):
        answer = examples[int(body["messages"][-1]["content"])][1]
        if not isinstance(answer, list):
            return answer
        return completion(None, "tool_calls", tool_calls=[{"function": c} for c in answer])

    server.script = script
    cases = [
        {"Id": f"T-{n}", "UserMessage": str(n), "ExpectedToolCalls": example[0]}
        for n, example in enumerate(examples)
    ]
    project.write("cases.json", cases)
    project.write("tools.json", TOOLS)
    project.write("prompts/a.txt", "Help.")
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract={"Tools": "tools.json"} | contract,
        Llm={"Provider": "compatible", "BaseUrl": project.url},
    )


def results(project):
    rows = {row["case_id"]: row for row in promptab.evaluate(project.root).rows("results")}
    return [rows[f"T-{n}"] for n in range(len(rows))]


ONE, TWO = book(seats=1), book(seats=2)
RIGHT = [
    ([ONE, TWO], [TWO, ONE]),
    ([book(seats=any_of(1, 2)), ONE], [ONE, TWO]),
    ([book(seats=[1, 2])], [TWO]),
    ([book(city="Paris")], [book(city="paris")]),
    ([book(seats=1, unit=any_of("mi", optional=True))], [ONE]),
    ([book(at=[1, any_of(2, optional=True), 3])], [book(at=[1, 3])]),
    ([ONE], [book(seats=1, unit="km")]),
    (
        [book(guests=[{"name": any_of("Al", "Bo"), "age": any_of(7, optional=True)}])],
        [book(guests=[{"name": "Bo", "vip": False}])],
    ),
    ([ONE | {"Optional": True}, ONE], [ONE]),
    ([any_of(ONE, call("cancel", id=1))], [call("cancel", id=1)]),
    ([{"id": "c", "type": "function", "function": ONE | {"arguments": '{"seats": 1}'}}], [ONE]),
    (json.dumps(ONE), [ONE]),
    ([ONE], completion("Let me see.", "tool_calls", tool_calls=[{"function": ONE}])),
    ([], "Hello!"),
    ([], "I'm sorry, I can't do that."),
    # The label wins over the schema.
    ([book(unit="yards")], [book(unit="yards")]),
    ([book(city=any_of(["a", "b"]))], [book(city=["a", "b"])]),
    ([call("cancel", id=any_of(1, optional=True))], [call("cancel")]),
    ([call("odd", a=1)], [call("odd", a=1)]),
    ([book(at=[[1, 2], [3]])], [book(at=[[1, 2], [3]])]),
]
WRONG = [
    ([ONE], [call("cancel", id=1)], 0, 'wrong tool: expected book, got cancel({"id":1})'),
    ([ONE, TWO], [TWO], 1 / 2, 'missing call: book({"seats":1})'),
    ([ONE], "Booked!", 0, "missing call"),
    ([ONE], [ONE, ONE], 1 / 2, 'extra call: book({"seats":1})'),
    ([], [ONE], 0, "extra call"),
    ([ONE], [TWO], 1 / 2, "wrong argument: book.seats: expected 1, got 2"),
    ([ONE], [book()], 1 / 2, "wrong argument: book.seats: left out, expected 1"),
    ([ONE], [book(seats=1, unit="mi")], 2 / 3, "wrong argument: book.unit: not expected"),
    ([ONE], [book(seats="1")], 1 / 2, "wrong argument: book.seats: does not fit the schema"),
    ([book(unit="mi")], [book(unit="MI")], 1 / 2, "wrong argument: book.unit: does not fit"),
    ([book(at=[1.5, 2])], [book(at=[2, 1.5])], 1 / 2, "wrong argument: book.at[0]: expected 1.5"),
    ([book(city="a")], [book(city="\ud800")], 1 / 2, "wrong argument: book.city"),
    ([ONE], [ONE | {"arguments": "{seats"}], 1 / 2, "wrong argument: book: the arguments are not"),
    ([call("odd", a=1)], [call("odd", a=2)], 1 / 2, "wrong argument: odd.a"),
    ([], "", 0, "empty answer"),
    ([], completion("Let me", "length"), 0, "cut off at the token limit"),
]


def test_right_calls_pass_and_flawed_labels_are_named(project, server):
    write(project, server, RIGHT)
    rows = results(project)
    assert [(r["passed"], r["notes"], r["score_tool_calls"]) for r in rows] == [
        (True, "", 1)
    ] * len(RIGHT)
    broken, misfits = promptab.load_run(project=project.root).summary.remarks
    assert broken.endswith("labels alone: odd.")
    assert "T-15 (unit), T-16 (city), T-17" in misfits


def test_each_fault_has_its_reason_its_note_and_its_credit(project, server):
    write(project, server, WRONG)
    for row, (_, _, credit, note) in zip(results(project), WRONG, strict=True):
        assert row["notes"].startswith(note)
        assert row["reasons"] == [note.partition(":")[0]]
        assert row["score_tool_calls"] == pytest.approx(credit)


def test_a_schema_of_ones_own_holds_for_text_but_not_for_calls(project, server):
    project.write("schema.json", {"properties": {"reply": TEXT}})
    write(project, server, [([ONE], [ONE]), ([], "Hello!")], Schema="schema.json")
    assert [row["reasons"] for row in results(project)] == [[], ["not JSON"]]


def test_the_report_shows_the_expected_calls(project, server):
    write(project, server, [([ONE], [TWO]), ([], "Hello!")])
    project.run()
    assert 'book({"seats": 1})' in project.cli("report", "--case", "T-0").out
    assert "Expected tool calls  none" in project.cli("report", "--case", "T-1").out


@pytest.mark.parametrize(
    ("expected", "contract", "error"),
    [
        ([call("bok")], {}, "names bok, which is not offered by a.txt. Did you mean book?"),
        ([], {"Tools": None}, "a.txt offers no tool"),
        ([{"name": "book", "args": {}}], {}, 'call 1 has the key "args"'),
        ([{"arguments": {}}], {}, "call 1 has no name"),
        ([book(seats={"AnyOf": 1})], {}, "call 1 should list its right values"),
    ],
)
def test_a_bad_label_is_refused_before_any_call(project, server, expected, contract, error):
    write(project, server, [(expected, "")], **contract)
    done = project.run()
    assert (done.code, server.take()) == (2, [])
    assert "cases.json" in done.err
    assert error in done.err


KEYS = st.sampled_from([*BOOK, "id", "other"])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 3)
    | st.floats(-2, 2)
    | st.text("aA 1.", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)
NAMES = st.sampled_from([tool["name"] for tool in TOOLS])
CALLS = st.lists(
    st.fixed_dictionaries({"name": NAMES, "arguments": st.dictionaries(KEYS, VALUES, max_size=3)}),
    max_size=4,
)
OFFERED = [{"function": tool} for tool in TOOLS]


@given(CALLS, st.randoms())
def test_calls_match_themselves_in_any_order(calls, dice):
    labels = [c | {"arguments": {k: any_of(v) for k, v in c["arguments"].items()}} for c in calls]
    result = match_calls(dice.sample(calls, len(calls)), read_expected_calls(labels), OFFERED)
    assert (result.passed, result.credit, result.note) == (True, 1, "")


@given(CALLS, CALLS)
def test_credit_is_from_0_to_1_whatever_the_order(calls, labels):
    result = match_calls(calls, read_expected_calls(labels), OFFERED)
    assert 0 <= result.credit <= 1
    assert result.passed == (result.credit == 1)
    backwards = match_calls(calls[::-1], read_expected_calls(labels), OFFERED)
    assert backwards.credit == pytest.approx(result.credit)
