"""Any edit comes apart into changes that give back both of its prompts exactly."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptab.inputs.project import open_project
from promptab.inputs.prompts.files import parse_prompt
from promptab.records.case import Case
from promptab.records.variant import Variant
from promptab.tuning.edit import Edit
from promptab.tuning.parts import sentences

LONG = "Read the whole of the ticket with great care, e.g. its title and all of its history."
PIECES = [
    *["\n", "\n", "\n\n", " ", "  ", "\t", "\x85", "\u2028", "---", "...", "#1", "no", "1.10"],
    *["Be brief.", " Be kind!", f" {LONG}", LONG, "你好。", "owner: me", "{{ text }}"],
    "{% if text %}\nBe formal.\n{% endif %}",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "temperature": st.sampled_from([None, 0, 1e-07]),
        "model": st.sampled_from(["a", "3"]),
        "extract": st.sampled_from(["", "A: (.*)"]),
        "stop": st.just(["\n\n"]),
        "variables": st.just([]),
        "extra_body": st.just({"top_k": 1, "mode": "1"}),
        "tools": st.lists(st.sampled_from("abc"), unique=True).map(
            lambda n: [{"name": x} for x in n]
        ),
    },
)
MESSAGE = st.fixed_dictionaries({"role": st.sampled_from(["system", "user"]), "content": TEXTS})


@st.composite
def text_files(draw):
    front = "".join(f"{key}: {json.dumps(value)}\n" for key, value in draw(SETTINGS).items())
    return "p.txt", f"---\nowner: me\n{front}---\n{draw(TEXTS)}x"


@st.composite
def message_files(draw):
    messages = draw(st.lists(MESSAGE, min_size=1, max_size=3))
    return "p.json", json.dumps(draw(SETTINGS) | {"messages": messages})


@pytest.fixture(scope="module")
def edit_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "appsettings.json").write_text("{}")
    project = open_project(folder, live=False)

    def edit_of(*files):
        old, new = (Variant.of(parse_prompt(project, *file, ""), "p", None) for file in files)
        return old, new, Edit(project, old, new, Case("1", "Hello"), lambda _: None)

    return edit_of


@settings(max_examples=80)
@given(files=st.tuples(text_files(), text_files()) | st.tuples(message_files(), message_files()))
def test_all_changes_give_the_new_prompt_and_none_the_old(edit_of, files):
    old, new, edit = edit_of(*files)
    whole = frozenset(range(len(edit.changes)))
    assert edit.prompt_with(whole).fingerprint == new.fingerprint
    assert edit.prompt_with(frozenset()).fingerprint == old.fingerprint
    for change in whole:
        assert edit.prompt_with(frozenset([change])) and edit.prompt_with(whole - {change})


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("A\n\nB", "A\n\nNew\n\nB", [("", "New")]),
        ("A\nB\nC", "B\nC\nA", [("A", "A")]),
        (
            "Be brief\nSay yes",
            "Hello\nBe very brief\nSay no",
            [("", "Hello"), ("Be brief", "Be very brief"), ("Say yes", "Say no")],
        ),
        ("A", f"A\n{LONG} Be brief. Be kind.", [("", LONG), ("", "Be brief."), ("", "Be kind.")]),
        (
            f"{LONG} Be brief. Be kind.",
            f"Hello. {LONG} Be kind.",
            [("", "Hello."), ("Be brief.", "")],
        ),
    ],
)
def test_an_edit_comes_apart_as_a_reader_would_take_it(edit_of, old, new, changes):
    *_, edit = edit_of(("p.txt", old), ("p.txt", new))
    assert [(change.removed, change.added) for change in edit.changes] == changes


def test_sentences_end_neither_in_a_number_nor_in_a_tag():
    line = '1. Pay 2.50, i.e. little. Say "no." {{ a | default("b. c") }} 好。再见'
    assert sentences(line) == [
        "1. Pay 2.50, i.e. little.",
        ' Say "no."',
        ' {{ a | default("b. c") }} 好。',
        "再见",
    ]
