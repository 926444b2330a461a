"""Where a model's weights cannot be known, cached answers alone do not carry a promotion."""

import pytest

from tests.support import known
from tests.support.known import Known, crown, refusal, run


@pytest.fixture
def model(project, server):
    model = Known(server)
    model.sizes["big"] = None
    known.set_up(project)
    return model


def test_a_run_that_asked_everything_itself_is_promoted_without_a_call(project, server, model):
    run(project, v1="Triage.")
    server.take()
    assert project.cli("promote").code == 0
    assert server.take() == []


def test_cached_answers_are_promoted_once_a_few_have_been_asked_again(project, server, model):
    run(project, v1="Triage.")
    assert project.run().json["calls"]["sent"] == 0
    server.take()
    assert project.cli("promote").code == 0
    assert len(server.take()) == 16


def test_weights_that_are_known_need_no_second_look(project, server, model):
    model.sizes["big"] = 1
    run(project, v1="Triage.")
    project.run()
    server.stop()
    assert project.cli("promote").code == 0


def test_a_challengers_cached_passes_from_other_weights_are_refused(project, model):
    run(project, v1="Triage.")
    model.loses["big"] = set(range(30))
    assert project.run().passed == {"v1": 60}
    assert "asked again, v1 fails T" in refusal(project, "promote", "--force", "--reason", "Now")
    assert project.run("--fresh").passed == {"v1": 30}
    assert known.promote(project)["pass_rate"] == 0.5


def test_a_champions_cached_failures_from_other_weights_are_refused(project, model):
    model.loses["big"] = set(range(20))
    crown(project, v1="Triage.")
    model.loses["big"] = set()
    assert run(project, v2="miss=50-55").passed == {"v1": 40, "v2": 55}
    assert "asked again, v1 passes T" in refusal(project, "promote")


def test_with_the_server_off_such_a_run_is_not_promoted(project, server, model):
    run(project, v1="Triage.")
    project.run()
    server.stop()
    assert "a few must be asked again" in refusal(project, "promote", code=3)
