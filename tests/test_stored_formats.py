"""What an earlier promptab stored must open in this one.

stored/v1 stands for users' files. If a change breaks it, fix the change and leave those files.
"""

import contextlib
import json
import re
import shutil
import sqlite3
from pathlib import Path

import pyarrow.parquet
import pytest

import promptab
from promptab.decision.summary import Comparison, Drift, Setup, SincePromotion, Standing, Summary
from promptab.inputs.project import open_project
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from promptab.store import tables
from promptab.store.champion import ChampionRecord, Promotion, Rollback
from promptab.store.lock import Lock
from promptab.text import digest

HERE = Path(__file__).parent
TABLES = ("results", "summary", "cases")


@pytest.fixture
def old(project):
    """A nightly run of two prompts, both promoted, and then a rollback."""
    shutil.copytree(HERE / "stored/v1", project.root, dirs_exist_ok=True)
    return promptab.load_run(project=project.root)


def documented(heading):
    page = (HERE.parent / "docs/formats.md").read_text("utf-8")
    section = page.partition(f"# {heading}\n")[2].partition("\n#")[0]
    return set(re.findall(r"`([^`]+)`", section))


def test_a_stored_run_opens_whole(project, old):
    stored = json.loads((old.folder / "summary.json").read_text("utf-8"))
    assert old.summary.model_dump(mode="json", exclude_unset=True) == stored | {
        "results_path": str(old.folder / "results.parquet")
    }
    assert old.leaderboard().set_index("variant_id").pass_rate.to_dict() == {"v2": 1, "v1": 0.5}
    assert old.results().groupby("variant_id").passed.sum().to_dict() == {"v2": 4, "v1": 2}
    assert old.case_hashes() == project.read("appsettings.lock.json")["cases"]


@pytest.mark.parametrize("kind", ["text", "json", "markdown", "html", "junit"])
def test_a_stored_run_reports_in_every_format(project, old, kind):
    done = project.cli("report", "--format", kind)
    assert done.code == 0
    assert "T-1" in done.out


def test_the_cache_still_hits_and_the_lock_still_holds(project, old):
    done = project.run("--offline")
    assert (done.code, done.json["calls"]) == (0, {"sent": 0, "cached": 8})
    assert done.passed == {"v2": 2, "v1": 1}
    new = promptab.load_run(project=project.root)
    for table in TABLES:
        for was, now in zip(old.rows(table), new.rows(table), strict=True):
            for name in was.keys() - {"run_id", "cached", "notes"}:
                assert now[name] == pytest.approx(was[name]), name


def test_the_promotion_record_still_verifies_and_grows(project, old):
    assert project.cli("verify").out.startswith("Verified: v1")
    assert promptab.champion(project.root) == "Triage the ticket. skill=0"
    history = project.read("appsettings.champion.json")["history"]
    assert project.cli("promote").code == project.cli("verify").code == 0
    *earlier, _ = project.read("appsettings.champion.json")["history"]
    assert earlier == history


def test_an_entry_keeps_and_seals_the_keys_of_a_later_release(project):
    project.workload(2, [1])
    project.run()
    project.cli("promote")
    record = project.read("appsettings.champion.json")
    (entry,) = record["history"]
    entry |= {"basis": "no_worse", "tries": 0, "holdout": {"confirmed": True, "note": None}}
    entry["prompt"]["forked_from"] = {"id": "triage_v0"}
    entry["setup"]["tools"] = []
    # Nor may an entry gain a key that it was written without.
    del entry["excluded_cases"], entry["seal"]
    entry["seal"] = digest(["", json.dumps(entry, sort_keys=True)])
    project.write("appsettings.champion.json", record)
    assert "shown no worse" in project.cli("verify").out

    project.write("prompts/triage_v1.txt", "Triage it.")
    project.run()
    assert project.cli("promote").code == project.cli("verify").code == 0
    record = project.read("appsettings.champion.json")
    assert record["history"][0] == entry
    record["history"][0]["setup"]["tools"] = ["search"]
    project.write("appsettings.champion.json", record)
    assert "entry 1 was changed" in project.cli("verify").err


