"""Several models and servers in one run, a function as a model, and the champion's requests."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import promptab
from tests.support import known
from tests.support.known import Known, refusal
from tests.support.server import Server, completion, error
from tests.test_templates import FEW_SHOT, HOSTILE, TOOL

KEY, TOKEN = "sk-only-for-the-first", "token-only-for-the-first"


@pytest.fixture
def second():
    with closing(Server()) as other:
        yield other


@pytest.fixture
def grid(project, server, second):
    """Two prompts on `a`, which is on the server of Llm, and on `b`, which is on its own."""
    expected = project.workload(10)
    project.configure(Models={"a": {}, "b": {"BaseUrl": second.url}})
    return expected


def test_every_prompt_runs_on_every_model_in_one_ranking(project, server, second, grid):
    second.set(forgets=1)
    done = project.run()
    on_a = {f"{prompt}+a": passed for prompt, passed in grid.items()}
    assert done.passed == on_a | {"triage_v1+b": 0, "triage_v2+b": 0}
    assert (len(server.take()), len(second.take())) == (20, 20)
    assert project.run().json["calls"] == {"sent": 0, "cached": 40}


def test_servers_work_side_by_side(project, server, second, grid):
    both = threading.Barrier(2, timeout=20)

    async def meet():
        await asyncio.to_thread(both.wait)
        return "{}"

    for each in (server, second):
        each.script = lambda _, each=each: meet() if len(each.bodies) == 1 else None
    project.configure(Llm={"MaxConcurrency": 1})
    assert project.run().json["calls"]["sent"] == 40
    assert not both.broken


def test_one_servers_outage_leaves_the_others_answers_stored(project, second, grid, short_waits):
    project.configure(Llm={"OutageSeconds": 0.05})
    second.script = lambda _: error(500, "Down")
    done = project.run()
    assert (done.code, done.json["calls"]["sent"]) == (3, 20)
    assert "The model b" in done.err
    second.script = None
    assert project.run().json["calls"] == {"sent": 20, "cached": 20}


def test_an_error_names_the_entry_at_fault(project, second, grid):
    second.script = lambda _: error(401, "No key")
    assert "Correct Models.b.ApiKey" in project.run().err


def test_a_key_and_headers_go_to_their_own_server_alone(project, server, second, grid, monkeypatch):
    monkeypatch.setenv("LM_API_TOKEN", KEY)
    project.configure(
        Llm={"ApiKey": None, "Headers": {"X-Token": TOKEN}},
        Models={"c": {"Provider": "lmstudio", "BaseUrl": second.url, "Seed": 1}},
    )
    server.reply_first(error(500, f"Bad {TOKEN}"), completion(f"Echo {TOKEN}"))
    done = project.run()
    assert all(KEY in head and TOKEN in head for head in server.heads)
    assert second.heads and not any(KEY in head or TOKEN in head for head in second.heads)
    stored = [p.read_bytes() for p in (project.root / ".promptab").rglob("*") if p.is_file()]
    assert TOKEN.encode() not in b"".join([*stored, done.out.encode(), done.err.encode()])


def test_a_variables_key_reaches_its_entry_and_makes_no_other(project, server, second, monkeypatch):
    project.workload(1, skills=[1])
    project.configure(Models={"own": {}, "gpt-4.1": {"BaseUrl": second.url}})
    monkeypatch.setenv("PROMPTAB_Models__GPT_4_1__ApiKey", KEY)
    monkeypatch.setenv("PROMPTAB_Models__removed__ApiKey", TOKEN)
    assert len(project.run().passed) == 2
    assert second.heads and all(KEY in head for head in second.heads)
    assert not any(KEY in head or TOKEN in head for head in server.heads)


def test_an_entry_inherits_sampling_and_a_prompt_overrides_all_but_a_null(
    project, server, second, grid
):
    project.write(
        "prompts/triage_v1.txt", "---\ntemperature: 0.7\nextra_body: {min_p: 0.1}\n---\nHi"
    )
    project.configure(
        Experiment={"PromptFiles": ["triage_v1.txt"]},
        Llm={"Seed": 7, "Stop": ["\n\n"], "ExtraBody": {"top_k": 5}},
        Models={"b": {"BaseUrl": second.url, "Temperature": None, "Seed": 8}},
    )
    project.run()
    shared = {"model": "standin", "stop": ["\n\n"], "top_k": 5, "min_p": 0.1, "messages": None}
    assert server.take()[0] | {"messages": None} == shared | {"temperature": 0.7, "seed": 7}
    assert second.take()[0] | {"messages": None} == shared | {"seed": 8}
    project.configure(Llm={"ExtraBody": {"top_k": 6}})
    assert project.run().json["calls"]["sent"] == 20


@pytest.mark.parametrize(
    ("models", "said"),
    [
        ({"a+b": {}}, "a name may hold only"),
        ({"a": {"Modle": "x"}}, "Models.a.Modle: unknown key"),
        ({"a": {"Provider": "compatible"}}, "Models.a: this provider has no address"),
        ({"a": {"ExtraBody": {"messages": []}}}, "cannot hold messages"),
        ({"a": {"Headers": {"X": "s3cret\n1"}}}, "Models.a.Headers"),
        ({"a": {"Function": "app:answer"}}, "Models.a.Function: write"),
    ],
)
def test_a_bad_entry_is_refused_by_name(project, server, models, said):
    project.workload(1)
    project.configure(Models=models)
    done = project.run()
    assert (done.code, server.bodies) == (2, [])
    assert said in done.err and "s3cret" not in done.err


def test_the_mock_runs_the_whole_grid(project, server, second, grid):
    assert len(project.run("--mock").passed) == 4
    assert server.heads == second.heads == []


def test_a_race_spans_the_models(project, second):
    expected = project.workload(200, skills=[0.9])
    project.configure(Models={"a": {}, "b": {"BaseUrl": second.url}})
    second.set(forgets=1)
    done = project.run("--race")
    assert done.passed["triage_v1+a"] == expected["triage_v1"]
    assert len(second.take()) < 100


@pytest.fixture
def crowned(project, server):
    """A champion on `big`, promoted before there were any Models."""
    Known(server)
    known.set_up(project)
    known.crown(project, v1="Triage.")


def test_a_champion_is_found_among_new_models_and_a_worse_one_cannot_replace_it(project, crowned):
    project.configure(Models={"cheap": {"ModelId": "small"}, "main": {"ModelId": "big"}})
    done = project.run()
    assert (done.code, done.json["champion"], done.json["calls"]["sent"]) == (0, "v1+main", 60)
    assert project.cli("verify").code == 0
    assert "breaks 10 cases" in refusal(project, "promote", "--variant", "v1+cheap")


def test_a_champion_runs_on_llm_beside_models_that_lack_its_own(project, crowned):
    project.configure(Models={"cheap": {"ModelId": "small"}})
    done = project.run()
    assert (done.code, done.passed) == (1, {"v1@champion": 60, "v1+cheap": 50})


def test_a_change_to_the_champions_entry_is_held_to_its_record(project, crowned):
    project.configure(Llm={"ModelId": None}, Models={"main": {"ModelId": "twin"}})
    project.run()
    assert known.promote(project)["prompt"]["id"] == "v1+main"
    assert project.cli("verify").code == 0
    project.configure(Models={"main": {"ModelId": "small"}})
    assert "ModelId was twin and is now small" in refusal(project, "verify")
    assert project.run().code == 1

    settings = project.read("appsettings.json") | {"Models": {"other": {"ModelId": "small"}}}
    project.write("appsettings.json", settings)
    assert "no longer in the settings" in refusal(project, "verify")
    assert project.run().code == 1


def test_the_champion_does_not_slip_from_its_edited_entry_to_a_model_alike(project, crowned):
    project.configure(Models={"main": {}, "spare": {}})
    project.run()
    known.promote(project, "--variant", "v1+main")
    project.configure(Models={"main": {"ModelId": "small"}})
    assert "ModelId was big and is now small" in refusal(project, "verify")
    assert project.run().code == 1


APP = """\
import json
from rules import CATEGORY

