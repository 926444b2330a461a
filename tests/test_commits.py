"""What a commit's run evaluates, and the hook that asks for it. test_serve.py joins the two."""

import shutil
import subprocess

import pandas
import pytest

from promptab.errors import InputError
from promptab.inputs.project import open_project
from promptab.orchestration.serve.pinning import deployed_settings, pins, require_pinned_code
from promptab.pipeline.commits import change_in, project_at, touches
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


def at_head(project, live=True):
    config = project.root / "appsettings.json"
    return project_at(config, change_in(project.root, "HEAD"), deployed_settings(config), live)


def evaluated(project):
    with Runner(load_experiment(at_head(project)), Options(trigger="commit")) as runner:
        return run_direct(runner).summary


def is_touched(project):
    project.commit()
    committed = at_head(project, live=False)
    return touches(committed, committed.change)


def pin(project, monkeypatch, live=True):
    """Do as `serve` does for its worker."""
    for name, value in pins(open_project(project.root, live=live)).items():
        monkeypatch.setenv(name, value)


def include(project, name):
    first, *others = project.read("data/cases.json")
    project.write("data/cases.json", [first | {"Variables": {"policy": {"File": name}}}, *others])


def link(path, target):
    path.unlink(missing_ok=True)
    path.symlink_to(target)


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
    pin(repository, monkeypatch)
    require_pinned_code(project)
    repository.write(file, "raise SystemExit")
    with pytest.raises(InputError, match=f"{file} has changed .* restart"):
        require_pinned_code(project)


@pytest.mark.parametrize("serves_live", [True, False])
def test_a_commit_cannot_change_the_code_of_a_model_function(repository, monkeypatch, serves_live):
    repository.write("app.py", "import helper\ndef answer(messages): return helper.TEXT")
    repository.write("helper.py", "TEXT = 'Hello'")
    repository.configure(Models={"app": {"Function": "app.py:answer"}})
    repository.commit()
    pin(repository, monkeypatch, serves_live)
    for live in (True, False):
        require_pinned_code(at_head(repository, live))
    repository.write("helper.py", "raise SystemExit")
    repository.commit()
    with pytest.raises(InputError, match=r"helper\.py has changed .* restart"):
        require_pinned_code(at_head(repository))


def test_an_edited_template_meets_its_parent_on_each_deployed_model(
    repository, server, monkeypatch
):
    def write_prompt(skill):
        turns = [("system", f"skill={skill}"), ("user", "{{ UserMessage }}")]
        lines = [f"- {{role: {role}, content: '{text}'}}" for role, text in turns]
        repository.write("prompts/chat.yaml", "\n".join(["messages:", *lines]))

    models = {"cold": {"Headers": {"X-Team": "deployed"}}, "warm": {"Temperature": 1}}
    repository.configure(Models=models)
    write_prompt(1)
    repository.commit()
    pin(repository, monkeypatch)
    write_prompt(0.1)
    repository.configure(
        Llm={"Headers": {"X-Team": "committed"}},
        Models={"cold": {"Headers": {"X-Team": "committed"}}, "app": {"Function": "app.py:f"}},
    )
    repository.commit()
    summary = evaluated(repository)
    assert {edit.variant: edit.baseline for edit in summary.edits} == {
        "chat+cold": "chat+cold@parent",
        "chat+warm": "chat+warm@parent",
    }
    assert sum("significantly worse" in reason for reason in summary.gate.reasons) == 2
    assert not any(standing.id.endswith("+app") for standing in summary.variants)
    heads = "".join(server.heads)
    assert ("deployed" in heads, "committed" in heads) == (True, False)


@pytest.mark.parametrize("suffix", ["json", "csv", "xlsx"])
def test_a_commit_of_an_included_file_or_the_tools_touches_the_experiment(
    repository, monkeypatch, suffix
):
    row = {"UserMessage": "Hi", "Policy": '{"File": "docs/now.txt"}', "ExpectedPriority": "P1"}
    table, path = pandas.DataFrame([row]), repository.root / f"data/cases.{suffix}"
    writers = {"csv": table.to_csv, "xlsx": table.to_excel}
    if suffix in writers:
        writers[suffix](path, index=False)
    else:
        include(repository, "docs/now.txt")
    repository.configure(
        Experiment={"DatasetPath": f"data/cases.{suffix}"},
        Contract={"Tools": "tools.json", "Checks": ["checks.py:fine"]},
    )
    repository.write("checks.py", "open(__file__ + '.ran', 'w')\ndef fine(answer, case): pass")
    repository.write("tools.json", [{"type": "function", "function": {"name": "book"}}])
    repository.write("docs/a.txt", "A")
    link(repository.root / "docs/now.txt", "a.txt")
    repository.commit()

    repository.write("docs/b.txt", "B")
    assert not is_touched(repository)
    assert not (repository.root / "checks.py.ran").exists()
    # From here on, reading the unchanged cases again would fail.
    monkeypatch.setattr("promptab.pipeline.included_files.read_rows", None)
    repository.write("docs/a.txt", "Edited")
    assert is_touched(repository)
    link(repository.root / "docs/now.txt", "b.txt")
    assert is_touched(repository)
    repository.git("rm", "docs/b.txt")
    assert is_touched(repository)
    repository.write("tools.json", [])
    assert is_touched(repository)


@pytest.mark.parametrize(
    ("name", "target", "written", "problem"),
    [
        ("policy.txt", "../secret.txt", "policy.txt", "not a path within the project"),
        ("docs", "..", "docs/secret.txt", "not a path within the project"),
        ("policy.txt", ".env", "policy.txt", "may hold keys"),
        ("policy.txt", "policy.txt", "policy.txt", "no such file"),
    ],
)
def test_a_link_that_only_the_commit_has_cannot_lead_a_file_value_astray(
    project, name, target, written, problem
):
    inner = Project(project.root / "inner", project.url)
    inner.workload(1)
    include(inner, written)
    project.write("secret.txt", "Outside the project")
    inner.write(".env", "KEY=1")
    link(inner.root / name, target)
    project.commit()
    (inner.root / name).unlink()
    inner.write(written, "Harmless")
    with pytest.raises(InputError, match=problem):
        load_experiment(at_head(inner))


def test_a_file_value_follows_the_commits_link_and_not_the_work_trees(repository, tmp_path):
    include(repository, "docs/policy.txt")
    repository.write("texts/policy.txt", "As committed")
    link(repository.root / "docs", "data/../texts")
    repository.commit()
    link(repository.root / "docs", tmp_path)
    case = load_experiment(at_head(repository)).dataset.cases[0]
    assert case.variables == {"policy": "As committed"}


def test_emit_names_a_settings_file_that_is_not_there(repository):
    done = repository.cli("hook", "emit", "--config", "mistyped.json")
    assert (done.code, "mistyped.json: no such file" in done.err) == (2, True)
