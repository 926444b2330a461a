"""What the mock makes of a request: its turns, its formatting and its tools."""

import asyncio
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import promptab
from promptab.inputs.contract.contract import SOME_TEXT, Contract, object_of
from promptab.model.mock import Mock
from promptab.records.request import ServedModel, Target
from promptab.scaffold.files import EXAMPLE

# Invented, with model-labelled intents.
TICKETS = {
    "My invoice shows a charge that I never agreed to": "billing",
    "The site is offline and each page times out": "outage",
    "Why was my card charged twice?": "billing",
    "All dashboards have been offline since noon": "outage",
}
SHOTS = {
    "Please refund the charge on this invoice": "billing",
    "Your servers are offline": "outage",
}
POLICY = "Choose one:\n- billing: an invoice or a charge\n- outage: something is offline"
CITY = {"city": {"type": "string"}, "unit": {"enum": ["celsius", "fahrenheit"]}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": text, "parameters": schema}}
    for name, text, schema in [
        ("get_weather", "The forecast for a city", object_of(CITY)),
        ("book_table", "Reserve seats at a restaurant", object_of({"seats": {"type": "integer"}})),
        ("track_parcel", "", object_of({"code": {"type": "string", "pattern": "^Z[0-9]+$"}})),
    ]
]


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def ask(*messages, **options):
    """The answer to a request, under a contract of plain text."""
    mock = Mock(Contract(object_of({"answer": SOME_TEXT}), "answer", is_plain_text=True))
    request, answers = Target("mock", ServedModel("mock"), options).request(messages, "1"), []
    asyncio.run(mock.answer([request], lambda _, answer: answers.append(answer)))
    return answers[0]


def passed(project, **choices):
    run = promptab.evaluate(project.root, mock=True, **choices)
    return {variant.id: variant.passed for variant in run.summary.variants}


@pytest.mark.parametrize(
    "turns",
    [
        lambda text: [turn("system", POLICY), turn("user", text)],
        lambda text: [turn("system", "Be brief."), turn("developer", POLICY), turn("user", text)],
        lambda text: [turn("system", POLICY), turn("user", text), turn("assistant", "outage")],
        lambda text: [turn("user", POLICY), turn("assistant", "Will do."), turn("user", text)],
        lambda text: [turn("system", "Be brief."), turn("user", f"{POLICY}\n\n{text}")],
        lambda text: [turn("system", POLICY), turn("user", f"Label as billing or outage: {text}")],
        lambda text: [turn("system", f"{POLICY}\n\nTicket: {text}")],
        lambda text: [turn("user", f"{POLICY}\n\nTicket: {text}\nLabel:")],
        lambda text: [turn("user", f"<ticket>{text}</ticket>\n{POLICY}")],
        lambda text: [turn("user", f"{text}\n\n{POLICY}")],
        lambda text: [
            turn("system", POLICY),
            turn("user", text),
            turn("assistant", None, tool_calls=[{"id": "1"}]),
            turn("tool", "No notes found", tool_call_id="1"),
        ],
    ],
)
def test_it_finds_the_instructions_and_the_case_in_any_turns(turns):
    assert {text: ask(*turns(text)).text for text in TICKETS} == TICKETS


@pytest.mark.parametrize(
    "template",
    [
        "Classify as billing, outage or other:\n{}",
        "Classify as **billing**, **outage** or **other**: {}",
        'Classify the ticket as "billing", "outage" or "other". {}',
        "Is this billing, outage or other?\n{}",
        "{}\n\nAnswer with one of: billing, outage, other",
    ],
)
def test_labels_listed_in_the_user_turn_do_not_drown_out_the_case(template):
    tickets = {"I was billed twice": "billing", "Is there an outage?": "outage", "Hello": "other"}
    assert {text: ask(turn("user", template.format(text))).text for text in tickets} == tickets


@pytest.mark.parametrize("spelling", ["{}", "**{}**", "Intent: {}", '```\n{{"intent": "{}"}}\n```'])
@pytest.mark.parametrize("intent", [SOME_TEXT, {"enum": ["billing", "outage", "other"]}])
def test_good_examples_raise_the_score_and_misleading_ones_lower_it(project, spelling, intent):
    project.configure(Experiment={})

    def score(shots):
        history = [
            message
            for text, label in shots
            for message in (turn("user", text), turn("assistant", spelling.format(label)))
        ]
        cases = [
            {"UserMessage": f"{text} ({n})", "ExpectedIntent": label, "History": history}
            for text, label in TICKETS.items()
            for n in range(5)
        ]
        prompts = {"a": "Name the intent: billing or outage."}
        return passed(project, prompts=prompts, cases=cases, schema=object_of({"intent": intent}))

    misleading = zip(SHOTS, reversed(SHOTS.values()), strict=True)
    assert score(SHOTS.items())["a"] == 20 > score([])["a"] > score(misleading)["a"] == 0


