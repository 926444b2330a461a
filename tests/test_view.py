"""`promptab view`, over HTTP and in a browser."""

import re
import shutil
import socket
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect

from promptab.inputs.project import open_project
from promptab.viewer import pages, site
from tests.support.browser import chromium
from tests.support.project import COMMAND
from tests.support.serving import until
from tests.support.viewing import Viewing, copy_run

RUNS = ".promptab/runs/appsettings"
expect.set_options(timeout=30_000)


@pytest.fixture
def first(project):
    """The id of a stored run."""
    project.workload(cases=12, skills=[1.0])
    return project.run().json["run_id"]


@pytest.fixture
def page():
    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def edit(project, skill):
    project.write("prompts/triage_v1.txt", f"Classify the ticket. skill={skill}")
    return project.run().json


def stored(project):
    return {p: p.read_bytes() for p in (project.root / RUNS).rglob("*") if p.is_file()}


def test_only_its_user_and_its_own_pages_can_read_and_nobody_can_write(project, first):
    before = stored(project)
    with Viewing(project) as view:
        listening = psutil.Process(view.process.pid).net_connections()
        assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
        assert view.launcher.stat().st_mode & 0o077 == 0
        assert view.launcher.parent.stat().st_mode & 0o077 == 0

        got, head = view.http.get(""), view.http.head("")
        assert (got.status_code, first in got.text) == (200, True)
        assert (head.content, int(head.headers["Content-Length"])) == (b"", len(got.content))
        assert got.headers["Referrer-Policy"] == "no-referrer"
        assert view.http.get("", headers={"Host": "localhost:9"}).status_code == 200

        foreign = [
            {"Host": "other.example"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:9"},
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        ]
        refused = [view.http.get("", headers=headers) for headers in foreign]
        for path in ("/", "/runs", "/status", "//", f"/{view.secret[:-1]}/", "/é/"):
            refused.append(view.http.get(view.origin + path))
        for response in refused:
            assert response.status_code == 403
            assert first not in response.text and view.secret not in response.text
        for method in ("POST", "PUT", "DELETE"):
            assert view.http.request(method, "").status_code == 405
        for path in (
            "appsettings.json",
            "..%2Fappsettings.json",
            f"{first}/summary.json",
            f"?run=../appsettings/{first}",
            "?against=%3Cb%3E%00",
        ):
            missing = view.http.get(f"{view.origin}/{view.secret}/{path}")
            assert (missing.status_code, "<b>" in missing.text) == (404, False)
        assert view.stop() == 0
    assert view.secret not in view.said and "Traceback" not in view.said
    assert not view.launcher.exists()
    assert stored(project) == before


def test_the_browser_is_opened_without_the_secret_in_its_command(project, first):
    browser = project.write("browser", '#!/bin/sh\necho "$@" > draft; mv draft opened\n')
    browser.chmod(0o700)
    with Viewing(project, first[-7:], BROWSER=str(browser)) as view:
        until((project.root / "opened").exists)
        assert project.read("opened").strip() == view.launcher.as_uri()
        assert view.address.endswith(f"/?run={first}")


def test_a_pipe_gets_the_whole_address_before_any_large_library_is_loaded(project, first):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "view", first, "--no-open"]
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=project.root, **pipe) as process:
        try:
            said = [next(process.stdout)]
            while "The reports are at" not in said[-1]:
                said.append(next(process.stdout))
        finally:
            process.kill()
    *imported, address = (line.split()[-1] for line in said)
    assert address.endswith(f"/?run={first}")
    assert "pydantic" in imported
    assert {"prefect", "pandas", "scipy"}.isdisjoint(imported)


def test_a_taken_port_and_an_unknown_run_are_refused(project, first):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = project.cli("view", "--no-open", "--port", taken.getsockname()[1])
    assert (done.code, "choose another with --port" in done.err) == (2, True)
    done = project.cli("view", "nothing", "--no-open")
    assert (done.code, "fits no stored run" in done.err) == (2, True)


