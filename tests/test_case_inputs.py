"""What cases give a prompt: values, files, conversations and tools."""

import json

import pytest

from promptab.errors import InputError
from promptab.inputs.documents import typed
from promptab.inputs.project import open_project
from promptab.pipeline.loading import load_cases
from tests.support.cases import CASE, refusal, use_cases
from tests.test_datasets import FORMATS, encode, workbook

LABEL = {"ExpectedPriority": "P1"}
HELLO = {"role": "user", "content": "Hello"}
REPLY = {"role": "assistant", "content": "Yes?"}
CALL = {"role": "Assistant", "tool_calls": [{"name": "book", "arguments": {"seats": 2}}]}
RESULT = {"role": "tool", "content": "Booked"}
BOOK = {"name": "book", "parameters": {"properties": {"seats": {"minimum": 1}}}, "strict": True}
FIND = {"name": "find", "parameters": {"properties": {"city": {"enum": ["7"]}}}}
FILE = {"File": "docs/a.txt"}


def load(project, content, kind="json", **experiment):
    use_cases(project, content, kind, **experiment)
    return load_cases(open_project(project.root))[1]


def test_values_tools_and_turns_are_the_same_in_every_format(project):
    order = {"total": 5, "paid": False, "items": ["a", "7"]}
    rows = [
        LABEL | {"Formal": False, "Variables": {"order": order}, "Tools": [BOOK, FIND]},
        LABEL | {"Formal": True, "Variables": {"order": {"total": 0.5}}},
        LABEL | {"Formal": True, "History": [HELLO, CALL, RESULT]},
    ]
    saved = {kind: encode(rows, kind) for kind in FORMATS}
    for kind in ("csv", "tsv"):
        saved[kind] = saved[kind].replace(b"True", b"true").replace(b"False", b"false")
    loaded = [load(project, content, kind) for kind, content in saved.items()]
    assert len({dataset.hash for dataset in loaded}) == 1
    function = {"name": "book", "arguments": '{"seats": 2}'}
    calls = [{"id": "call_2_1", "type": "function", "function": function}]
    for first, _, third in (dataset.cases for dataset in loaded):
        assert typed(first.values) == {"formal": False, "order": order}
        assert first.other == {"Formal": "false"}
        assert first.tools == tuple({"type": "function", "function": f} for f in (BOOK, FIND))
        assert third.turns == (
            HELLO,
            {"role": "assistant", "content": None, "tool_calls": calls},
            {"role": "tool", "content": "Booked", "tool_call_id": "call_2_1"},
        )


def test_text_parts_are_joined(project):
    parts = [{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]
    (case,) = load(project, [LABEL | {"UserMessage": [{"content": parts, "Role": "USER"}]}]).cases
    assert case.turns == (HELLO,)


def test_each_input_changes_the_hash_and_the_made_id(project):
    changes = [{}, {"Tools": [BOOK]}, {"Tools": [FIND]}, {"Text": "a"}, {"Text": "b"}]
    changes += [{"Variables": {"a": value}} for value in ([], {}, [5], ["5"], [50], "[5]")]
    dataset = load(project, [LABEL | change for change in changes])
    assert len(set(dataset.hashes.values())) == len(changes)
    assert [name for name in dataset.hashes if name.count("-") > 1] == []


def test_a_made_id_without_a_message_survives_new_expectations(project):
    before = load(project, [LABEL | {"Text": "a", "Reference": "x"}])
    after = load(project, [{"ExpectedPriority": "P2", "Text": "a", "Reference": "y"}])
    assert list(before.hashes) == list(after.hashes) and before.hash != after.hash


def test_no_expectation_is_a_value(project):
    variables = {"expected_tone": "x", "reference": "x", "Forbidden Keywords": "x", "plan": None}
    row = {"text": "Down", "priority": "P1", "gold": "x", "Criteria": ["x"], "Expected result": "x"}
    row |= {"Reference": "x", "Variables": variables, "Seen": [{"on": "web"}]}
    columns = {"UserMessage": "text", "ExpectedPriority": "priority", "Reference": "gold"}
    dataset = load(project, [row], Columns=columns | {"Remark": "Expected result"})
    assert dataset.cases[0].values == {"usermessage": "Down", "plan": "", "seen": [{"on": "web"}]}
    assert dataset.cases[0].other["Reference"] == "x"
    assert dataset.columns == ("Seen",)
    assert dataset.expectations == ("priority", "gold", "Criteria", "Expected result", "Reference")


@pytest.mark.parametrize("kind", ["json", "yaml", "csv", "xlsx", "parquet"])
def test_a_file_stands_for_its_text(project, kind):
    def row(text):
        inputs = {"Variables": {"a": [{"b": text}]}, "Sources": {"s": text}, "Docs": [text]}
        return LABEL | inputs | {"UserMessage": text, "Doc": text}

    pasted = load(project, [row("one\ntwo")])
    project.write("docs/a.txt", b"\xef\xbb\xbfone\r\ntwo")
    dataset = load(project, encode([row(FILE)], kind), kind)
    assert (dataset.hash, dataset.cases[0].values) == (pasted.hash, pasted.cases[0].values)
    assert dataset.files == (project.root / "docs/a.txt",)


def test_a_variable_or_a_source_may_be_named_file(project):
    (case,) = load(project, [CASE | {"Variables": FILE, "Sources": FILE}]).cases
    assert (case.values["file"], case.sources) == ("docs/a.txt", FILE)


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("gone.txt", "gone.txt: no such file"),
        ("../outside.txt", "not a path within the project"),
        ("@/big.txt", "not a path within the project"),
        ("out.txt", "not a path within the project"),
        ("cases.json", "may hold keys or expected answers"),
        ("appsettings.json", "may hold keys or expected answers"),
        ("settings.txt", "may hold keys or expected answers"),
        (".env", "may hold keys or expected answers"),
        ("big.txt", "over the limit of 4 MB"),
        ("a\0b", "not a path"),
        (["a"], "not a path"),
    ],
)
def test_a_file_that_may_not_be_sent(project, path, said):
    (project.root.parent / "outside.txt").write_text("Outside")
    project.write("big.txt", "x" * (4 * 2**20 + 1))
    project.write(".env", "KEY=1")
    (project.root / "out.txt").symlink_to("../outside.txt")
    (project.root / "settings.txt").symlink_to("appsettings.json")
    path = path.replace("@", str(project.root)) if isinstance(path, str) else path
    use_cases(project, [CASE | {"UserMessage": {"File": path}}], SkipEmptyMessages=True)
    message = refusal(project)
    assert "cases.json, case 1 (A): UserMessage" in message and said in message


