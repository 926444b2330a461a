"""The settings file, and the environment laid over it."""

import json

import jsonschema_rs
import pytest

from promptab.scaffold.files import EXAMPLE, SCHEMA_FILE, settings_schema
from tests.support.cases import (
    CASE,
    refusal,
    use_cases,
)


@pytest.fixture(autouse=True)
def one_case(project):
    use_cases(project, [CASE])


@pytest.mark.parametrize(
    ("section", "keys", "said"),
    [
        ("Gate", {"MinPasRate": 0.9}, "Gate.MinPasRate: unknown key. Did you mean MinPassRate?"),
        ("Gate", {"MinPassRate": 80}, "(write 80% as 0.8)"),
        ("Gate", {"MinPassRate": float("nan")}, "Gate.MinPassRate: should be"),
        ("Gate", {"MinPassRate": -0.1}, "Gate.MinPassRate: should be"),
        ("Gate", {"MinPassRate": True}, "Gate.MinPassRate: should be a number"),
        ("Gate", {"min_pass_rate": 0.9}, "given twice"),
        ("Gates", {}, "Did you mean Gate?"),
        ("Llm", {"description": "x"}, "Llm.description: unknown key. Check the spelling."),
        ("Budget", {"description": "x"}, "unknown key. Choose from Max"),
        ("Experiment", {"Repeats": 0}, "Experiment.Repeats"),
        ("Experiment", {"Columns": ["text"]}, "Experiment.Columns"),
        ("Contract", {"Format": "xml"}, "should be 'json' or 'text'"),
        ("Llm", {"Provider": "olama"}, "Did you mean ollama?"),
        ("Llm", {"BaseUrl": "127.0.0.1:1234"}, "should be an address like"),
        ("Llm", {"BaseUrl": "http://127.0.0.1:port"}, "Llm.BaseUrl"),
        ("Llm", {"Provider": "compatible", "BaseUrl": None}, "Set BaseUrl"),
        ("Llm", {"TimeoutSeconds": 0}, "Llm.TimeoutSeconds"),
    ],
)
def test_a_bad_setting_is_refused_before_any_call(project, server, section, keys, said):
    project.configure(**{section: keys})
    message = refusal(project)
    assert "appsettings.json" in message and said in message
    assert server.heads == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{\n// a remark\n"Gate": {}}', "line 2, column 1: not valid JSON"),
        ('{"Gate": {}, "Gate": {}}', 'the key "Gate" is given twice'),
        ("[]", "should be an object"),
        ('{"Gate": 0.8}', "Gate: should be a set of keys and values"),
        ("{}", "Experiment.DatasetPath is not set"),
        ('{"a":' * 70 + "1" + "}" * 70, "64 levels"),
        (" " * (4 * 2**20 + 1), "over the limit of 4 MB"),
    ],
    ids=range(7),
)
def test_a_bad_settings_file(project, content, said):
    project.write("appsettings.json", content)
    assert said in refusal(project)


def test_all_mistakes_come_at_once(project, monkeypatch):
    project.configure(Gate={"MinPassRate": 80}, Llm={"Temprature": 1}, Budget={"MaxCalls": "x"})
    monkeypatch.setenv("PROMPTAB_Experiment__Repeats", "often")
    assert refusal(project).startswith("promptab: 4 problems")


@pytest.mark.parametrize(
    "keys",
    [
        {"ApiKey": "s3cret\n2"},
        {"ApiKey": ["s3cret"]},
        *(
            {"BaseUrl": f"http://a:{password}@127.0.0.1/v1"}
            for password in ("s3cret", "s3cret/x", "[s3cret]", "s3cret#", "1/s3cret")
        ),
    ],
)
def test_an_error_never_shows_a_key(project, keys):
    project.configure(Llm=keys)
    assert "s3cret" not in refusal(project)


