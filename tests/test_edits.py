"""An edited prompt against its last run: which run that is, and how every format shows it."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import promptab
from promptab.store import last_runs, runs
from tests.support import known
from tests.support.server import completion
from tests.test_reports import HOSTILE, rendered, report

OLD, NEW = "Triage the ticket.\nmiss=0-2", "Triage the ticket.\nmiss=1-9"
SENTENCE = "Your edit to v1 broke 7 cases and fixed 1: 90.0% to 60.0%."


@pytest.fixture(autouse=True)
def models(project, server):
    known.set_up(project, 20)
    return known.Known(server)


def run(project, text=None, *options):
    return known.run(project, *options, **({"v1": text} if text else {})).json


def remarks(summary):
    return " ".join(summary["previous"]["v1"]["remarks"])


def compared_with(summary):
    return summary["previous"].get("v1", {}).get("run_id")


def test_an_edit_is_compared_with_the_stored_answers_at_no_call(project):
    first = run(project, OLD)
    assert (first["edits"], first["previous"]) == ([], {})
    done = known.run(project, v1=NEW)
    (edit,) = done.json["edits"]
    assert (done.code, done.json["calls"]["sent"]) == (0, 20)
    assert (edit["baseline"], edit["fixed_cases"]) == ("v1@previous", ["T0"])
    assert edit["broken_cases"] == [f"T{n}" for n in range(2, 9)]
    assert (compared_with(done.json), remarks(done.json)) == (first["run_id"], "")
    stored = promptab.load_run(None, project.root)
    before = [*stored.rows("previous")]
    assert [row["case_id"] for row in before if not row["passed"]] == ["T0", "T1"]
    assert {row["variant_id"] for row in before} == {"v1@previous"}
    assert before[0].keys() == next(stored.rows("results")).keys()
    assert [prompt.id for prompt in stored.summary.prompts] == ["v1"]
    assert run(project)["edits"] == []
    assert not (promptab.load_run(None, project.root).folder / "previous.parquet").exists()


@pytest.mark.parametrize("kind", ["text", "markdown", "junit", "json"])
def test_every_format_has_the_sentence_the_broken_cases_and_the_diff(project, kind):
    run(project, OLD)
    run(project, NEW)
    text = report(project, "--format", kind)
    assert all(part in text for part in (SENTENCE, "- miss=0-2", "+ miss=1-9"))
    if kind != "json":
        assert "T8: category: expected bug, got other" in text
        assert "`promptab blame v1`" in text


@pytest.mark.parametrize(("columns", "lines"), [(80, 25), (120, 60)])
def test_a_run_fits_one_screen_and_leads_with_the_verdict_and_the_edit(
    project, monkeypatch, columns, lines
):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("LINES", str(lines))
    run(project, OLD)
    project.write("prompts/v1.txt", "Triage the ticket.\n" + "Be brief.\n" * 30 + "miss=0-15")
    out = project.cli("run", "--direct").out.splitlines()
    assert sum(len(line) // columns + 1 for line in out) <= min(lines - 1, 35)
    assert out[0].startswith("Gate passed")
    assert out[1].startswith("Your edit to v1 broke 13 cases and fixed none: 90.0% to 25.0%.")
    assert "shown worse" in out[1] and "does not fail the gate" in out[1]
    assert all(part in "\n".join(out) for part in ("Winner: V1", "live", "20 sent", "5 of 20"))


def test_a_trial_does_not_swallow_the_edit(project):
    full = run(project, OLD)["run_id"]
    trial = run(project, NEW, "--limit", 5)
    assert (compared_with(trial), trial["edits"][0]["cases"]) == (full, 5)
    assert len([*promptab.load_run(None, project.root).rows("previous")]) == 5
    assert run(project, None, "--limit", 5)["edits"] == []
    assert compared_with(run(project, None, "--limit", 8)) == full
    assert compared_with(run(project)) == full


def test_each_trial_is_compared_with_the_one_before_and_a_full_run_with_none(project, monkeypatch):
    monkeypatch.setattr(last_runs, "MOST_FULL_RUNS_READ", 1)
    monkeypatch.setattr(last_runs, "MOST_TRIALS_READ", 1)
    full = run(project, OLD)["run_id"]
    run(project, None, "--limit", 5)
    second = run(project, NEW, "--limit", 5)["run_id"]
    assert compared_with(run(project, "miss=3-4", "--limit", 5)) == second
    assert compared_with(run(project)) == full
    history = project.cli("history").out
    assert history.count("(trial)") == 3
    assert re.search(r"v1 +\S\S +90.0% +95.0%", history)


@pytest.mark.parametrize("kind", ["text", "markdown", "junit"])
def test_a_trial_says_so_and_a_gain_on_failed_cases_is_no_evidence(project, kind):
    run(project, "miss=0-12")
    (edit,) = run(project, "Triage.", "--failed")["edits"]
    assert (edit["fixed"], edit["verdict"], edit["p_value"]) == (12, "inconclusive", None)
    assert "Trial passed on 12 of 20 cases" in report(project, "--format", kind)


def test_mock_incomplete_and_damaged_runs_are_passed_over(project):
    full = run(project, OLD)["run_id"]
    assert run(project, "Other.", "--mock")["edits"] == []
    assert run(project, "Another.", "--offline")["status"] == "incomplete"
    damaged = run(project, "miss=5-6")["run_id"]
    project.write(f".promptab/runs/appsettings/{damaged}/summary.json", "{")
    summary = run(project, NEW)
    assert compared_with(summary) == full
    assert f"Skipped the run {damaged}" in remarks(summary)


def test_the_search_stops_at_the_last_run_and_at_its_limit(project, monkeypatch):
    home = project.root / ".promptab/runs/appsettings"
    first = run(project, OLD)["run_id"]
    for number in range(80):
        shutil.copytree(home / first, home / f"2020-{number}")
    # The count of versions tried reads each new run once.
    run(project)
    read, reader = [], runs._read_summary
    monkeypatch.setattr(runs, "_read_summary", lambda path: read.append(path) or reader(path))
    run(project)
    assert len(set(read)) == 1
    read.clear()
    known.run(project, v2="Never run before.")
    assert len(set(read)) == last_runs.MOST_FULL_RUNS_READ


def test_damaged_answers_stop_the_comparison_and_not_the_run(project):
    first = run(project, OLD)["run_id"]
    project.write(f".promptab/runs/appsettings/{first}/results.parquet", "x")
    summary = run(project, NEW)
    assert (summary["status"], summary["edits"]) == ("passed", [])
    assert "v1 was edited, but cannot be compared" in summary["remarks"][-1]


def test_a_variant_that_a_race_dropped_is_not_a_last_run(project):
    known.set_up(project, 120)
    full = known.run(project, v1=OLD, v2="Other.").json["run_id"]
    raced = run(project, "miss=0-120", "--race")
    (edit,) = raced["edits"]
    assert edit["cases"] < 120 and edit["p_value"] is None
    assert compared_with(run(project, NEW)) == full


def test_only_the_cases_that_ask_the_same_are_compared(project):
    run(project, OLD)
    cases = known.numbered(range(2, 25))
    cases[0]["Variables"] = {"tone": "curt"}
    project.write("cases.json", cases)
    summary = run(project, NEW)
    assert (summary["edits"][0]["cases"], summary["edits"][0]["broken"]) == (17, 6)
    assert "Left out: 6 cases" in remarks(summary)
    assert "100.0% to 64.7% on the 17 cases compared" in report(project)
    stored = {row["case_id"] for row in promptab.load_run(None, project.root).rows("previous")}
    assert stored == {f"T{n}" for n in range(3, 20)}


def test_a_relabelled_case_is_scored_again_from_its_stored_answer(project):
    run(project, OLD)
    cases = known.numbered(range(20))
    cases[2]["ExpectedCategory"] = "other"
    cases[3]["Tags"] = ["urgent"]
    cases[15]["ExpectedCategory"] = "billing"
    project.write("cases.json", cases)
    summary = run(project, NEW)
    (edit,) = summary["edits"]
    assert (edit["cases"], edit["fixed_cases"]) == (20, ["T0", "T2"])
    assert edit["broken_cases"] == [f"T{n}" for n in range(3, 9)]
    assert (summary["previous"]["v1"]["pass_rates"], summary["calls"]["sent"]) == ([0.8, 0.6], 20)
    assert "the labels or tags of 3 cases have changed" in remarks(summary)


def test_a_prompt_that_is_renamed_and_edited_at_once_is_an_edit(project):
    known.run(project, v1=OLD, kept=f"{OLD} Thanks.")
    assert known.run(project, "--variant", "v2", v2=NEW).json["edits"] == []
    (project.root / "prompts/v1.txt").unlink()
    summary = known.run(project, unlike="Answer in JSON.").json
    assert [(e["variant"], e["broken"], e["fixed"]) for e in summary["edits"]] == [("v2", 7, 1)]
    assert summary["copies"] == []
    assert all(part in report(project) for part in ("taken to be v1", "+ miss=1-9"))
    assert "v2@previous" in report(project, "--format", "html")
    assert project.cli("blame", "--json").json["changes"][0]["fixed"] == ["T0"]
    (project.root / "prompts/v2.txt").rename(project.root / "prompts/v3.txt")
    summary = run(project)
    assert summary["edits"] == summary["copies"] == []


def test_a_rerun_recalls_a_harmful_edit_and_no_other(project):
    run(project, OLD)
    edited = run(project, NEW)["run_id"]
    reminder = f"unchanged since an edit broke 7 cases and fixed 1. `promptab report {edited}`"
    assert reminder in " ".join(project.cli("run", "--direct").out.split())
    run(project, OLD)
    assert "unchanged" not in project.cli("run", "--direct").out


def test_run_and_report_print_the_same_json(project):
    run(project, OLD)
    assert run(project, NEW) == json.loads(report(project, "--format", "json"))


def test_a_p_value_says_when_it_is_corrected_for_other_edits(project):
    known.run(project, v1="One.", v2="Two.")
    (edit, _) = known.run(project, v1="One. miss=0-6", v2="Two. miss=0-6").json["edits"]
    assert "(p = 0.0625, corrected for 2 edits)" in edit["sentence"]


def test_a_changed_contract_is_not_blamed_on_the_edit(project):
    run(project, OLD)
    project.write("checks.py", "def never(answer, case):\n    return False\n")
    project.configure(Contract={"Checks": ["checks.py:never"]})
    summary = run(project, NEW)
    assert (summary["edits"][0]["broken"], summary["previous"]["v1"]["pass_rates"]) == (0, [0, 0])
    assert "the contract has changed" in remarks(summary)
    assert not any(row["passed"] for row in promptab.load_run(None, project.root).rows("previous"))


def test_another_model_is_named_and_sampling_in_front_matter_is_the_edit(project):
    run(project, OLD)
    summary = run(project, f"---\ntemperature: 0.7\n---\n{OLD}")
    assert remarks(summary) == ""
    assert re.search(r"~ Temperature: .* → 0.7", report(project))
    project.configure(Llm={"ModelId": "small"})
    assert "ModelId was big and is now small" in remarks(run(project, NEW))


def test_other_repeats_compare_as_many_answers_on_both_sides(project):
    run(project, OLD)
    project.configure(Experiment={"Repeats": 3})
    assert "takes 1 answer of each" in remarks(run(project, NEW))
    assert SENTENCE in report(project)


def test_a_new_file_is_compared_with_the_prompt_that_it_was_copied_from(project):
    known.run(project, v1=OLD, other="Sort each message by its subject.")
    summary = known.run(project, v2=NEW, unlike="Answer in JSON.").json
    assert [(c["variant"], c["baseline"]) for c in summary["copies"]] == [("v2", "v1")]
    assert summary["edits"] == []
    text = report(project)
    assert "Against v1, the new prompt v2 broke 7 cases and fixed 1: 90.0% to 60.0%." in text
    assert "+ miss=1-9" in text
    assert run(project)["copies"] == []


def test_a_run_of_version_1_is_a_last_run(project, server):
    shutil.copytree(Path(__file__).parent / "stored/v1", project.root, dirs_exist_ok=True)
    project.configure(Llm={"BaseUrl": project.url, "ModelId": "big"})
    server.script = lambda body: completion("No JSON.", model="big")
    summary = known.run(project, v2="Edited.").json
    (edit,) = summary["edits"]
    assert (edit["variant"], edit["broken"]) == ("v2", 2)
    assert "scored again" in " ".join(summary["previous"]["v2"]["remarks"])


def test_a_race_that_stopped_early_shows_what_broke_and_is_no_last_run(project):
    known.set_up(project, 120)
    known.crown(project, v1=OLD)
    full = promptab.load_run(None, project.root).id
    project.configure(Gate={"MinPassRate": 0.8})
    project.write("prompts/v1.txt", "miss=0-120")
    for text in (project.cli("run", "--direct", "--race").out, report(project)):
        assert all(part in text for part in ("stopped early", "got other", "+ miss=0-120"))
    assert "failed (stopped early)" in project.cli("history").out
    assert compared_with(run(project, NEW)) == full


def test_a_race_that_stopped_under_the_floor_says_what_the_edit_broke(project):
    known.set_up(project, 120)
    project.configure(Gate={"MinPassRate": 0.8})
    run(project, OLD)
    summary = run(project, "miss=2-120", "--race")
    (edit,), asked = summary["edits"], summary["calls"]["sent"]
    assert (summary["partial"], edit["cases"], edit["p_value"]) == (True, asked, None)
    assert edit["sentence"].endswith(f"of the {asked} compared before the race stopped.")
    assert "%" not in edit["sentence"]
    for kind in ("text", "markdown", "junit", "html"):
        assert edit["sentence"] in " ".join(report(project, "--format", kind).split())
    blamed = project.cli("blame", "--json").json["changes"]
    assert set(edit["broken_cases"]) <= {case for change in blamed for case in change["broke"]}


@pytest.mark.parametrize(("flags", "artifact"), [((), "leaderboard"), (("--race",), "gate")])
def test_prefects_artifacts_show_the_edit(project, monkeypatch, flags, artifact):
    from promptab.orchestration import artifacts

    known.set_up(project, 120)
    project.configure(Gate={"MinPassRate": 0.8})
    run(project, OLD)
    assert run(project, "miss=2-120", *flags)["partial"] == bool(flags)
    made = {}
    monkeypatch.setattr(
        artifacts, "create_markdown_artifact", lambda text, key, _: made.update({key: text})
    )
    artifacts.publish(promptab.load_run(None, project.root))
    assert "Your edit to v1 broke" in made["promptab-gate"]
    assert all(part in made[f"promptab-{artifact}"] for part in ("+ miss=2-120", "got other"))


def test_against_shows_the_diff_and_the_settings_in_every_format(project):
    first = run(project, OLD)["run_id"]
    project.configure(Llm={"Temperature": 0.5})
    run(project, NEW)
    shown = {
        kind: report(project, "--against", first, "--format", kind)
        for kind in ("text", "markdown", "json", "junit")
    }
    for text in shown.values():
        assert all(part in text for part in ("1 fixed, 7 broken", "+ miss=1-9", "~ Temperature"))
    assert json.loads(shown["json"])["comparisons"][0]["fixed_cases"] == ["T0"]
    failed = ElementTree.fromstring(shown["junit"]).findall(".//testcase[failure]")
    assert [test.get("name") for test in failed] == [f"T{n}" for n in range(2, 9)]


def test_against_has_the_margin_and_a_page(project):
    first = run(project, OLD)["run_id"]
    project.configure(Gate={"Margin": 0.3})
    run(project, f"Be brief. {OLD}")
    assert "no worse" in report(project, "--against", first)
    assert "v1@earlier" in report(project, "--against", first, "--format", "html")


def test_a_diff_stays_text(project):
    run(project, OLD)
    run(project, f"```\n````\n{HOSTILE}\nmiss=1-9")
    html = rendered(report(project, "--format", "markdown"))
    assert "&lt;script&gt;" in html
    assert not re.search("<(script|img|a)\\b|[\x1b\u202e]", html)
    assert all(line.isprintable() for line in report(project).split("\n"))


def test_one_case_shows_its_numbers_and_the_answer_before_the_edit(project):
    project.write("cases.json", known.numbered(range(5), Variables={"o": {"n": 2, "s": "3"}}))
    run(project, OLD)
    run(project, NEW)
    text = report(project, "--case", "T3")
    assert '{"n": 2, "s": "3"}' in text
    assert text.index("v1: failed") < text.index("v1@previous: passed")


def test_the_diff_sets_an_edited_message_against_its_earlier_text(project):
    def write(*examples):
        turns = [{"role": "user", "content": text} for text in examples]
        project.write("prompts/v1.json", [{"role": "system", "content": "Triage."}, *turns])
        return project.run("--mock").json

    write("Refunds go to billing.")
    (edit,) = write("Be brief.", "All refunds go to billing.")["edits"]
    changed = [line for line in edit["diff"] if line[0] in "+-"]
    assert changed == ["+ Be brief.", "- Refunds go to billing.", "+ All refunds go to billing."]


def test_the_next_step_after_a_worse_edit_is_blame_and_is_said_once(project):
    run(project, OLD)
    project.write("prompts/v1.txt", "miss=0-12")
    out = project.cli("run", "--direct").out
    assert re.search("Next +`promptab blame v1`", out) and out.count("promptab blame") == 1
    assert "promptab promote" not in out
    project.write("prompts/v1.txt", OLD)
    assert re.search("Next +`promptab promote`", project.cli("run", "--direct").out)


def test_long_lines_are_cut_where_they_change(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "36")
    opening = "Answer each ticket with care and in the language of whoever wrote it, " * 2
    run(project, f"First {opening}miss=0-2\nSecond {opening}politely")
    project.write("prompts/v1.txt", f"First {opening}miss=1-9\nSecond {opening}briefly\n")
    shown = project.cli("run", "--direct").out
    assert all(f" {word}\n" in shown for word in ("miss=0-2", "miss=1-9", "politely", "briefly"))
    assert ' briefly"' in project.cli("blame").out


def test_against_gives_one_line_to_the_variants_that_have_not_changed(project):
    first = known.run(project, v1=OLD, v2="miss=0-1", v3="miss=0-3").json["run_id"]
    known.run(project, v1=NEW, v3="Be brief. miss=0-3")
    shown = report(project, "--against", first)
    assert re.findall(r"both runs share: (\w+)", shown) == ["v1", "v3"]
    assert "outcomes in both runs: v2 (20 shared cases)." in shown


def test_a_case_of_a_stopped_race_is_shown_with_its_answer_before_the_edit(project):
    known.set_up(project, 200)
    known.crown(project, v1=OLD)
    summary = run(project, "miss=0-120", "--race")
    assert summary["partial"]
    shown = report(project, "--case", summary["edits"][0]["broken_cases"][0])
    assert "v1: failed" in shown and "v1@previous: passed" in shown
    stored = promptab.load_run(None, project.root)
    asked = {row["case_id"] for row in stored.rows("results")}
    shown = report(project, "--case", min(stored.case_hashes().keys() - asked))
    assert "The race stopped before this case was asked." in shown
