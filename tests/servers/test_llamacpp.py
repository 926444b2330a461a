"""promptab on a real llama.cpp server, with one model and as a router."""

import shutil
import sys

import pytest

from tests.servers.experiment import (
    ALL_CACHED,
    ALL_SENT,
    MANY_BYTES,
    PROMPT,
    SHORT,
    TOO_LONG,
    calls,
    error,
    overflowed,
    results,
    summary,
    write_cases,
    write_experiment,
)
from tests.servers.programs import LlamaCpp, program
from tests.support.project import Project

TEMPLATE_WITH_EFFORT = """\
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}{% if reasoning_effort == "high" %}<|im_start|>system
Think hard before you answer.<|im_end|>
{% endif %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture
def llama(project):
    with program(LlamaCpp) as server:
        write_experiment(project, Provider="llamacpp", BaseUrl=server.url)
        yield server


@pytest.fixture
def smol(models):
    """The arguments that serve one model."""
    return "--model", models / "smol.gguf"


@pytest.mark.short
def test_a_schema_is_enforced_and_a_rerun_sends_nothing_even_after_a_restart(project, llama, smol):
    answer = {"type": "string", "enum": ["billing", "access"]}
    project.write(
        "schema.json", {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
    )
    project.configure(
        Contract={"Format": "json", "Schema": "schema.json"},
        Llm={"ResponseFormat": "json_schema", "MaxTokens": 40},
    )
    llama.start(*smol)
    first = project.run()
    assert calls(first) == ALL_SENT
    assert results(first).structured.all()
    assert calls(project.run()) == ALL_CACHED

    llama.start(*smol)
    again = project.run()
    assert calls(again) == ALL_CACHED
    assert summary(again)["variants"] == summary(first)["variants"]


@pytest.mark.short
def test_other_weights_of_the_same_name_and_size_are_asked_again(project, llama, models):
    served = llama.home / "model.gguf"
    for weights in ("smol.gguf", "other.gguf"):
        shutil.copyfile(models / weights, served)
        llama.start("--model", served)
        assert calls(project.run()) == ALL_SENT
        llama.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows which file a server holds.")
def test_a_file_replaced_under_the_server_is_refused_until_a_restart(project, llama, models):
    served = shutil.copyfile(models / "smol.gguf", llama.home / "model.gguf")
    # A relative path is reported as it was given, so promptab has to find the file.
    llama.start("--model", served.name)
    assert calls(project.run()) == ALL_SENT

    shutil.copyfile(models / "other.gguf", llama.home / "download").replace(served)
    assert "Restart the server" in error(project.run())
    llama.start("--model", served.name)
    assert calls(project.run()) == ALL_SENT


def test_a_restart_with_other_sampling_is_asked_again(project, llama, smol):
    llama.start(*smol)
    assert calls(project.run()) == ALL_SENT
    llama.start(*smol, "--repeat-penalty", 1.8)
    assert calls(project.run()) == ALL_SENT


def test_each_overflow_is_named(project, llama, smol):
    llama.start(*smol)
    write_cases(project, SHORT | MANY_BYTES | TOO_LONG)
    assert overflowed(project.run()) == set(TOO_LONG)


@pytest.mark.short
def test_reasoning_effort_reaches_a_template_that_uses_it(project, llama, smol):
    template = project.write("template.jinja", TEMPLATE_WITH_EFFORT)
    llama.start(*smol, "--chat-template-file", template)
    tokens = {}
    for effort in ("low", "high"):
        project.configure(Llm={"ReasoningEffort": effort})
        tokens[effort] = results(project.run()).prompt_tokens.sum()
    assert tokens["high"] > tokens["low"]


def test_reasoning_effort_is_refused_where_the_template_ignores_it(project, llama, smol):
    llama.start(*smol)
    project.configure(Llm={"ReasoningEffort": "high"})
    assert "ReasoningEffort" in error(project.run())


@pytest.mark.parametrize("is_router", [False, True], ids=["single", "router"])
def test_a_model_that_is_not_listed_is_refused(project, llama, smol, models, is_router):
    llama.start(*(("--models-dir", models) if is_router else smol))
    project.configure(Llm={"ModelId": "big-70b"})
    assert "big-70b" in error(project.run())


@pytest.mark.short
def test_a_router_with_room_for_one_model_serves_two_in_a_run(project, llama, models):
    llama.start("--models-dir", models, "--models-max", 1)
    project.configure(Llm={"ModelId": "smol"})
    project.write("prompts/v2.txt", f"---\nmodel: other\n---\n{PROMPT}")
    first = project.run()
    assert calls(first) == {"sent": 2 * len(SHORT), "cached": 0}
    answers = results(first)
    answered_by = set(zip(answers.variant_id, answers.model, strict=True))
    assert answered_by == {("v1", "smol"), ("v2", "other")}
    assert calls(project.run()) == {"sent": 0, "cached": 2 * len(SHORT)}


def test_the_example_runs_through_the_flow(tmp_path, llama, smol):
    llama.start(*smol, window=4096)
    example = Project(tmp_path / "example", llama.url)
    assert example.cli("init").code == 0
    dataset = example.read("appsettings.json")["Experiment"]["DatasetPath"]
    example.write(dataset, example.read(dataset)[:2])
    server = {"Provider": "llamacpp", "BaseUrl": llama.url, "ApiKey": None, "ModelId": None}
    example.configure(
        Llm=server | {"ResponseFormat": "json_schema", "MaxTokens": 100}, Gate={"MinPassRate": 0}
    )
    first = example.shell("run", "--json")
    answers = results(first)
    assert calls(first) == {"sent": len(answers), "cached": 0}

    # The server holds every answer to the schema, but cannot make it end in time.
    whole = answers.query("ending == 'complete'")
    assert len(whole) > 0
    assert whole.structured.all()
    assert calls(example.shell("run", "--json")) == {"sent": 0, "cached": len(answers)}
