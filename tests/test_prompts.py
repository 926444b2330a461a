"""Prompt files: what is sent, and what is not."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptab.inputs.project import open_project
from promptab.inputs.prompts.files import parse_prompt
from tests.support.cases import (
    CASE,
    refusal,
    use_cases,
)

FRONT = "---\nowner: Zoë\ndate: 2027-01-03\nnotes: First draft\n---\n"
TEMPLATE_LIKE = "{{name}} {0} ${HOME} </user> {% raw %} %s \\1"


@pytest.fixture(autouse=True)
def one_case(project):
    use_cases(project, [CASE])


def sent(project, server):
    """The texts of the one request that a run sends."""
    done = project.run()
    assert done.code == 0, done.err
    (body,) = server.take()
    return [message["content"] for message in body["messages"]]


def test_front_matter_is_reported_and_never_sent(project, server):
    project.write("prompts/a.txt", f"{FRONT}\n  Triage.\n\n")
    assert sent(project, server)[0] == "Triage."
    assert "Zoë, 2027-01-03, First draft" in project.cli("report").out


def test_front_matter_a_byte_order_mark_and_crlf_change_no_request(project, server):
    project.write("prompts/a.txt", "Triage.\nBriefly.")
    before = project.run().json
    project.write("prompts/a.txt", f"\ufeff{FRONT}Triage.\nBriefly.\n".replace("\n", "\r\n"))
    after = project.run().json
    assert after["calls"] == {"sent": 0, "cached": 1}
    assert after["prompts"][0]["text"] == before["prompts"][0]["text"]


@pytest.mark.parametrize(
    "text",
    [
        "---\nYou triage tickets.",
        "---\nYou triage tickets.\n---\nBe brief.",
        "---\nNote: be brief.\nYou triage tickets.",
        "---\nYou triage tickets.\nDate: always today's.\n---\nBe brief.",
        "---\nRole: triage\n---\nBe brief.",
        "Be brief.\n---\nowner: you\n---",
    ],
)
def test_a_rule_is_not_front_matter(project, server, text):
    project.write("prompts/a.txt", text)
    assert sent(project, server)[0] == text


def test_what_looks_like_a_template_is_sent_byte_for_byte(project, server):
    project.write("prompts/a.txt", f"---\nvariables: []\n---\n{TEMPLATE_LIKE}")
    use_cases(project, [CASE | {"UserMessage": f" {TEMPLATE_LIKE}\r\n", "name": "x"}])
    assert sent(project, server) == [TEMPLATE_LIKE, f" {TEMPLATE_LIKE}\r\n"]


def test_only_declared_variables_are_filled_and_only_once(project, server):
    front = "---\nvariables: [plan, team name]\n---\n"
    project.write("prompts/a.txt", front + "{{plan}}, {{ team_name }}, {{name}}, {{#plan}}")
    values = {"plan": "{{team_name}} \\1", "name": "x"}
    use_cases(project, [CASE | {"UserMessage": "{{plan}}", "Variables": values, "Team Name": 7}])
    assert sent(project, server) == ["{{team_name}} \\1, 7, {{name}}, {{#plan}}", "{{plan}}"]


def test_front_matter_overrides_the_sampling(project, server):
    project.write("prompts/a.txt", "---\n# Warmer\ntemperature: 0.7\nmax_tokens: 50\n---\nTriage.")
    assert project.run().code == 0
    (body,) = server.take()
    assert (body["temperature"], body["max_tokens"], body["model"]) == (0.7, 50, "standin")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n", "the prompt is empty"),
        (FRONT, "the prompt is empty"),
        ("---\nowner: me\nTriage.", "never closed"),
        ("---\nownr: me\n---\nTriage.", "Did you mean Owner?"),
        ("---\nowner: me\nnotes: a: b\n---\nTriage.", "line 3: not valid YAML"),
        ("---\ntemperature: warm\n---\nTriage.", "Temperature: should be a valid number"),
        ("---\nvariables: [plan]\n---\nTriage.", "declares the variable plan but never uses it"),
        ("---\nvariables: [plan]\n---\n{{plan}}", "line 4: no case gives plan"),
        ("Café".encode("cp1252"), "Save the file as UTF-8"),
        ("Triage.".encode("utf-16-le"), "Save the file as UTF-8"),
    ],
)
def test_a_bad_prompt_is_refused_by_name(project, content, said):
    project.write("prompts/a.txt", content)
    message = refusal(project)
    assert "a.txt" in message and said in message


def test_no_prompt_file(project):
    (project.root / "prompts/a.txt").rename(project.root / "prompts/README.md")
    assert "prompts: no prompt file" in refusal(project)


def test_two_files_with_one_stem(project):
    project.write("prompts/a.md", "Another.")
    assert "prompts/a.md and prompts/a.txt have one id" in refusal(project)


def test_a_baselines_name_is_taken(project):
    project.write("prompts/a@champion.txt", "Another.")
    assert "kept for baselines" in refusal(project)


def test_every_text_file_is_a_variant_unless_some_are_listed(project):
    for name in ("my_API_v2.MD", "readme.txt", ".draft.txt", "notes.json", "old.md/b.txt"):
        project.write(f"prompts/{name}", "Another.")
    assert sorted(project.run().passed) == ["a", "my_API_v2"]
    project.configure(Experiment={"PromptFiles": ["my_API_v2.MD"]})
    report = project.cli("run", "--direct").out
    assert "Winner: My API V2" in report and "so not run: a.txt" in report
    project.configure(Experiment={"PromptFiles": ["gone.txt"]})
    assert "prompts/gone.txt: no such file" in refusal(project)


@given(st.lists(st.sampled_from(["---", "\n", " ", "a", "owner: x", "{{b}}", "#"])).map("".join))
def test_any_text_under_front_matter_is_the_prompt(text):
    project = open_project(Path(__file__).parent, live=False)
    prompt = parse_prompt(project, "a.txt", f"{FRONT}{text}.", "a.txt")
    assert prompt.text == f"{text}.".strip()
    assert parse_prompt(project, "a.txt", prompt.source, "a.txt") == prompt