def test_files_are_limited_in_all(project):
    project.write("docs/a.txt", "x" * 4 * 2**20)
    use_cases(project, [CASE | {"Docs": [FILE] * 65}])
    assert "over the limit of 256 MB" in refusal(project)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("label", ["ExpectedPriority", "sev"])
def test_a_header_without_a_message_is_found_under_titles(project, kind, label):
    grid = [["Reference"], ["Exported", "March"], ["Text", label], ["critical", "P1"]]
    text = "".join(";".join(row) + "\n" for row in grid)
    content = workbook([["Notes", "Id"]], grid) if kind == "xlsx" else text
    (case,) = load(project, content, kind, Columns={"ExpectedPriority": label}).cases
    assert (case.values, case.labels) == ({"text": "critical"}, {"priority": "P1"})


def test_a_header_with_no_name_that_we_know(project):
    project.write("checks.py", "def fine(answer, case):\n    return True\n")
    project.configure(Contract={"Checks": ["checks.py:fine"]})
    dataset = load(project, "March\nText;Topic\nOne, two;history\nThree;art\n", "csv")
    assert [case.values["text"] for case in dataset.cases] == ["One, two", "Three"]


def test_a_blank_message_needs_a_history_that_awaits_an_answer(project):
    blank = LABEL | {"UserMessage": ""}
    rows = [
        blank | {"Id": "user", "History": [HELLO]},
        blank | {"Id": "tool", "History": [HELLO, CALL, RESULT]},
        LABEL | {"Id": "no key", "Text": "a"},
        blank | {"Id": "answered", "History": [HELLO, REPLY]},
    ]
    with pytest.raises(InputError, match=r"1 case with an empty message: case 4 \(answered\)"):
        load(project, rows)
    assert load(project, rows, SkipEmptyMessages=True).excluded == ["no key", "answered"]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_list_of_turns_is_the_history_and_the_message(project, kind):
    last = {"role": "user", "content": "Down"}
    rows = [
        LABEL | {"UserMessage": [REPLY, last], "History": [HELLO]},
        LABEL | {"UserMessage": [HELLO, CALL, RESULT]},
    ]
    apart = [
        LABEL | {"UserMessage": "Down", "History": [HELLO, REPLY]},
        LABEL | {"History": [HELLO, CALL, RESULT]},
    ]
    assert load(project, encode(rows, kind), kind).hash == load(project, apart).hash


@pytest.mark.parametrize(
    "text", ['[{"role": "admin"}]', '[{"role": "cook", "content": "x"}]', "[{}, 1]", "[{oops", "[]"]
)
def test_other_json_in_a_message_is_text(project, text):
    assert load(project, [CASE | {"UserMessage": text}]).cases[0].message == text


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"UserMessage": [HELLO, REPLY]}, "ends with an assistant turn"),
        ({"UserMessage": json.dumps([HELLO, REPLY])}, "to an Expected column"),
        ({"UserMessage": {"file": "a.txt"}}, 'a list of turns or {"File"'),
        ({"UserMessage": '{"File": "docs\\a.txt"}'}, "is not valid JSON"),
        ({"UserMesage": "a"}, "Did you mean UserMessage?"),
        ({"History": [HELLO, {"role": "user"}]}, "History turn 2 has no content"),
        ({"History": [RESULT]}, "turn 1 is a tool's result, but follows no call"),
        ({"History": [CALL | {"role": "user"}]}, "only an assistant"),
        ({"History": [CALL | {"tool_calls": [{}]}]}, "turn 1 tool call 1 has no name"),
        ({"History": [HELLO | {"content": [{"type": "image_url"}]}]}, "not text (image_url)"),
        ({"Tools": [BOOK, {"function": BOOK}]}, '2 tools named "book"'),
        ({"Tools": [{"type": "web_search"}]}, 'Tools tool 1 has the type "web_search"'),
        ({"Tools": "hammer; saw"}, '{"Remark": "Tools"}'),
    ],
)
def test_bad_turns_and_tools_are_refused(project, change, said):
    use_cases(project, [CASE | change])
    message = refusal(project)
    assert "cases.json, case 1" in message and said in message and "empty" not in message