def test_any_spelling_a_byte_order_mark_and_crlf_change_nothing(project):
    assert project.run().json["calls"]["sent"] == 1
    text = json.dumps(project.read("appsettings.json") | {"contract": {"format": "JSON"}}, indent=1)
    text = text.replace("DatasetPath", "dataset_path").replace("Llm", "LLM")
    project.write("appsettings.json", "\ufeff" + text.replace("\n", "\r\n"))
    assert project.run().json["calls"] == {"sent": 0, "cached": 1}


def test_the_environment_overrides_the_file(project, server, monkeypatch):
    monkeypatch.setenv("PROMPTAB_GATE__MINPASSRATE", "0.5")
    monkeypatch.setenv("PROMPTAB_Llm__MaxTokens", "99")
    monkeypatch.setenv("promptab_llm__temperature", "null")
    assert project.run().json["gate"]["floor"] == 0.5
    (body,) = server.take()
    assert body["max_tokens"] == 99 and "temperature" not in body


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("PROMPTAB_Gate__MinPasRate", "0.9", "Did you mean MinPassRate?"),
        ("PROMPTAB_Gate_MinPassRate", "0.9", "unknown key"),
        ("PROMPTAB_Gate__MinPassRate", "80", "write 80% as 0.8"),
        ("PROMPTAB_Gate__MinPassRate", "NaN", "should be"),
        ("PROMPTAB_Gate__MinPassRate", "", "should be a valid number"),
        ("PROMPTAB_Experiment__PromptFiles__0", "a.txt", "should be a list"),
    ],
)
def test_a_bad_variable_is_named(project, monkeypatch, variable, value, said):
    monkeypatch.setenv(variable, value)
    message = refusal(project)
    assert variable in message and said in message


def test_the_environment_alone_is_enough(project, monkeypatch):
    (project.root / "appsettings.json").unlink()
    project.write("prompts/b.txt", "Another.")
    project.write("prompts/c.txt", "A third.")
    project.write("mine.csv", "text,sev\nDown,P1\n")
    for key, value in {
        "DatasetPath": "mine.csv",
        "UseMockClient": "true",
        "PromptFiles": "a.txt; b.txt",
        "Columns": '{"UserMessage": "text"}',
        "Columns__ExpectedPriority": "sev",
    }.items():
        monkeypatch.setenv(f"PROMPTAB_Experiment__{key}", value)
    done = project.run()
    assert (done.json["mode"], done.json["gate"]["floor"]) == ("mock", 0.8)
    assert sorted(done.passed) == ["a", "b"]


def test_the_model_is_validated_only_for_live_runs(project):
    project.configure(Llm={"Provider": "nobody"})
    assert project.run("--mock").code == 0
    assert "Llm.Provider" in refusal(project)


def test_paths_count_from_the_settings_file(project):
    paths = {"DatasetPath": "..\\cases.json", "PromptDirectory": "../prompts"}
    project.write("other/mine.json", {"Experiment": paths})
    assert list(project.run("--mock", "--config", "other/mine.json").passed) == ["a"]
    assert (project.root / "other/.promptab").is_dir()
    assert "gone.json: no such file" in project.run("--config", "gone.json").err


@pytest.mark.parametrize("key", ["MinFieldAccuracy", "MinRubricScore", "MinTagPassRate"])
def test_a_floor_on_something_that_no_case_has(project, key):
    project.configure(Gate={key: {"category": 0.9}})
    assert f"Gate.{key}: no case has category" in refusal(project)


def test_the_editors_schema_is_current_and_states_the_bounds():
    assert (EXAMPLE / SCHEMA_FILE).read_text("utf-8") == settings_schema()
    validator = jsonschema_rs.validator_for(json.loads(settings_schema()))
    assert validator.is_valid(json.loads((EXAMPLE / "appsettings.json").read_text("utf-8")))
    assert not validator.is_valid({"Gate": {"MinPassRate": 80}})
    assert not validator.is_valid({"Gate": {"MinPasRate": 0.8}})