def test_examples_alone_teach_the_labels_and_small_talk_teaches_none():
    shots = [m for t, label in SHOTS.items() for m in (turn("user", t), turn("assistant", label))]
    assert {text: ask(*shots, turn("user", text)).text for text in TICKETS} == TICKETS
    talk = [turn("system", "Help."), turn("user", "Hello"), turn("assistant", "Go on.")]
    assert ask(*talk, turn("user", "Hello")).text == ask(talk[0], turn("user", "Hello")).text


def test_it_is_given_the_schema_that_the_prompt_does_not_mention(project):
    project.configure(Experiment={})
    schema = object_of({"intent": {"enum": ["billing", "outage"]}})
    cases = [{"UserMessage": "Is there an outage?", "ExpectedIntent": "outage"}]
    assert passed(project, prompts={"a": "Write a poem."}, cases=cases, schema=schema) == {"a": 1}


MARKS = ["{}", "**{}**", "*{}*", "__{}__", "_{}_", "`{}`", '"{}"', "'{}'", "“{}”", "**`{}`**"]
ITEMS = [
    *(
        f"{marker}{{label}}{separator}{{text}}"
        for marker in ("- ", "* ", "  + ", "{number}. ", "{number}) ", "")
        for separator in (": ", " - ", " — ", " -> ", " → ")
    ),
]
LAYOUTS = ["| {label} | {text} |", "\n### {label}\n\n{text}", "{label}\n  {text}"]
LABEL = re.compile(
    r"\b(incident|security|billing|access|bug|feature_request|how_to|P[123])\b(?! team| comm)"
)


def decorated(prompt, mark, item, heading):
    lines, number = [], 0
    for line in prompt.replace("\n  ", " ").splitlines():
        found = re.fullmatch(r"- (\w+): (.*)", line)
        number = number + 1 if found else 0
        if number == 1 and item.startswith("|"):
            lines += ["", "| Label | Meaning |", "|:--|---|"]
        if found:
            line = item.format(label=found[1], text=found[2], number=number)
        elif line.endswith(":"):
            line = heading.format(line[:-1])
        lines.append(LABEL.sub(lambda label: mark.format(label[0]), line))
    return "\n".join(lines)


def test_formatting_does_not_change_the_score(project):
    project.cli("init")
    prompts = {path.stem: path.read_text("utf-8") for path in EXAMPLE.glob("prompts/*.txt")}
    prompts = {name: text.rpartition("---\n")[2] for name, text in prompts.items()}
    plain = passed(project, prompts=prompts)

    @settings(max_examples=40)
    @given(
        st.sampled_from(MARKS),
        st.sampled_from(ITEMS) | st.sampled_from(LAYOUTS),
        st.sampled_from(["{}:", "## {}", "**{}:**", "{}\n---"]),
    )
    def scores_the_same(mark, item, heading):
        edited = {name: decorated(text, mark, item, heading) for name, text in prompts.items()}
        assert passed(project, prompts=edited) == plain

    scores_the_same()


@pytest.mark.parametrize(
    "template", ["{}\n{}", "{}\n\nTicket: {}", "{}\n\n<ticket>\n{}\n</ticket>"]
)
def test_a_long_policy_is_read_the_same_in_the_user_turn(template):
    policy = (EXAMPLE / "prompts/support_triage_v2.txt").read_text("utf-8").rpartition("---")[2]
    policy = policy.partition("Choose the priority")[0]
    for case in json.loads((EXAMPLE / "data/support_ticket_eval.json").read_text("utf-8")):
        apart = ask(turn("system", policy), turn("user", case["UserMessage"]))
        assert ask(turn("user", template.format(policy, case["UserMessage"]))).text == apart.text


def test_it_calls_the_tool_that_fits():
    answer = ask(turn("user", "Reserve 4 seats for tonight"), tools=TOOLS)
    call = {"name": "book_table", "arguments": {"seats": 4}}
    assert (answer.text, json.loads(answer.tool_calls)) == ("", [call])
    (call,) = json.loads(ask(turn("user", "Oslo's weather in Fahrenheit"), tools=TOOLS).tool_calls)
    assert (call["name"], call["arguments"]["unit"]) == ("get_weather", "fahrenheit")


@pytest.mark.parametrize(
    ("turns", "options"),
    [
        ([turn("user", "Tell me a joke")], {}),
        ([turn("user", "Track my parcel")], {}),
        ([turn("user", "Book a table")], {"tool_choice": "none"}),
        ([turn("user", "Book a table"), turn("assistant", None), turn("tool", "Booked")], {}),
    ],
)
def test_it_answers_in_text_when_no_call_fits(turns, options):
    answer = ask(*turns, tools=TOOLS, **options)
    assert answer.text and not answer.tool_calls
