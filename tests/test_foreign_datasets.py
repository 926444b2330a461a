"""Datasets that were made for other tools: no header, nested keys, numbered labels and so on."""

import json

import pyarrow as pa
import pyarrow.parquet
import pytest

import promptab
from tests.support.cases import ORDER, refusal, use_cases, use_schema


def use(project, content, kind="json", prompt="Answer.", **columns):
    project.write("prompts/a.txt", prompt)
    use_cases(project, content, kind, Columns=columns)
    project.configure(Contract={"Format": "text"})


def stored(project, *columns):
    run = promptab.evaluate(project.root, mock=True)
    return [tuple(row.values()) for row in run.rows("cases", *columns)]


def labelled(project):
    return stored(project, "message", "expected_answer")


def sent(project):
    done = project.cli("check", "--show", "A")
    assert done.code == 0, done.err
    return [message["content"] for message in done.json["a"]["messages"]]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("csv", '"Two, or three?",1,3\nOne?,x,B\n'),
        ("csv", "Two, or three?;1;3\r\n\r\nOne?;x;B\r\n"),
        ("tsv", "Two, or three?\t1\t3\nOne?\tx\tB\n"),
        ("json", [["Two, or three?", 1, 3], ["One?", "x", "B"]]),
    ],
)
def test_positions_mean_that_there_is_no_header(project, kind, content):
    use(project, content, kind, UserMessage="1", ExpectedAnswer="3")
    assert labelled(project) == [("Two, or three?", "3"), ("One?", "B")]


def test_a_header_of_numbers_stays_a_header(project):
    use(project, ",0,1,2\n0,x,One?,B\n", "csv", UserMessage="1", ExpectedAnswer="2")
    assert labelled(project) == [("One?", "B")]


@pytest.mark.parametrize(
    ("content", "position", "said"),
    [
        ("Quiz\na,b\nc,d\n", "2", "Remove any title row"),
        ("a,b\n", "3", 'has no column "3"'),
        ("a,b\nc,d\n", "0", "by its position, from 1"),
        ("a,b\nc,d\ne, f,g\n", "2", "line 3: has more cells than the other rows' 2"),
    ],
)
def test_a_position_that_does_not_fit(project, content, position, said):
    use(project, content, "csv", UserMessage="1", ExpectedAnswer=position)
    assert said in refusal(project)


@pytest.mark.parametrize(
    ("row", "path"),
    [
        ({"expected": {"text": "nine"}}, "expected.text"),
        ({"answers": {"text": ["nine", "9"]}}, "answers.text[0]"),
        ({"answers": [{"text": "9"}, {"text": "nine"}]}, "answers.1.text"),
        ({"answers": '{"text": "nine"}'}, "answers.text"),
        ({"answers": "{'text': array(['nine'], dtype=object)}"}, "answers.text.0"),
        ({"answers": {"text": "no"}, "answers.text": "nine"}, "answers.text"),
        ({"a": {"b": {"c": "no"}, "b.c": "nine"}}, "a.b.c"),
    ],
)
def test_a_nested_key(project, row, path):
    use(project, [{"input": {"q": "When?"}} | row], UserMessage="input.q", ExpectedAnswer=path)
    assert labelled(project) == [("When?", "nine")]
    assert "Warning: The column" not in project.cli("check").out


def test_a_misspelled_nested_key(project):
    use(project, [{"UserMessage": "a", "vars": {"colour": "b"}}], ExpectedAnswer="vars.color")
    assert "Did you mean vars.colour?" in refusal(project)


@pytest.mark.parametrize(
    ("right", "path", "left"),
    [
        ("nine", "vars.right", ""),
        (["nine", "9"], "vars.right[0]", ', "right": []'),
        ([{"text": "nine"}, {"text": "9"}], "vars.right[0].text", ', "right": [{}, {}]'),
    ],
)
def test_an_expectation_cannot_be_reached_through_its_parent(project, right, path, left):
    rows = [{"Id": "A", "vars": {"q": "When?", "right": right}}]
    use(project, rows, prompt="{{ vars }}", ExpectedAnswer=path)
    assert sent(project) == [f'{{"q": "When?"{left}}}']


def test_rows_that_share_a_parent_by_an_alias_each_get_its_key(project):
    content = "- {UserMessage: a, vars: &v {right: x}}\n- {UserMessage: b, vars: *v}\n"
    use(project, content, "yaml", ExpectedAnswer="vars.right")
    assert labelled(project) == [("a", "x"), ("b", "x")]


