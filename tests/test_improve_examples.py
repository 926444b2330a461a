"""`improve --by examples`, on models that answer by the examples that they are shown."""

import errno
import io
import json
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from benchmarks import improve_equal
from tests.support import learner
from tests.support.server import completion, error

TEXT = {"Format": "text"}
BOOK = {"name": "book", "parameters": {"properties": {"seats": {"type": "integer"}}}}


@pytest.fixture
def improve(project, server):
    """Write a task and improve it. A `prompt` that is no text is a file of messages."""

    def improve(cases, model, prompt="Answer.", calls=400, **sections):
        project.write("cases.json", cases)
        project.write("prompts/p.txt" if isinstance(prompt, str) else "prompts/p.json", prompt)
        project.configure(Experiment={"DatasetPath": "cases.json"}, Llm={"BaseUrl": server.url})
        project.configure(**({"Contract": TEXT} | sections))
        server.script = lambda body: model(body["messages"])
        return project.cli("improve", "--calls", calls, "--json")

    return improve


@pytest.fixture
def sent(project, server):
    """The request of a confirmed prompt, as its file sends it in a run."""

    def sent(done):
        assert done.code == 0, done.out + done.err
        server.take()
        project.cli("run", "--direct", "--fresh", "--variant", done.json["variant"])
        return server.take()[0]["messages"]

    return sent


def numbered(case, count=40):
    return [{"Id": f"C-{n}", "UserMessage": f"Question {n}"} | case(n) for n in range(count)]


def number_in(turn):
    return int(turn["content"].split()[-1])


def taught(right, wrong=lambda _: "No idea", known=0):
    """A model that is right once it has more than `known` answers before it."""

    def model(messages):
        is_taught = sum(turn["role"] == "assistant" for turn in messages) > known
        return (right if is_taught else wrong)(number_in(messages[-1]))

    return model


def examples_in(messages):
    found = [
        (number_in(a), b["content"]) for a, b in pairwise(messages) if b["role"] == "assistant"
    ]
    assert found
    return found


def turn(role, content):
    return {"role": role, "content": content}


