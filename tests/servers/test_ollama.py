"""promptab on a real Ollama server."""

import pytest

from tests.servers.experiment import (
    ALL_CACHED,
    ALL_SENT,
    MANY_BYTES,
    SHORT,
    TOO_LONG,
    calls,
    error,
    overflowed,
    results,
    write_cases,
    write_experiment,
)
from tests.servers.programs import WINDOW, Ollama, program


@pytest.fixture(autouse=True)
def ollama(project, models):
    with program(Ollama) as server:
        server.start()
        server.create("smol", models / "smol.gguf")
        write_experiment(project, Provider="ollama", BaseUrl=server.url, ModelId="smol")
        yield server


@pytest.mark.short
def test_each_overflow_is_named_and_none_is_scored_or_cached(project):
    fitting = SHORT | MANY_BYTES
    write_cases(project, fitting | TOO_LONG)
    assert overflowed(project.run()) == set(TOO_LONG)
    assert project.run("--offline").json["unanswered"] == len(TOO_LONG)

    project.configure(Experiment={"ExcludeCases": list(TOO_LONG)})
    assert calls(project.run()) == {"sent": 0, "cached": len(fitting)}


def test_overflows_are_asked_again_once_the_window_is_raised(project, ollama):
    write_cases(project, SHORT | TOO_LONG)
    project.run()

    ollama.start(window=2 * WINDOW)
    done = project.run()
    assert calls(done) == {"sent": len(TOO_LONG), "cached": len(SHORT)}
    assert set(results(done).query(f"prompt_tokens > {WINDOW}").case_id) == set(TOO_LONG)


def test_overflows_are_named_when_the_provider_is_given_as_compatible(project):
    project.configure(Llm={"Provider": "compatible"})
    write_cases(project, SHORT | TOO_LONG)
    assert overflowed(project.run()) == set(TOO_LONG)


def test_a_log_many_times_the_window_is_an_overflow(project):
    log = TOO_LONG["long-log"]["UserMessage"] * 10
    write_cases(project, SHORT | {"long-log": {"UserMessage": log}})
    assert overflowed(project.run()) == {"long-log"}


@pytest.mark.short
def test_a_rerun_sends_nothing_even_when_the_model_is_not_loaded(project, ollama):
    assert calls(project.run()) == ALL_SENT
    assert calls(project.run()) == ALL_CACHED
    ollama.start()
    assert calls(project.run()) == ALL_CACHED


def test_a_model_created_again_with_other_weights_is_asked_again(project, ollama, models):
    assert calls(project.run()) == ALL_SENT
    ollama.create("smol", models / "other.gguf")
    assert calls(project.run()) == ALL_SENT


def test_reasoning_effort_is_refused_for_a_model_that_cannot_think(project):
    project.configure(Llm={"ReasoningEffort": "high"})
    assert "ReasoningEffort" in error(project.run())
