"""promptab on a real LiteLLM proxy in front of llama.cpp."""

import pytest

from tests.servers.experiment import (
    ALL_CACHED,
    ALL_SENT,
    SHORT,
    TOO_LONG,
    calls,
    error,
    overflowed,
    write_cases,
    write_experiment,
)
from tests.servers.programs import LiteLlm, LlamaCpp, program


@pytest.fixture(scope="module")
def router(models):
    with program(LlamaCpp) as server:
        server.start("--models-dir", models)
        yield server


@pytest.fixture(scope="module")
def shared_proxy(router):
    """One proxy for the tests that leave it as it is, since it is slow to start."""
    with program(LiteLlm) as server:
        server.start(router, chat=["smol"], pool=["smol", "other"])
        yield server


@pytest.fixture(autouse=True, params=["compatible", "litellm"])
def experiment(request, project, shared_proxy):
    write_experiment(
        project,
        Provider=request.param,
        BaseUrl=shared_proxy.url,
        ApiKey=LiteLlm.key,
        ModelId="chat",
    )


def test_a_rerun_sends_nothing(project):
    assert calls(project.run()) == ALL_SENT
    assert calls(project.run()) == ALL_CACHED


def test_an_alias_is_asked_again_only_when_it_is_repointed(project, router):
    with program(LiteLlm) as proxy:
        project.configure(Llm={"BaseUrl": proxy.url})
        for model, expected in [("smol", ALL_SENT), ("smol", ALL_CACHED), ("other", ALL_SENT)]:
            proxy.start(router, chat=[model])
            assert calls(project.run()) == expected, model


def test_an_alias_that_pools_two_models_is_refused(project):
    project.configure(Llm={"ModelId": "pool"})
    message = error(project.run())
    assert "smol" in message
    assert "other" in message


def test_a_wrong_key_names_its_setting(project):
    project.configure(Llm={"ApiKey": "sk-not-the-key-of-the-proxy"})
    assert "ApiKey" in error(project.run())


def test_each_overflow_is_named(project):
    write_cases(project, SHORT | TOO_LONG)
    assert overflowed(project.run()) == set(TOO_LONG)