def test_the_baseline_night_is_still_found(project, old):
    experiment = load_experiment(open_project(project.root))
    with Runner(experiment, Options(trigger="nightly", offline=True)) as runner:
        drift = run_direct(runner).summary.drift
    assert [(night.baseline_run, night.cases) for night in drift] == [(old.id, 2)] * 2


def test_every_format_carries_its_version_and_no_absolute_path(project):
    project.workload(2, [1])
    project.cli("freeze")
    run = promptab.evaluate(project.root)
    project.cli("promote")
    for path in [run.folder / "summary.json", *project.root.glob("appsettings.*.json")]:
        assert json.loads(path.read_text())["version"] == (1 if ".lock" in path.name else 2)
        assert str(project.root) not in path.read_text()
    for table in TABLES:
        schema = pyarrow.parquet.read_schema(run.folder / f"{table}.parquet")
        assert schema.metadata[b"promptab_version"] == b"2"
    with contextlib.closing(sqlite3.connect(project.root / ".promptab/answers.sqlite")) as cache:
        assert cache.execute("PRAGMA user_version").fetchone() == (2,)


def test_state_of_a_newer_version_is_refused(project, old):
    for path, command in [
        (old.folder / "summary.json", "report"),
        (project.root / "appsettings.champion.json", "verify"),
    ]:
        path.write_text('{"version": 3}')
        done = project.cli(command)
        assert done.code != 0
        assert f"{path.name}: from a newer promptab" in done.err


@pytest.mark.parametrize("content", [None, b"", b"not Parquet"])
def test_a_damaged_table_is_named(project, old, content):
    path = old.folder / "results.parquet"
    path.unlink() if content is None else path.write_bytes(content)
    assert "results.parquet: missing or damaged" in project.cli("promote").err
    with pytest.raises(promptab.PromptabError, match="missing or damaged"):
        old.results()


def test_a_damaged_earlier_run_does_not_stop_a_later_report(project, old):
    (old.folder / "summary.json").write_text("{")
    assert project.run("--offline").code == project.cli("report", "--format", "html").code == 0
    assert "summary.json: damaged" in project.cli("report", old.id).err


def test_a_run_that_cannot_be_written_leaves_no_part(project, old, monkeypatch):
    def full_disk(folder, *_):
        (folder / "results.parquet").write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tables, "write_tables", full_disk)
    done = project.run("--offline")
    assert done.code == 2
    assert "No space left on device" in done.err
    assert list(project.root.rglob("results.parquet")) == [old.folder / "results.parquet"]


@pytest.mark.parametrize(
    ("heading", "records"),
    [
        ("The JSON summary", [Summary, Standing, Comparison, Drift, Setup, SincePromotion]),
        ("The dataset lock", [Lock]),
        ("The promotion record", [ChampionRecord, Promotion, Rollback]),
    ],
)
def test_the_docs_name_every_key(heading, records):
    assert {key for record in records for key in record.model_fields} <= documented(heading)


def test_the_docs_name_every_column(project):
    project.workload(1, [1])
    project.write("checks.py", "def polite(answer, case):\n    return True\n")
    project.configure(Contract={"Checks": ["checks.py:polite"]})
    run = promptab.evaluate(project.root)
    for table in TABLES:
        columns = {
            re.sub("category|priority", "<field>", name).replace("polite", "<rubric>")
            for name in next(run.rows(table))
        }
        assert columns <= documented(f"{table}.parquet")


@pytest.mark.parametrize(("kind", "code"), [("label", 0), ("exact", 2)])
def test_the_lock_sees_a_labels_letter_case_only_where_it_counts(project, kind, code):
    project.workload(1, [1])
    project.configure(Contract={"Format": "text", "Match": {"answer": {"As": kind}}})
    project.write("data/cases.json", [{"UserMessage": "Code?", "ExpectedAnswer": "aB"}])
    assert project.cli("freeze").code == 0
    project.write("data/cases.json", [{"UserMessage": "Code?", "ExpectedAnswer": "AB"}])
    assert project.cli("check").code == code
