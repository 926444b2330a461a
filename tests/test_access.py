"""Passwords and private folders, where no Prefect server is needed. test_serve.py has the rest."""

import os
from base64 import b64encode

import pytest

from tests.support.serving import HOME, free_port


@pytest.fixture
def repository(project, server):
    project.workload()
    project.commit()
    server.pages["/v1/events"] = {}
    return project


def name_server(project, monkeypatch, place, url):
    if place == "PREFECT_API_URL":
        monkeypatch.setenv(place, url)
    else:
        project.configure(Prefect={"ApiUrl": url})


def authorization(server):
    (head,) = server.heads
    headers = dict(line.split(": ", 1) for line in head.strip().splitlines()[1:])
    return headers.get("Authorization")


@pytest.mark.parametrize("place", ["Prefect.ApiUrl", "PREFECT_API_URL"])
@pytest.mark.parametrize(
    "url",
    [
        "http://me:hunter/2@127.0.0.1:{}/api",
        "http://me:hunter[2]@127.0.0.1:{}/api",
        "http://me:hunter]@2@127.0.0.1:{}/api",
        "http://me:hunter#2?@127.0.0.1:{}/api",
        "me:hunter//2@127.0.0.1:{}/api",
        "http://me:hunter{}",
        "http://127.0.0.1:{}/api?password=hunter2",
    ],
)
def test_a_password_in_the_address_is_never_printed(repository, monkeypatch, place, url):
    name_server(repository, monkeypatch, place, url.format(free_port()))
    done = repository.cli("hook", "emit")
    assert (done.code, "hunter" in done.err) == (2, False)
    assert place in done.err or "is not listening" in done.err


@pytest.mark.parametrize(("written", "meant"), [("a[b]@c", "a[b]@c"), ("a%2Fb", "a/b")])
def test_a_password_in_the_address_is_sent(repository, server, monkeypatch, written, meant):
    monkeypatch.setenv("PREFECT_API_URL", server.url.replace("//", f"//me:{written}@"))
    assert repository.cli("hook", "emit").code == 0
    assert authorization(server) == f"Basic {b64encode(f'me:{meant}'.encode()).decode()}"


def test_another_server_gets_no_password_that_is_not_its_own(repository, server, monkeypatch):
    repository.write(f"{HOME}/password.txt", "generated")
    name_server(repository, monkeypatch, "Prefect.ApiUrl", server.url)
    monkeypatch.setenv("PREFECT_SERVER_API_AUTH_STRING", "for serve")
    monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{free_port()}/api")
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "for that address")
    assert repository.cli("hook", "emit").code == 0
    assert authorization(server) is None


def test_a_password_that_prefect_cannot_check_is_refused(repository, monkeypatch):
    monkeypatch.setenv("PREFECT_SERVER_API_AUTH_STRING", "me:gehéim")
    done = repository.cli("run")
    assert (done.code, "ASCII" in done.err, "gehéim" in done.err) == (2, True, False)


def test_a_home_that_another_account_owns_is_refused(repository, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    done = repository.cli("hook", "emit")
    assert (done.code, "another account owns it" in done.err) == (2, True)
