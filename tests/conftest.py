import os

import pytest
from hypothesis import settings

from tests.support.project import Project
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def no_settings_of_this_machine():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("PROMPTAB_", "PREFECT_", "GIT_")):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "tester")
            patch.setenv(f"GIT_{role}_EMAIL", "tester@example.com")
        yield


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def project(tmp_path, server):
    """An empty folder. `project.workload()` fills it with an experiment for `server`."""
    return Project(tmp_path / "project", server.url)


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr("promptab.model.retries.ROUND_DELAYS", [0.01])
    monkeypatch.setattr("promptab.model.server.BRIEF_DELAYS", [0.001, 0.001])
