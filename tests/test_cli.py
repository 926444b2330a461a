"""The command line itself, and the package that carries it."""

import os
import pty
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from docs.reference import ROOT
from tests.support.project import COMMAND


def imported(project, *arguments):
    report = project.shell(*arguments, PYTHONPROFILEIMPORTTIME="1").err
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def test_help_and_direct_import_only_what_they_use(project):
    project.workload()
    assert not imported(project, "--help") & {"prefect", "pydantic", "pyarrow", "httpx"}
    modules = imported(project, "run", "--direct")
    assert "pyarrow" in modules
    assert not modules & {"prefect", "pandas"}


def test_version_completion_and_bad_usage(project):
    assert project.shell("--version").out.strip() == version("promptab")
    assert "4 a bug in promptab" in " ".join(project.cli("--help").out.split())
    script = project.cli("completion", "bash").out
    assert "rollback" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    done = project.shell("run", "--moc")
    assert (done.code, done.out, "--mock" in done.err) == (2, "", True)


def test_init_overwrites_nothing(project):
    project.write("prompts/support_triage_v1.txt", "Mine.")
    done = project.cli("init")
    assert "kept  prompts/support_triage_v1.txt" in done.out
    assert project.read("prompts/support_triage_v1.txt") == "Mine."
    assert project.run("--mock").code == 0


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(project, server, is_terminal):
    project.workload(2)
    server.set(latency_ms=300)
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    command = [*COMMAND, "run", "--direct"]
    subprocess.run(
        command,
        cwd=project.root,
        env=os.environ | {"TERM": "xterm"},
        stdout=subprocess.DEVNULL,
        stderr=theirs,
    )
    shown = os.read(ours, 100_000).decode(errors="replace")
    os.close(ours)
    os.close(theirs)
    assert "━" in shown if is_terminal else shown == "4 of 4 calls answered.\n"


def test_the_wheel_holds_the_package_alone_with_its_example(project, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        tops = {name.split("/")[0] for name in wheel.namelist()}
        wheel.extractall(tmp_path / "site")
    assert tops == {"promptab", f"promptab-{version('promptab')}.dist-info"}
    (tmp_path / "site/promptab/example/prompts/only_in_the_wheel.txt").write_text("A prompt.")
    for command in (["init"], ["run", "--direct", "--mock"], ["report", "--format", "html"]):
        done = project.shell(*command, PYTHONPATH=str(tmp_path / "site"))
        assert done.code == 0, done.err
    assert "only_in_the_wheel" in done.out
    assert (project.root / "flows/nightly.py").exists()
    for example in (ROOT / "examples").iterdir():
        packed = tmp_path / "site/promptab/example/examples" / example.name
        assert (packed / "cases.yaml").exists() and len([*packed.glob("prompts/*")]) == 2


def test_a_full_disk_under_standard_output_is_no_verdict(project):
    project.workload()
    project.run()
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*COMMAND, "report"], cwd=project.root, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_a_progress_line_is_not_repeated(project, server, monkeypatch):
    monkeypatch.setattr("promptab.cli.progress.SECONDS_BETWEEN_LINES", 0.01)
    project.workload(2)
    server.set(latency_ms=200)
    lines = project.run().err.splitlines()
    assert len(lines) == len(set(lines)) > 1 and lines[-1] == "4 of 4 calls answered."
