"""`promptab init --from`: the kinds of dataset that people have."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.support.project import Project

INTENTS = [
    ["text", "label"],
    ["My card was lost on the train", "lost_card"],
    ["I lost my card yesterday", "lost_card"],
    ["Please refund this order", "refund"],
    ["Where is my refund?", "Refund"],
]
ASKED = {"role": "user", "content": "Name capitals."}
REPLIED = {"role": "assistant", "content": "Gladly."}
BOOK = {
    "name": "book",
    "parameters": {
        "type": "object",
        "properties": {"seats": {"type": "integer"}, "row": {"type": "string"}},
        "required": ["seats"],
    },
}


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def start(project, rows, *options):
    """Write lists as CSV and objects as JSON, and start a project from them."""
    is_grid = isinstance(rows[0], list)
    path = project.write("mine.csv", as_csv(rows)) if is_grid else project.write("mine.json", rows)
    return project.cli("init", "--from", path, *options)


def answered(project, server, *replies):
    """Run on a server that gives the reply paired with a piece of the request."""
    requests = []

    def script(body):
        requests.append("\n".join(message["content"] or "" for message in body["messages"]))
        reply = next(reply for piece, reply in replies if piece in requests[-1])
        return reply if isinstance(reply, str) else json.dumps(reply)

    server.script = script
    project.configure(Llm={"BaseUrl": server.url, "ModelId": "standin"})
    done = project.run()
    assert done.code == 0, done.err
    return list(done.passed.values()), "\n".join(requests)


def test_a_file_elsewhere_is_copied_and_ranked_with_nothing_edited(project, tmp_path):
    mine = tmp_path / "my intents.csv"
    mine.write_bytes(original := as_csv(INTENTS).encode())
    done = project.cli("init", "new", "--from", mine)
    assert '"label": one of 2 labels (lost_card, refund)' in done.out
    new = Project(project.root / "new", "")
    assert mine.read_bytes() == (new.root / "data/my intents.csv").read_bytes() == original
    assert new.read("answer.schema.json")["enum"] == ["lost_card", "refund"]
    assert "lost_card, refund" in new.read("prompts/plain.txt")
    assert all((new.root / f).exists() for f in ["flows/nightly.py", "prefect.yaml", ".gitignore"])
    ranked = new.run("--mock")
    assert (ranked.code, ranked.passed) == (0, {"guided": 4, "plain": 4})


def test_a_file_inside_is_used_in_place_and_nothing_is_overwritten(project):
    project.write("prompts/old.txt", "Uses {{ nothing_that_we_have }}.")
    assert start(project, INTENTS).code == 0
    assert project.read("appsettings.json")["Experiment"]["DatasetPath"] == "mine.csv"
    assert set(project.run("--mock").passed) == {"plain", "guided"}
    project.write("prompts/plain.txt", "Mine.")
    again = start(project, INTENTS)
    assert (again.code, project.read("prompts/plain.txt")) == (2, "Mine.")
    assert "prompts/plain.txt: already there" in again.err


def test_a_group_column_is_said_to_group_the_cases(project):
    done = start(project, [[*row, g] for row, g in zip(INTENTS, ["group", *"aabb"], strict=True)])
    assert '"group": cases that share a value' in done.out
    assert "Unused" not in done.out
    assert project.run("--mock").json["groups"] == 2


def test_a_bare_init_adds_no_variant_to_a_project(project):
    start(project, INTENTS)
    assert "the example was left out" in project.cli("init").out
    assert set(project.run("--mock").passed) == {"plain", "guided"}


def test_check_does_not_miss_the_letters_of_options(project):
    rows = [{"question": f"{n}?", "choices": ["x", "y"], "answer": "AB"[n % 2]} for n in range(6)]
    start(project, rows)
    assert "No prompt mentions" not in project.cli("check").out


KINDS = {
    "several inputs": (
        [
            ["premise", "hypothesis", "label"],
            ["It rains", "It is wet", "follows"],
            ["It rains", "It is dry", "contradicts"],
        ],
        [("Premise:\nIt rains\n\nHypothesis:\nIt is wet", "follows"), ("dry", "follows")],
    ),
    "inputs of unknown names": (
        [["word", "into", "expected"], ["cat", "French", "chat"], ["cat", "Dutch", "kat"]],
        [("Word:\ncat\n\nInto:\nFrench", "chat"), ("Dutch", "chat")],
    ),
    "label columns": (
        [
            ["note", "guest", "nights", "arrival"],
            ["Room for Ada from 3 May 2027, 2 nights", "Ada", "2", "2027-05-03"],
            ["Room for Bo from 9 May 2027, 4 nights", "Bo", "4", "2027-05-09"],
        ],
        [("", {"guest": "ada", "nights": 2, "arrival": "May 3, 2027"})],
    ),
    "an object": (
        [
            {"input": "Ada, 36", "expected": {"name": "Ada", "age": 36, "pets": ["cat", "dog"]}},
            {"input": "Bo", "expected": {"name": "Bo", "age": None, "pets": []}},
        ],
        [("", {"name": "Bo", "age": None, "pets": []})],
    ),
    "an object in a cell": (
        [["text", "output"], ["I am Ada", '{"name": "Ada", "ok": true}'], ["Bo", '{"name": "Bo"}']],
        [("", {"name": "Ada", "ok": True})],
    ),
    "numbers": (
        [["question", "answer"], ["Metres in a km?", "1000"], ["Half of five?", "2.5"]],
        [("", "10 times 100.\nAnswer: 1,000.")],
    ),
    "worked solutions": (
        [
            {"question": "6 times 7?", "answer": "6*7 = 42\n#### 42"},
            {"question": "Half of 18?", "answer": "18/2 = 9\n#### 9"},
        ],
        [("", "It is 42")],
    ),
    "options in columns": (
        [["question", "A", "B", "answer"], ["Fruit?", "oak", "pear", "B"], ["?", "x", "y", "A"]],
        [("A. oak\nB. pear", "A is a tree. Answer: **B**"), ("", "B")],
    ),
    "options in a list": (
        [
            {"question": "Fruit?", "choices": ["oak", "pear"], "answer": 1},
            {"question": "Tree?", "choices": ["oak", "pear"], "answer": 0},
        ],
        [("0. oak\n1. pear", "1")],
    ),
    "options in an object": (
        [
            {"question": q, "choices": {"text": ["oak", "pear"]}, "answerKey": key}
            for q, key in [("Fruit?", "B"), ("Tree?", "A")]
        ],
        [("A. oak\nB. pear", "B.")],
    ),
    "options with their own marks": (
        [
            {"question": q, "choices": {"text": ["oak", "pear"], "label": marks}, "answerKey": key}
            for q, marks, key in [("Fruit?", ["1", "2"], "2"), ("Tree?", ["A", "B"], "A")]
        ],
        [("1. oak\n2. pear", "2"), ("A. oak\nB. pear", "B")],
    ),
    "options named like answers": (
        [
            ["question", "answerA", "answerB", "label"],
            ["Fruit?", "oak", "pear", 2],
            ["?", "x", "y", 1],
        ],
        [("1. oak\n2. pear", "2"), ("", "2")],
    ),
    "the text of an option": (
        [
            {"question": "Fruit?", "options": {"A": "oak", "B": "pear"}, "label": "pear"},
            {"question": "Metal?", "options": {"A": "tin", "B": "clay"}, "label": "tin"},
        ],
        [("tin", "clay"), ("", "Pear.")],
    ),
    "text for fine-tuning": (
        [
            {"instruction": q, "output": a, "text": f"### Task: {q} ### Response: {a}</s>"}
            for q, a in [
                ("Name the capital of Peru. " * 9, "Lima"),
                ("Name a fruit for me.", "Fig"),
            ]
        ],
        [("###", "The answer was sent."), ("", "Lima")],
    ),
    "a summary and a title": (
        [["text", "summary", "title"], ["It rained all day", "Rain", "A"], ["Hot", "Sun", "B"]],
        [("", "Rain")],
    ),
    "SQuAD's nesting": (
        [
            {
                "paragraphs": [
                    {
                        "context": "Ada met Bo.",
                        "qas": [
                            {
                                "question": q,
                                "answers": [{"text": a, "answer_start": 0} for a in right],
                            }
                            for q, right in [("Who?", ["Ada"]), ("Whom?", ["Bo"]), ("Why?", [])]
                        ],
                    }
                ]
            }
        ],
        [("Ada met Bo.", "Ada")],
    ),
    "no header": (
        [["Which is a fruit?", "oak", "pear", "B"], ["Which is a tree?", "oak", "pear", "A"]],
        [("A. oak\nB. pear", "B")],
    ),
    "several right answers": (
        [
            {"question": "Largest planet?", "answers": ["Jupiter", "planet Jupiter"]},
            {"question": "Fe?", "answers": ["iron"]},
        ],
        [("", "The planet Jupiter.")],
    ),
    "answers with their places": (
        [
            {"context": "Ada met Bo.", "question": q, "answers": {"text": [a], "start": [0]}}
            for q, a in [("Who met?", "Ada"), ("Whom?", "Bo")]
        ],
        [("Ada met Bo.", "Ada")],
    ),
    "our own names": (
        [
            ["Id", "UserMessage", "ExpectedTeam", "ExpectedPriority", "MustContainKeywords"],
            ["1", "Charged twice", "billing", "P1", "sorry"],
            ["2", "It crashes", "tech", "P2", ""],
        ],
        [("", {"team": "billing", "priority": "P1", "reply": "Sorry."})],
    ),
    "nested keys": (
        [{"vars": {"item": i, "colour": c}} for i, c in [("lemon", "yellow"), ("sky", "blue")]],
        [("", "Yellow")],
    ),
    "chats": (
        [
            {"messages": [{"role": "user", "content": q}, {"role": "assistant", "content": a}]}
            for q, a in [("Capital of Peru?", "Lima"), ("Capital of Chad?", "N'Djamena")]
        ],
        [("Lima", "The answer was sent."), ("", "Lima")],
    ),
    **{
        f"earlier turns under {name}": (
            [
                {name: [ASKED, REPLIED], "question": question, "answer": answer}
                for question, answer in [("Of Peru?", "Lima"), ("Of Cuba?", "Havana")]
            ],
            [("Name capitals.\nGladly.\nOf ", "Lima")],
        )
        for name in ["History", "conversation"]
    },
    "chats that repeat their label": (
        [
            {"messages": [ASKED | {"content": q}, REPLIED | {"content": f"It is {a}."}], "label": a}
            for q, a in [("Capital of Peru?", "Lima"), ("Capital of Cuba?", "Havana")]
        ],
        [("It is", "The answer was sent."), ("", "Lima")],
    ),
    "repeated ids, gaps and a title": (
        [
            ["Export of May"],
            [],
            ["id", "text", "keywords", "label"],
            ["7", "Great", "a, b", "good"],
            ["7", "Awful", "", "bad"],
            ["", "", "", ""],
            ["8", "", "", "bad"],
            ["9", "Not labelled yet", "", ""],
        ],
        [("Great", "good"), ("Awful", "good")],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_answer_passes_and_a_wrong_one_fails(project, server, kind):
    rows, replies = KINDS[kind]
    done = start(project, rows)
    assert done.code == 0, done.err
    assert "Read 2 cases" in done.out
    assert answered(project, server, *replies)[0] == [1, 1]


def test_neither_labels_nor_earlier_answers_are_sent(project, server):
    rows = [
        {
            "model_output": f"I would say that it is EARLIER {word}",
            "why": f"the right word here is HIDDEN{word}",
            "question": f"Word {number}?",
            "target": f"HIDDEN{word}",
            "recorded": {"text": "EARLIER"},
        }
        for number, word in enumerate(["one", "two"])
    ]
    assert '"model_output", "why", "recorded": neither sent' in start(project, rows).out
    _, sent = answered(project, server, ("", "x"))
    assert "Word 1?" in sent and "HIDDEN" not in sent and "EARLIER" not in sent


@pytest.mark.parametrize(
    "calls",
    [
        [{"name": "book", "arguments": {"seats": 2}}],
        [{"name": "book", "arguments": {"seats": [2, 3], "row": ["A", ""]}}],
        {"type": "function", "function": {"name": "book", "arguments": '{"seats": 2}'}},
    ],
)
def test_tool_calls_are_expected_however_they_are_written(project, calls):
    rows = [{"query": f"Book {n} seats", "tools": [BOOK], "gold": calls} for n in (2, 5)]
    assert '"gold": tool calls' in start(project, rows).out
    assert project.run("--mock").passed == {"guided": 1, "plain": 1}


def test_calls_without_tools_get_tools_that_hold_none_of_their_values(project):
    calls = [{"name": "book", "arguments": {"seats": 2, "row": "balcony"}}]
    assert "tools.json is made from" in start(project, [{"query": "Two", "gold": calls}]).out
    types = {"seats": {"type": "number"}, "row": {"type": "string"}}
    assert project.read("tools.json")[0]["parameters"]["properties"] == types


def test_labels_joined_in_a_cell_are_a_list(project, server):
    cells = ["bug; billing", "billing,bug", "bug", "billing"]
    start(project, [["text", "labels"], *([f"Ticket {n}", c] for n, c in enumerate(cells))])
    assert answered(project, server, ("", {"labels": ["billing", "bug"]}))[0] == [2, 2]


def test_a_stray_full_stop_makes_no_label_of_its_own(project, server):
    rows = [INTENTS[0], ["A refund, please", "refund."], *INTENTS[1:], ["Pay me back", "refund"]]
    assert "one of 2 labels (lost_card, refund)" in start(project, rows).out
    assert answered(project, server, ("", "refund"))[0] == [4, 4]


def test_labels_that_are_numbers_come_with_a_hint(project):
    rows = [["text", "label"], ["Dull", 0], ["A joy", 1]]
    assert "Say in the prompts what each number means" in start(project, rows).out


def test_criteria_get_a_judge(project):
    rows = [["question", "Reference", "Criteria"], ["Why?", "HIDDEN", "Is it polite?"]]
    assert "Name it under Judge" in start(project, rows).out
    assert "The judge would get" in project.cli("check").out


def test_a_workbook_and_parquet_with_named_classes(project):
    book = openpyxl.Workbook()
    for row in [["Our messages"], *INTENTS]:
        book.active.append(row)
    book.create_sheet("About", 0).append(["Owner", "Support"])
    book.save(project.root / "mine.xlsx")
    features = {"label": {"_type": "ClassLabel", "names": ["lost_card", "refund"]}}
    table = pa.table({"text": [row[0] for row in INTENTS[1:]], "label": [0, 0, 1, 1]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(
        table.replace_schema_metadata(metadata), project.root / "mine.parquet"
    )
    for kind in ("xlsx", "parquet"):
        assert project.cli("init", kind, "--from", f"mine.{kind}").code == 0
        assert project.run("--mock", "--config", kind).passed == {"guided": 4, "plain": 4}


def test_names_and_labels_break_no_template_and_no_terminal(project, server):
    labels = ["{{ 7 * 7 }}", "{% if", "a: 'b' #c", "{#"]
    names = ["}} {{ x\n- y: \x1b[2J", "none", "Reference no", "verdict"]
    rows = [names, *([f"first {n}", f"second {n}", f"third {n}", x] for n, x in enumerate(labels))]
    options = [part for name in names[:3] for part in ("--message", name)]
    done = start(project, rows + rows[1:], *options, "--label", "verdict")
    assert done.code == 0, done.err
    assert "\x1b" not in done.out
    passed, sent = answered(project, server, ("", labels[0]))
    assert passed == [2, 2] and "49" not in sent and "\x1b" not in sent
    assert all(text in sent for text in [*labels, "first 1", "second 1", "third 1"])


def test_where_it_cannot_tell_it_shows_the_columns_and_writes_nothing(project):
    rows = [["said", "x", "z"], *([f"This is remark {n}", n % 2, n // 2] for n in range(4))]
    done = start(project, rows)
    assert done.code == 2
    assert '"said": This is remark 0' in done.err and "--message said --label z" in done.err
    assert [path.name for path in project.root.iterdir()] == ["mine.csv"]
    assert start(project, rows, "--message", "said", "--label", "z").code == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--label", "lable"], 'no column "lable". Did you mean "label"?'),
        (["--message", "label", "--label", "label"], "must never reach the model"),
        (["--template", "tools"], "Leave one out"),
    ],
)
def test_bad_options_are_refused(project, options, said):
    done = start(project, INTENTS, *options)
    assert done.code == 2 and said in done.err


def test_a_fault_that_loading_finds_is_named_in_the_original_and_nothing_is_written(project):
    project.write("mine.json", [{"UserMessage": "Hi", "ShouldRefuse": "perhaps"}])
    done = project.cli("init", "new", "--from", "mine.json")
    assert done.code == 2 and "promptab: mine.json, case 1" in done.err
    assert not (project.root / "new").exists()
