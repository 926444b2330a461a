"""Stored runs that are very large, or damaged."""

import pyarrow.parquet
import pytest

import promptab
from promptab.errors import StorageError
from tests.support.cases import ASKED, use_cases

READERS = {
    "results": [promptab.Run.results, promptab.Run.outcomes],
    "summary": [promptab.Run.leaderboard],
    "cases": [promptab.Run.cases, promptab.Run.case_hashes],
}


def run_on(project, cases, text):
    async def model(messages):
        return text

    project.configure(Contract={"Format": "text"})
    use_cases(project, [case | {"MustContainKeywords": "end"} for case in cases])
    return promptab.evaluate(project.root, model=model)


@pytest.mark.parametrize("length", [1_040_000, 3_000_000])
def test_a_very_long_message_and_answer_are_stored_and_reported(project, length):
    text = "word " * (length // 5) + "end"
    run = run_on(project, [ASKED | {"UserMessage": text}, ASKED | {"Id": "B"}], text)
    assert run.ranking[0].passed == 2
    assert list(run.results().response) == [text, text] and run.cases().message[0] == text
    for form in ("text", "json", "markdown", "html", "junit"):
        assert project.cli("report", "--format", form).code == 0
    assert project.cli("report", "--case", "A").out.count("word") == 2 * (length // 5)


def test_a_row_group_is_bounded_in_bytes(project):
    cases = [{"UserMessage": str(number)} for number in range(24)]
    run = run_on(project, cases, "a" * 900_000 + " end")
    assert pyarrow.parquet.read_metadata(run.folder / "results.parquet").num_row_groups > 1
    assert [row["passed"] for row in run.rows("results")] == [True] * 24


@pytest.fixture
def runs(project):
    """Three runs, newest first."""
    project.workload(3, [1])
    return [promptab.evaluate(project.root) for _ in range(3)][::-1]


def replace_bytes(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize("table", READERS)
def test_a_changed_table_is_noticed_however_it_is_read(runs, table):
    replace_bytes(runs[0].folder / f"{table}.parquet", b"parquet-cpp", b"parquet-cpq")
    for read in [*READERS[table], lambda run: next(run.rows(table))]:
        with pytest.raises(StorageError, match=f"{table}.parquet: .*checksum"):
            read(runs[0])


def test_a_run_without_its_checksums_is_damaged(project, runs):
    (runs[0].folder / "checksums.sha256").unlink()
    with pytest.raises(StorageError, match=r"checksums\.sha256"):
        promptab.load_run(project=project.root).results()


DAMAGE = {
    "cut short": lambda path: path.write_text("{"),
    "not text": lambda path: path.write_bytes(b"\xff"),
    "gone": lambda path: path.unlink(),
    "another number": lambda path: replace_bytes(path, b'"pass_rate": 1.0', b'"pass_rate": 0.1'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_run_is_skipped_and_named_unless_it_is_asked_for(project, runs, damage):
    last, *sound = runs
    DAMAGE[damage](last.folder / "summary.json")
    done = project.cli("history")
    assert done.code == 0 and last.id in done.err
    assert [run.id in done.out for run in runs] == [False, True, True]
    with pytest.warns(UserWarning, match=last.id):
        assert [run.id for run in promptab.load_runs(project.root)] == [run.id for run in sound]
    for name in (None, last.id):
        with pytest.raises(StorageError, match=r"summary\.json"):
            promptab.load_run(name, project.root)


def test_a_report_names_the_damaged_run_that_its_trend_leaves_out(project, runs, caplog):
    (runs[1].folder / "summary.json").write_text("{")
    assert project.cli("report", "--format", "html").code == 0
    assert runs[1].id in caplog.text