def test_chosen_examples_are_balanced_and_teach_more_than_random_ones(improve, sent):
    cases, unseen = learner.cases(240, 6), learner.cases(300, 6, seed=1)
    done = improve(cases, learner.answer, calls=600)
    chosen = sent(done)[1:-1]

    def right(turns):
        return sum(
            learner.answer([*turns, turn("user", case["UserMessage"])]) == case["ExpectedAnswer"]
            for case in unseen
        )

    for seed in range(5):
        drawn = random.Random(seed).sample(cases, len(chosen) // 2)
        pairs = (
            (turn("user", c["UserMessage"]), turn("assistant", c["ExpectedAnswer"])) for c in drawn
        )
        assert right(chosen) > right([t for pair in pairs for t in pair])
    counts = Counter(reply["content"] for reply in chosen[1::2])
    assert len(counts) == 6
    assert max(counts.values()) <= 2 * min(counts.values()) + 1
    assert len(done.json["example_cases"]) == len(chosen) // 2


def test_of_77_labels_the_confused_ones_get_examples_and_come_last(improve, sent):
    def model(messages):
        label = f"label{number_in(messages[-1]) % 77}"
        return label if label[-1] != "3" or turn("assistant", label) in messages else "label0"

    cases = numbered(lambda n: {"ExpectedAnswer": f"label{n % 77}"}, 77 * 8)
    done = improve(cases, model, calls=1400)
    labels = [label for _, label in examples_in(sent(done))]
    assert {f"label{n}" for n in range(3, 77, 10)} <= set(labels)
    assert len(labels) < 77
    assert labels[-1].endswith("3")
    assert '"label0" for' in done.json["notes"][0]


def test_partly_expected_json_is_the_models_own_answer_corrected(improve, sent):
    def reply(category):
        return json.dumps({"category": category, "priority": "low", "suggestedReply": "A refund."})

    cases = numbered(lambda n: {"ExpectedCategory": "ab"[n % 2], "MustContainKeywords": ["refund"]})
    done = improve(cases, taught(lambda n: reply("ab"[n % 2]), lambda _: reply("c")), Contract={})
    assert all(text == reply("ab"[n % 2]) for n, text in examples_in(sent(done)))
    assert "so read those" in " ".join(done.json["notes"])


def test_wholly_expected_json_keeps_its_types(improve, sent, project):
    fields = {"total": {"type": "number"}, "paid": {"type": "boolean"}, "tags": {"type": "array"}}
    project.write("schema.json", {"properties": fields, "required": list(fields)})
    tags = [{"AnyOf": ["é", "e"]}]
    cases = numbered(
        lambda n: {"ExpectedTotal": f"{n}.50", "ExpectedPaid": "yes", "ExpectedTags": tags}
    )

    def right(n):
        return f'{{"total": {n}.5, "paid": true, "tags": ["é"]}}'

    done = improve(cases, taught(right), Contract={"Schema": "schema.json"})
    assert all(text == right(n) for n, text in examples_in(sent(done)))


@pytest.mark.parametrize(
    ("pattern", "form"),
    [
        (r"(?im)^Answer:\s*(.+)$", "Answer: {}"),
        (r"\\boxed\{([^}]*)\}", "\\boxed{{{}}}"),
        (r"(?:result|sum) ?[=:] *\**(-?\d+(?:\.\d+)?)", "result = {}"),
        (r"Answer:.*?(-?[0-9][0-9,.]*)", "Answer: {}"),
        (r"<a>(.*?)</a>", "<a>{}</a>"),
    ],
)
def test_an_answer_is_written_so_that_extract_finds_it(improve, sent, pattern, form):
    cases = numbered(lambda n: {"ExpectedAnswer": {"AnyOf": [n + 1, -1]}})
    contract = TEXT | {"Match": {"answer": {"Extract": pattern, "As": "number"}}}
    done = improve(cases, taught(lambda n: form.format(n + 1)), Contract=contract)
    assert all(text == form.format(n + 1) for n, text in examples_in(sent(done)))


def test_a_model_that_reasons_is_shown_its_own_right_reasoning(improve, sent):
    def reasoned(n):
        return f"<think>Hm.</think>First I add one to it.\nAnswer: {n + 1}"

    model = taught(reasoned, lambda n: reasoned(n if n % 3 == 0 else -1))
    contract = TEXT | {"Match": {"answer": {"Extract": "Answer: (.*)"}}}
    done = improve(numbered(lambda n: {"ExpectedAnswer": n + 1}, 60), model, Contract=contract)
    for n, text in examples_in(sent(done)):
        assert text == f"First I add one to it.\nAnswer: {n + 1}"


def test_without_labels_a_reference_that_passes_is_the_answer(improve, sent, server):
    def model(messages):
        if "You grade" in messages[0]["content"]:
            return json.dumps({"verdict": "no" if "No idea" in messages[-1]["content"] else "yes"})
        return taught(lambda n: f"Within {n} days.")(messages)

    cases = numbered(
        lambda n: {
            "Reference": f"It takes {n} {'weeks' if n % 2 else 'days'}.",
            "MustContainKeywords": ["days"],
            "Criteria": ["Is it helpful?"],
        }
    )
    done = improve(cases, model, Judge={"BaseUrl": server.url})
    assert done.code == 0, done.out + done.err
    shown = [line for line in done.json["diff"] if "It takes" in line]
    assert shown
    assert all("days" in line for line in shown)
    assert "rests on a judge" in " ".join(done.json["remarks"])


def test_tool_calls_are_shown_as_calls_with_results(improve, sent):
    def right(n):
        function = {"name": "book", "arguments": json.dumps({"seats": n})}
        return completion(None, tool_calls=[{"id": "1", "type": "function", "function": function}])

    def case(n):
        arguments = {"seats": {"AnyOf": [n, -1]}, "note": {"AnyOf": [], "Optional": True}}
        return {"Tools": [BOOK], "ExpectedToolCalls": [{"name": "book", "arguments": arguments}]}

    question, call, result, reply = sent(improve(numbered(case), taught(right), Contract={}))[1:5]
    [made] = call["tool_calls"]
    assert json.loads(made["function"]["arguments"]) == {"seats": number_in(question)}
    assert (result["tool_call_id"], reply["role"]) == (made["id"], "assistant")


def test_examples_follow_the_parents_and_hold_all_that_their_case_sends(improve, sent):
    opening = [
        turn("system", "Be brief.\nSpeak {{ language }}."),
        turn("user", "Text: zero"),
        turn("assistant", "old"),
    ]

    def history(n):
        return [turn("user", f"Hello {n}"), turn("assistant", "Yes?")]

    cases = numbered(lambda n: {"language": f"L{n}", "History": history(n), "ExpectedAnswer": "ok"})
    prompt = [*opening, turn("user", "Text: {{ UserMessage }}")]
    messages = sent(improve(cases, taught(lambda _: "ok", known=2), prompt))
    n, asked = number_in(messages[3]), number_in(messages[-1])
    assert messages[1:7] == [
        *opening[1:],
        turn("user", f"Speak L{n}.\n\nHello {n}"),
        turn("assistant", "Yes?"),
        turn("user", f"Text: Question {n}"),
        turn("assistant", "ok"),
    ]
    assert messages[-3:] == [*history(asked), turn("user", f"Text: Question {asked}")]


@pytest.mark.parametrize(
    "prompt", ["Answer.", "Say: {{ UserMessage }}", "---\nvariables: [a]\n---\n{{a}} {{ b }}"]
)
def test_braces_in_a_case_stay_text(improve, sent, prompt):
    pieces = [
        "{{",
        "}}",
        "{%",
        "%}",
        "{#",
        "{",
        "{{ a }}",
        "{% endraw %}",
        "\r\n",
        "\n",
        " ",
        '"',
        "\\",
    ]
    chance = random.Random(0)
    texts = [f"x{''.join(chance.choices(pieces, k=8))} {n}" for n in range(60)]
    cases = numbered(lambda n: {"UserMessage": texts[n], "a": "A", "ExpectedAnswer": "{{ 1 }}"}, 60)
    messages = sent(improve(cases, taught(lambda _: "{{ 1 }}"), prompt))
    assert all(text == "{{ 1 }}" for _, text in examples_in(messages))
    for asked in (message for message in messages if message["role"] == "user"):
        assert asked["content"].removeprefix("Say: ") == texts[number_in(asked)]


def test_sets_are_cut_down_to_fit_the_context_window(improve, sent):
    def model(messages):
        if len(messages) > 8:
            return error(400, "too long", code="context_length_exceeded")
        return taught(lambda n: "ab"[n % 2])(messages) if len(messages) > 2 else "No idea"

    done = improve(numbered(lambda n: {"ExpectedAnswer": "ab"[n % 2]}), model)
    assert {label for _, label in examples_in(sent(done))} == {"a", "b"}


@pytest.mark.parametrize(
    ("extra", "reason"),
    [({"Critical": True}, "critical case"), ({"History": [turn("system", "Hi")]}, "system turn")],
)
def test_it_says_before_any_call_that_no_case_can_be_an_example(
    improve, project, server, extra, reason
):
    project.write(
        "held.json", [{"UserMessage": f"Held {n}", "ExpectedAnswer": "a"} for n in range(20)]
    )
    cases = numbered(lambda _: {"ExpectedAnswer": "a"} | extra)
    done = improve(cases, taught(str), Experiment={"Holdout": "held.json"})
    assert (done.code, server.take()) == (1, [])
    assert "No working case can be an example" in done.json["notes"][0]
    assert reason in done.json["notes"][0]


def test_no_answer_that_fails_its_case_becomes_an_example(improve):
    done = improve(numbered(lambda _: {"MustContainKeywords": ["refund"]}), taught(str))
    assert (done.code, done.json["diff"]) == (1, [])
    assert "Give some cases a Reference" in done.json["notes"][-1]


def test_a_prompt_that_passes_everything_is_left_alone(improve):
    done = improve(numbered(lambda _: {"ExpectedAnswer": "a"}), lambda _: "a")
    assert (done.code, done.json["calls"]["sent"] < 40) == (1, True)
    assert "The parent passed all" in done.json["notes"][-1]


def test_a_second_search_makes_the_same_choices_from_the_cache(improve, server):
    first = improve(learner.cases(120, 3), learner.answer).json
    again = improve(learner.cases(120, 3), learner.answer).json
    assert first["file"]
    assert (again["file"], again["calls"]["sent"]) == (first["file"], 0)


def test_among_equal_prompts_most_searches_end_early_and_use_no_try(tmp_path):
    runs = [improve_equal.improve(tmp_path / str(n), "examples", n, 600) for n in range(5)]
    assert sum(not run["confirmation"] and run["calls"]["sent"] < 400 for run in runs) >= 3


@pytest.mark.parametrize("fault", ["read-only", "full"])
def test_a_yes_outlasts_a_prompt_folder_that_cannot_be_written(
    improve, project, monkeypatch, fault
):
    class Full(io.FileIO):
        def write(self, content):
            super().write(content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")

    # Permissions do not bind root, which runs the tests in a container.
    def open_file(path, mode="r", *arguments, real=Path.open, **keywords):
        if mode != "xb":
            return real(path, mode, *arguments, **keywords)
        if fault == "full":
            return Full(path, mode)
        raise OSError(errno.EACCES, "Permission denied")

    task = numbered(lambda _: {"ExpectedAnswer": "a"}), taught(lambda _: "a")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_file)
        done = improve(*task)
    kept = re.search(r"was confirmed, and is kept as (\S+p_examples.yaml),", done.err)
    assert done.code == 2
    assert [path.name for path in (project.root / "prompts").iterdir()] == ["p.txt"]
    again = improve(*task).json
    assert project.read(again["file"]) == project.read(kept[1])
    assert (again["calls"]["sent"], again["confirmation"]["tries_used"]) == (0, 1)