{kind} answer(messages):
    return json.dumps({{"category": CATEGORY, "priority": "P1", "suggestedReply": "Thanks"}})
"""


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_from_the_settings_is_promoted_and_bound_to_its_code(project, server, kind):
    known.set_up(project, cases=10)
    project.write("app.py", APP.format(kind=kind))
    project.write("rules.py", "CATEGORY = 'bug'")
    project.configure(Models={"app": {"Function": "app.py:answer", "Version": "3"}})
    assert known.run(project, v1="Triage.").passed == {"v1+app": 10}
    assert project.run().json["calls"]["sent"] == 0
    assert project.cli("promote").code == project.cli("verify").code == 0
    assert server.heads == []

    project.configure(Models={"app": {"Function": "app.py:answer", "Version": "4"}})
    assert "Version was 3 and is now 4" in refusal(project, "verify")
    project.configure(Models={"app": {"Function": "app.py:answer", "Version": "3"}})
    project.write("rules.py", "CATEGORY = 'other'")
    assert "the code of app.py:answer has changed" in refusal(project, "verify")
    done = project.run()
    assert (done.code, done.passed) == (1, {"v1+app": 0})


def test_what_a_function_prints_stays_out_of_the_json(project):
    known.set_up(project, cases=3)
    project.write("app.py", "print('loading')\ndef answer(messages): return print('asked') or 'x'")
    project.configure(Llm={"BaseUrl": None, "Function": "app.py:answer"})
    done = known.run(project, v1="Triage.")
    assert done.json["calls"]["sent"] == done.err.count("asked") == 3


def test_a_function_with_no_version_is_asked_afresh(project):
    known.set_up(project, cases=3)
    project.write("app.py", APP.format(kind="def"))
    project.write("rules.py", "CATEGORY = 'bug'")
    project.configure(Llm={"BaseUrl": None, "Function": "app.py:answer"})
    assert [known.run(project, v1="Triage.").json["calls"]["sent"] for _ in range(2)] == [3, 3]


@pytest.mark.parametrize(
    ("rules", "said"),
    [("def (", "(rules.py, line 1)"), ("CATEGORY = None", "not NoneType as it did for the case")],
)
def test_a_faulty_function_is_named_with_the_place(project, rules, said):
    known.set_up(project, cases=3)
    project.write("app.py", "import rules\ndef answer(messages): return rules.CATEGORY")
    project.write("rules.py", rules)
    project.configure(Llm={"BaseUrl": None, "Function": "app.py:answer"})
    assert said in known.run(project, v1="Triage.").err


def test_tool_calls_are_stored_and_come_back_from_the_cache(project, server):
    project.workload(1, skills=[1])
    calls = [{"function": {"name": "book", "arguments": a}} for a in ('{"seats": 2}', "{oops")]
    server.script = lambda _: completion(None, "tool_calls", tool_calls=calls)
    for _ in range(2):
        (row,) = promptab.evaluate(project.root).rows("results")
        assert [call["arguments"] for call in json.loads(row["tool_calls"])] == [
            {"seats": 2},
            "{oops",
        ]
    assert len(server.take()) == 1


@pytest.mark.parametrize("model", ["a", "b"])
def test_the_champions_request_is_the_body_that_its_server_received(project, server, second, model):
    history = [{"role": "user", "content": "Earlier"}, {"role": "assistant", "content": "Yes?"}]
    given = {"language": "French", "text": HOSTILE, "formal": True, "History": history}
    project.write("prompts/t.yaml", FEW_SHOT)
    project.write("cases.json", [given | {"ExpectedPriority": "P1"}])
    project.write("tools.json", [TOOL])
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract={"Tools": "tools.json"},
        Llm={"BaseUrl": server.url, "ResponseFormat": "json_schema", "Stop": "END", "MaxTokens": 9},
        Models={
            "a": {"ExtraBody": {"top_k": 5}},
            "b": {"Provider": "openai", "BaseUrl": second.url, "ModelId": "standin"},
        },
    )
    project.run()
    (received,) = {"a": server, "b": second}[model].take()
    known.promote(project, "--variant", f"t+{model}")
    project.write("prompts/t.yaml", "Edited since.")

    champion = promptab.load_champion(project.root)
    assert champion.request(**given) == received
    champion.request(**given)["messages"][1]["content"] = "Changed by the caller"
    assert champion.messages(**given) == received["messages"]
    assert champion.messages(language="French", text="Hi")[0]["content"] == "Translate into French."
    assert champion.messages(language="French", text=None, History=None)[-1]["content"] == ""
    for mistake, said in [({}, "text has no value"), ({"text": "", "formall": 1}, "mean formal")]:
        with pytest.raises(promptab.PromptabError, match=said):
            champion.request(language="French", **mistake)
    with pytest.raises(promptab.PromptabError, match="Use promptab"):
        promptab.champion(project.root)


def test_a_system_prompts_champion_needs_its_message_and_nothing_heavy(project, server, crowned):
    (received,) = (b for b in server.take() if b["messages"][1]["content"] == "Ticket 3")
    with pytest.raises(promptab.PromptabError, match="needs a message"):
        promptab.load_champion(project.root).request()
    code = (
        "import json, sys, promptab\n"
        "print(json.dumps(promptab.load_champion().request(UserMessage='Ticket 3')))\n"
        "assert not {'prefect', 'pandas', 'pyarrow', 'scipy', 'httpx'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=project.root, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == received


def test_a_champion_of_format_1_gives_its_request():
    champion = promptab.load_champion("tests/stored/v1")
    assert champion.request(user_message="Hi") == {
        "model": "standin",
        "temperature": 0,
        "max_tokens": 200,
        "messages": [
            {"role": "system", "content": "Triage the ticket. skill=0"},
            {"role": "user", "content": "Hi"},
        ],
    }


def test_rolling_back_restores_a_list_of_messages(project, server):
    Known(server)
    known.set_up(project, cases=5)
    first = "# Kept too.\nmessages:\n- {role: system, content: First.}\n"
    for text in (first, first.replace("First", "Second")):
        project.write("prompts/v1.yaml", text)
        project.run()
        known.promote(project)
    assert project.cli("rollback").code == project.cli("verify").code == 0
    assert project.read("prompts/v1.yaml") == first
