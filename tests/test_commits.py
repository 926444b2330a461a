"""What a commit's run evaluates, and the hook that asks for it. test_serve.py joins the two."""

import shutil
import subprocess

import pytest

from promptab.errors import InputError
from promptab.inputs.project import open_project
from promptab.orchestration.serve.pinning import deployed_settings, pins, require_pinned_code
from promptab.pipeline.commits import change_in, project_at
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from tests.support.project import Project


@pytest.fixture
def repository(project, server):
    project.workload(40, skills=[0.85, 1])
    settings = project.read("appsettings.json")
    del settings["Experiment"]["PromptFiles"]
    project.write("appsettings.json", settings)
    project.configure(Prefect={"ApiUrl": server.url})
    project.write(".gitignore", ".promptab/\n")
    server.pages["/v1/events"] = {}
    project.commit("Start")
    return project


def evaluated(project):
    config = project.root / "appsettings.json"
    at = project_at(config, change_in(project.root, "HEAD"), deployed_settings(config), live=True)
    with Runner(load_experiment(at), Options(trigger="commit")) as runner:
        return run_direct(runner).summary


def events(server):
    return sum(head.startswith("POST /v1/events") for head in server.heads)


def test_the_first_commit_has_no_baselines(repository):
    summary = evaluated(repository)
    assert (summary.status, summary.edits) == ("passed", [])
    assert "triage_v1 is new" in summary.remarks[0]


def test_new_renamed_and_deleted_prompts(repository):
    repository.git("mv", "prompts/triage_v2.txt", "prompts/best.txt")
    repository.write(
        "prompts/best.txt", repository.read("prompts/best.txt").replace("Version", "Take")
    )
    repository.git("rm", "prompts/triage_v1.txt")
    repository.write("prompts/new.txt", "skill=0.5")
    repository.commit()
    repository.write("data/cases.json", "not committed")
    summary = evaluated(repository)
    assert [(edit.variant, edit.baseline) for edit in summary.edits] == [("best", "best@parent")]
    assert sorted(standing.id for standing in summary.variants) == ["best", "best@parent", "new"]
    assert "triage_v1.txt was deleted or renamed." in summary.remarks


def test_a_touched_prompt_runs_even_if_the_settings_do_not_list_it(repository):
    repository.configure(Experiment={"PromptFiles": ["triage_v2.txt"]})
    repository.write("prompts/extra.txt", "skill=0.5")
    repository.commit()
    assert [standing.id for standing in evaluated(repository).variants] == ["triage_v2", "extra"]


@pytest.mark.parametrize(
    ("wrong", "settings", "reason"),
    [
        (12, {"MinPassRate": 0.1}, "significantly worse"),
        (2, {"MinPassRate": 0.97}, "under the floor"),
        (1, {"MinPassRate": 0.1}, "breaks critical T-000000"),
    ],
)
def test_a_harmful_edit_fails_though_another_variant_passes(
    repository, server, wrong, settings, reason
):
    cases = repository.read("data/cases.json")
    cases[0]["Critical"] = wrong == 1
    repository.write("data/cases.json", cases)
    repository.configure(Gate=settings)
    repository.write("prompts/triage_v1.txt", "Good.")
    repository.commit()
    repository.write("prompts/triage_v1.txt", "Harmful.")
    repository.commit()
    harmed = [
        [
            {"role": "system", "content": "Harmful."},
            {"role": "user", "content": case["UserMessage"]},
        ]
        for case in cases[:wrong]
    ]
    server.script = lambda body: "no" if body["messages"] in harmed else None
    summary = evaluated(repository)
    assert (summary.winner, summary.status) == ("triage_v2", "failed")
    (only,) = summary.gate.reasons
    assert reason in only


def test_the_hook_emits_for_the_experiments_files_alone(repository, server):
    assert repository.cli("hook", "install").code == 0
    repository.cli("hook", "install")
    for name, count in [
        ("README.md", 0),
        ("prompts/README.md", 0),
        ("prompts/triage_v1.txt", 1),
        ("data/cases.json", 2),
        ("appsettings.json", 3),
    ]:
        with (repository.root / name).open("a") as file:
            file.write("\n")
        repository.commit()
        assert events(server) == count, name


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff"])
def test_a_merge_emits_once_for_all_that_it_brings(repository, server, how):
    repository.git("switch", "--create", "side")
    repository.write("prompts/triage_v1.txt", "Edited.")
    repository.commit()
    repository.write("README.md", "The last commit touches no prompt.")
    repository.commit()
    repository.git("switch", "main")
    repository.cli("hook", "install")
    repository.git("merge", how, "--no-edit", "side")
    assert events(server) == 1


@pytest.mark.parametrize(
    "script", ["#!/bin/sh\ntouch ran\nexit 0\n", "#!/usr/bin/env python3\nopen('ran', 'w')\n"]
)
def test_an_existing_hook_under_hooks_path_keeps_running(repository, server, script):
    repository.git("config", "core.hooksPath", "my hooks")
    repository.write("my hooks/post-commit", script).chmod(0o755)
    repository.cli("hook", "install")
    repository.cli("hook", "install")
    repository.write("prompts/triage_v1.txt", "Edited.")
    repository.commit()
    assert ((repository.root / "ran").exists(), events(server)) == (True, 1)


def test_with_no_server_the_hook_says_one_line_and_the_commit_stands(repository, server):
    repository.cli("hook", "install")
    server.stop()
    repository.write("prompts/triage_v1.txt", "Edited.")
    done = subprocess.run(
        ["git", "commit", "-qam", "Edit"], cwd=repository.root, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "is not evaluated" in line) == (0, True)
    assert repository.cli("hook", "emit").code == 2


def test_a_rebase_onto_a_prompt_edit_emits(repository, server):
    repository.git("branch", "side")
    repository.write("prompts/triage_v1.txt", "Edited.")
    repository.commit()
    repository.git("switch", "side")
    repository.write("README.md", "No prompt.")
    repository.commit()
    assert repository.cli("hook", "emit", "--base", "main").code == 0
    assert events(server) == 0
    repository.cli("hook", "install")
    repository.git("rebase", "main")
    assert events(server) == 1


def test_a_shared_hooks_folder_acts_in_this_repository_alone(repository, server, tmp_path):
    repository.git("config", "core.hooksPath", str(tmp_path / "hooks"))
    repository.cli("hook", "install")
    other = Project(shutil.copytree(repository.root, tmp_path / "other"), server.url)
    for project, count in [(other, 0), (repository, 1)]:
        project.write("prompts/triage_v1.txt", "Edited.")
        project.commit()
        assert events(server) == count


@pytest.mark.parametrize("file", ["checks.py", "helper.py", "optional.py", "helper/__init__.py"])
def test_a_commit_cannot_change_the_code_of_a_check_under_serve(repository, monkeypatch, file):
    repository.write("checks.py", "import helper\ndef fine(answer, case): return True")
    repository.write("helper.py", "try: import optional\nexcept ImportError: pass")
    repository.configure(Contract={"Checks": ["checks.py:fine"]})
    project = open_project(repository.root)
    for name, value in pins(project).items():
        monkeypatch.setenv(name, value)
    require_pinned_code(project)
    repository.write(file, "raise SystemExit")
    with pytest.raises(InputError, match=f"{file} has changed .* restart"):
        require_pinned_code(project)