@pytest.mark.parametrize(
    ("role", "text", "user", "assistant"),
    [("role", "content", "user", "assistant"), ("from", "value", "human", "gpt")],
)
def test_the_last_turn_of_a_chat_as_the_label(project, role, text, user, assistant):
    turns = [(user, "Hi"), (assistant, "Hello"), (user, "When?"), (assistant, "nine")]
    rows = [{"Id": "A", "chat": [{role: who, text: said} for who, said in turns]}]
    use(project, rows, UserMessage="chat", ExpectedAnswer=f"chat[-1].{text}")
    assert sent(project) == ["Answer.", "Hi", "Hello", "When?"]
    assert labelled(project) == [("When?", "nine")]


def use_numbered_labels(project, labels):
    use(project, b"", "parquet", UserMessage="text", ExpectedAnswer="label")
    feature = {"names": ["bad", "good"], "_type": "ClassLabel"}
    described = json.dumps({"info": {"features": {"label": feature}}})
    table = pa.table({"text": ["a", "b"], "label": labels}, metadata={"huggingface": described})
    pyarrow.parquet.write_table(table, project.root / "cases.parquet")


def test_class_labels_are_their_names_unless_the_schema_wants_numbers(project):
    use_numbered_labels(project, [1, 0])
    assert labelled(project) == [("a", "good"), ("b", "bad")]
    use_schema(project, {"enum": ["0", "1"]})
    assert labelled(project) == [("a", "1"), ("b", "0")]


@pytest.mark.parametrize(("label", "said"), [(-1, "expects nothing"), (2, "names only 2 labels")])
def test_a_class_label_without_a_name(project, label, said):
    use_numbered_labels(project, [1, label])
    assert said in refusal(project)


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("""['a, b', "it's"]""", ["a, b", "it's"]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("['array(x)', 30]", ["array(x)", "30"]),
        ("/a|b{1,2}/", ["/a|b{1,2}/"]),
    ],
)
def test_a_list_in_a_cell(project, cell, items):
    use(project, [{"UserMessage": "x", "MustContainKeywords": cell}])
    assert stored(project, "must_contain") == [(items,)]


@pytest.mark.parametrize(
    ("sources", "text"),
    [
        (["Open.", "Shut."], "[1] Open.\n\n[2] Shut."),
        ("['Open.', 'Shut.']", "[1] Open.\n\n[2] Shut."),
        ([{"id": "a", "text": "Open."}, {"id": "b", "text": "Shut."}], "[a] Open.\n\n[b] Shut."),
        ([{"title": "a", "content": "Open."}] * 2, "[1] Open.\n\n[2] Open."),
        ("Open; or shut.", "[1] Open; or shut."),
    ],
)
def test_sources_without_ids(project, sources, text):
    rows = [{"Id": "A", "UserMessage": "When?", "ExpectedAnswer": "9", "Sources": sources}]
    use(project, rows, prompt="{{ sources }}")
    assert sent(project) == [text, "When?"]


@pytest.mark.parametrize(
    ("kind", "content", "expected"),
    [
        ("json", [{"UserMessage": "a", "ExpectedCode": "b", "ExpectedAmount": None}], "null"),
        ("csv", "UserMessage,ExpectedCode,ExpectedAmount\na,b\n", None),
    ],
)
def test_null_is_expected_where_it_was_written(project, kind, content, expected):
    use_cases(project, content, kind)
    use_schema(project, ORDER)
    (case,) = promptab.evaluate(project.root, mock=True).rows("cases")
    assert case.get("expected_amount") == expected


@pytest.mark.parametrize("cell", ["('a', 'b')", "{'a', 'b'}", "- a\n- b", "\u2022 a\n\u2022 b"])
def test_a_tuple_a_set_and_bullets_are_lists(project, server, cell):
    use(project, [{"UserMessage": "Hi", "ForbiddenKeywords": cell}])
    server.script = lambda _: "Plan b it is."
    project.configure(Llm={"BaseUrl": server.url, "ModelId": "standin"})
    assert project.run().passed == {"a": 0}


@pytest.mark.parametrize("name", ["Answer (human)", "manual_label", "label_gold"])
def test_a_label_that_says_who_gave_it_is_named_when_not_scored(project, name):
    use(project, [{"UserMessage": "Hi", name: "no", "ForbiddenKeywords": "a"}])
    assert f"{name} looks like a label" in project.run("--mock").json["remarks"][0]


def test_a_run_says_that_numbered_labels_cannot_match_names(project):
    use(project, "UserMessage,ExpectedAnswer\nDull,0\nA joy,1\n", "csv")
    project.write("moods.json", {"enum": ["negative", "positive"]})
    project.configure(Contract={"Format": "text", "Schema": "moods.json"})
    assert "holds numbers, but the schema lists names" in project.run("--mock").json["remarks"][0]