def test_the_list_has_every_run_once_and_names_the_damaged(project, first):
    names = [first, *copy_run(project.root / RUNS / first, 60)]
    project.write(f"{RUNS}/{names[1]}/summary.json", "{")
    project.write(f"{RUNS}/{names[2]}/results.parquet", "")
    with Viewing(project) as view:
        texts = [view.http.get("runs", params={"page": n}).text for n in (1, 2, "²")]
        listed = re.findall(r'href="\./\?run=([\w-]+)"', texts[0] + texts[1])
        assert listed == [first, *names[2:]]
        assert f"{names[1]}/summary.json: damaged" in texts[0]
        assert texts[2] == texts[0]
        assert "results.parquet: damaged" in view.http.get("", params={"run": names[2]}).text
        same = view.http.get("", params={"run": first, "against": first})
        assert (same.status_code, "Both runs are" in same.text) == (400, True)


def test_a_result_of_blame_refreshes_the_report(project, first):
    edit(project, 0.5)
    with Viewing(project) as view:
        status, report = view.http.get("status").json(), view.http.get("").text
        assert status["stamp"] in report
        assert project.cli("blame").code == 0
        stamp = view.http.get("status").json()["stamp"]
        assert stamp != status["stamp"] and stamp in view.http.get("").text


def test_reports_are_cached_within_a_bound(project, first, monkeypatch):
    a, b, c = copy_run(project.root / RUNS / first, 3)
    made = []
    monkeypatch.setattr(pages, "report", lambda view, *_: made.append(view.run) or b"x" * 10)
    monkeypatch.setattr(site, "MOST_BYTES_CACHED", 25)
    served = site.Site(open_project(project.root), explain=None)
    for run in (a, b, a, c, a, b):
        served.get("", {"run": run})
    assert made == [a, b, c, b]


def test_the_latest_page_follows_new_runs_and_a_chosen_one_stays(project, page):
    project.workload(cases=12, skills=[1.0])
    with Viewing(project) as view:
        assert "No run is stored yet" in view.said
        page.goto(view.launcher.as_uri())
        expect(page.get_by_role("heading", name="No run yet")).to_be_visible()
        first = project.run().json["run_id"]
        expect(page).to_have_title(re.compile(first))

        page.get_by_role("searchbox").fill("T-000003")
        page.wait_for_url(re.compile("#.*T-000003"))
        second = edit(project, 0.5)["run_id"]
        expect(page).to_have_title(re.compile(second))
        expect(page.get_by_role("searchbox")).to_have_value("T-000003")

        page.get_by_role("link", name="Stay on this one").click()
        expect(page.get_by_text(f"Staying on {second}")).to_be_visible()
        expect(page.get_by_text("There is a newer run")).to_be_hidden()
        third = edit(project, 0.8)["run_id"]
        expect(page.get_by_text("There is a newer run")).to_be_visible()
        assert second in page.title()
        page.get_by_role("link", name="Show the latest").click()
        expect(page).to_have_title(re.compile(third))
        expect(page.get_by_role("searchbox")).to_have_value("T-000003")

        shutil.rmtree(project.root / RUNS / third)
        expect(page).to_have_title(re.compile(second))
        view.stop()
        expect(page.get_by_text("has stopped")).to_be_visible()


def test_the_list_says_what_an_edit_broke_and_compares_any_two(project, first, page):
    with Viewing(project) as view:
        page.goto(f"{view.address}runs")
        rows = page.locator("tbody tr")
        expect(rows).to_have_count(1)
        second = edit(project, 0.5)
        passed = second["variants"][0]["passed"]
        for words in ("failed", "triage_v1", f"{passed} of 12", f"broke {12 - passed}, fixed 0"):
            expect(rows.first).to_contain_text(words)
        project.run("--mock", "--limit", 3)
        expect(rows.first).to_contain_text("trial mock")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        rows.nth(1).get_by_role("link", name="Compare").click()
        rows.nth(2).get_by_role("link", name="Compare with this").click()
        expect(page).to_have_url(f"{view.address}?run={second['run_id']}&against={first}")
        expect(page.get_by_text(f"Against the run {first}")).to_be_visible()
        expect(page.locator("#changes")).to_contain_text(f"0 fixed, {12 - passed} broken")
