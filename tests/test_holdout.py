"""The holdout and `confirm`, on a server whose outcome on every case is known."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import promptab
from benchmarks import holdout as simulation
from promptab.inputs.cases.holdout import split_share
from promptab.inputs.project import open_project
from promptab.pipeline.commits import change_in, project_at, touches
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.promotion.confirm import ask_holdout
from promptab.records.case import Case, Dataset
from tests.support.known import Known, crown, numbered, promote, refusal, run, set_up
from tests.support.project import Project
from tests.support.server import completion

MARKER = "zq7marker"
HELD = range(100, 140)
# It fails 20 working cases and 30 held ones. The better prompt breaks one working case.
OLD, BETTER, LUCKY = "miss=0-20 miss=100-130", "miss=59-60", "miss=59-60 miss=100-130"


@pytest.fixture
def known(server):
    return Known(server)


@pytest.fixture
def held(project, known):
    """A project with a champion, 60 working cases, and 40 in a holdout file."""
    set_up(project)
    project.write("held.json", numbered(HELD))
    project.configure(Experiment={"Holdout": "held.json", "HoldoutTries": 4})
    crown(project, old=OLD)
    return project


def ask(project, *options, **prompts):
    for name, text in prompts.items():
        project.write(f"prompts/{name}.txt", f"{text}\n")
    return project.cli("confirm", *prompts, *options, "--json")


def clone(project, tmp_path):
    project.commit()
    project.git("clone", "--quiet", ".", str(tmp_path / "clone"))
    return Project(tmp_path / "clone", project.url)


def working_ids(project):
    return {row["case_id"] for row in promptab.evaluate(project.root).rows("cases")}


def test_better_needs_a_yes_for_this_very_challenger(held, tmp_path):
    run(held, new=BETTER)
    assert "`promptab confirm new` asks" in held.cli("report").out
    assert "no yes from the holdout" in refusal(held, "promote")
    done = held.cli("confirm")
    assert done.code == 0 and "100.0% of 40 held-out cases, against 25.0%" in done.out
    assert "shows a real gain of" in done.err and "To renew it" in done.out

    run(held, new=f"{BETTER} edited")
    assert "no yes from the holdout" in refusal(held, "promote")
    assert "is spent" in refusal(held, "confirm", code=2)
    run(held, new=BETTER)
    assert "`promptab promote` makes" in held.cli("report").out
    entry = promote(held)
    assert (entry["basis"], entry["confirmation"]["figures"]["fixed"]) == ("better", 30)

    copy = clone(held, tmp_path)
    assert "The holdout confirmed that" in copy.cli("verify").out
    shutil.rmtree(copy.root / "appsettings.holdout")
    assert "a promotion rests on it" in refusal(copy, "verify")


def test_a_no_tells_nothing_and_a_repeat_is_free_in_a_fresh_clone(held, server, tmp_path):
    first = ask(held, new=LUCKY)
    assert (first.code, first.json["figures"], first.json["tries_left"]) == (1, None, 3)
    other = ask(held, new="miss=100-140")
    assert other.json == first.json | {
        "tries_used": 2,
        "tries_left": 2,
        "calls": other.json["calls"],
    }
    run(held, new=LUCKY)
    assert "said no to new" in held.cli("report").out
    assert "It has said no" in refusal(held, "promote")

    copy, server.script = clone(held, tmp_path), None
    again = ask(copy, renamed=LUCKY)
    assert (again.code, again.json["repeated"], again.json["tries_left"]) == (1, True, 2)
    assert again.json["calls"] == {"sent": 0, "cached": 0}


def test_nothing_gives_tries_back(held):
    for number in range(4):
        assert ask(held, new=f"{LUCKY} {number}").code == 1
    held.write("held.json", numbered(range(99, 150)))
    held.configure(Experiment={"HoldoutTries": 100})
    shutil.rmtree(held.root / "appsettings.holdout")
    done = ask(held, new=BETTER)
    assert done.code == 2 and "no try left" in done.err
    assert len(list((held.root / "appsettings.holdout").iterdir())) == 4

    held.write("held.json", numbered(range(200, 240)))
    assert ask(held, new=BETTER).json["tries_used"] == 1


def test_a_merge_adds_up_the_tries_and_too_many_void_a_yes(held, tmp_path):
    copy = clone(held, tmp_path)
    for number in range(2):
        ask(held, a=f"{LUCKY} a{number}")
        ask(copy, b=f"{LUCKY} b{number}")
    assert ask(copy, b=BETTER).code == 0
    held.commit(), copy.commit()
    held.git("pull", "--quiet", "--no-rebase", "--no-edit", str(copy.root), "main")
    assert held.run().json["exposure"]["holdout"]["tries_used"] == 5
    assert "more tries than" in refusal(held, "confirm", "b", code=2)
    assert "no yes from the holdout" in refusal(held, "promote", "--variant", "b")


def test_a_fault_is_no_answer_and_its_try_is_counted_first(held, server, short_waits):
    answer, counted = server.script, []

    def fail(body):
        counted.append(len(list((held.root / "appsettings.holdout").iterdir())))
        if (message := body["messages"][1]["content"]) == "Ticket 120":
            return 500, {"error": {"message": f"cannot do {message}"}}, {}
        return answer(body)

    held.configure(Llm={"OutageSeconds": 0})
    server.script = fail
    done = ask(held, new=BETTER)
    assert (done.code, done.out, set(counted)) == (3, "", {1})
    assert "120" not in done.err
    server.script = answer
    done = ask(held, new=BETTER)
    assert (done.code, done.json["tries_used"], done.json["calls"]["sent"]) == (0, 1, 2)


def test_the_mock_and_a_hopeless_holdout_take_no_try(held):
    held.configure(Experiment={"UseMockClient": True})
    assert "no evidence" in ask(held, new=BETTER).err
    held.configure(Experiment={"UseMockClient": False})
    held.write("held.json", numbered(HELD, Group="one customer"))
    assert "could never say yes" in ask(held, new=BETTER).err
    assert not (held.root / "appsettings.holdout").exists()


def test_no_worse_needs_its_own_yes_within_the_margin(held):
    assert "needs Gate.Margin" in ask(held, "--no-worse", new=OLD + " miss=59-60").err
    held.configure(Gate={"Margin": 0.2})
    run(held)
    assert "confirm new --no-worse" in held.cli("report").out
    assert "confirm new --no-worse" in refusal(held, "promote", "--variant", "new")
    assert held.cli("confirm", "--no-worse").code == 0
    held.configure(Gate={"Margin": 0.1})
    assert "no yes" in refusal(held, "promote", "--variant", "new")
    held.configure(Gate={"Margin": 0.2})
    assert promote(held, "--variant", "new")["basis"] == "no_worse"


def test_no_worse_is_a_basis_without_a_holdout(project, known):
    set_up(project)
    project.configure(Gate={"Margin": 0.2})
    crown(project, old="miss=0-5")
    run(project, new="miss=0-6")
    assert "promote --variant new" in project.cli("report").out
    assert promote(project, "--variant", "new")["basis"] == "no_worse"


def test_an_edit_that_breaks_nothing_needs_no_try(held):
    run(held, new="miss=100-140")
    done = held.cli("promote")
    assert "breaks no case" in done.out and "has not confirmed" in done.out


def test_a_new_leak_among_the_held_cases_still_refuses(held):
    run(held, new=f"{BETTER} leak=139-140")
    assert held.cli("confirm").code == 0
    assert "forbidden keyword: T139" in refusal(held, "promote")


def test_without_a_champion_the_rival_is_named(project, known):
    set_up(project, cases=100)
    project.configure(Experiment={"Holdout": 0.4})
    run(project, old="miss=0-100", new="fine")
    assert "--against" in refusal(project, "confirm", code=2)
    assert project.cli("confirm", "--against", "old").code == 0


def test_a_share_is_renewed_and_its_answers_are_not_paid_for_again(project, known):
    set_up(project, cases=100)
    project.configure(Experiment={"Holdout": 0.4})
    crown(project, old="miss=0-60 miss=100-200")
    assert ask(project, new="miss=100-200").code == 0
    project.write("cases.json", numbered(range(200)))
    assert "is spent" in ask(project, newer="fine").err
    before = working_ids(project)
    assert project.cli("confirm", "--renew").code == 0
    (project.root / "prompts/newer.txt").unlink()
    assert project.run().json["calls"]["sent"] == 0
    assert working_ids(project) == before | {f"T{n}" for n in range(100)}
    done = ask(project, newer="fine")
    assert (done.code, done.json["tries_used"]) == (0, 1)


def test_a_late_holdout_drops_nothing_and_what_ran_before_is_no_evidence(project, known, tmp_path):
    set_up(project, cases=100)
    project.cli("freeze")
    crown(project, old="miss=0-60")
    project.configure(Experiment={"Holdout": 0.4})
    assert "Holdout was switched on" in project.run().err
    assert "Holdout was switched on" in refusal(project, "verify")
    project.cli("freeze")
    for place in project, clone(project, tmp_path):
        summary = place.run().json
        state = summary["exposure"]["holdout"]
        assert (summary["status"], summary["since_promotion"]["dropped_cases"]) == ("passed", {})
        assert state["set_aside"] == state["cases"] == 100 - summary["cases"]
        done = ask(place, tuned="fine")
        assert done.code == 2 and "a run has shown them all" in done.err
    project.write("cases.json", numbered(range(200)))
    project.cli("freeze")
    fresh = {f"T{n}" for n in range(100, 200)} - working_ids(project)
    assert "leaves out" in (done := ask(project, tuned="fine")).err
    assert f"Asking {len(fresh)} held-out cases" in done.err


@pytest.mark.parametrize(
    ("has_ids", "edit"),
    [(True, "Ticket {} anew"), (False, "Ticket {} about my lost card, please")],
)
def test_a_working_case_that_an_edit_moves_is_no_evidence(project, known, tmp_path, has_ids, edit):
    def write(edited):
        rows = numbered(range(100))
        for n, row in enumerate(rows):
            row["UserMessage"] = (edit if n in edited else "Ticket {} about my lost card").format(n)
        rows = [{k: v for k, v in row.items() if has_ids or k != "Id"} for row in rows]
        project.write("cases.json", rows)

    set_up(project)
    write(edited=[])
    project.configure(Experiment={"Holdout": 0.4})
    crown(project, old="miss=0-60")
    before = [
        int(row["message"].split()[1]) for row in promptab.evaluate(project.root).rows("cases")
    ]
    write(edited=before[:30])
    for place in [project, clone(project, tmp_path)] if has_ids else [project]:
        summary = place.run().json
        assert summary["exposure"]["holdout"]["set_aside"] == len(before) - summary["cases"] > 5


def test_a_new_set_may_use_the_old_ids(project, known):
    set_up(project, cases=100)
    project.configure(Experiment={"Holdout": 0.4})
    crown(project, old="miss=0-60")
    rows = [row | {"Id": f"T{n}"} for n, row in enumerate(numbered(range(100, 200)))]
    project.write("cases.json", rows)
    assert project.run().json["exposure"]["holdout"]["set_aside"] == 0


def test_a_group_that_ran_is_no_evidence_in_a_holdout_file(held):
    held.write("cases.json", [*numbered(range(60)), *numbered([70], Group="Acme")])
    held.run()
    held.write("cases.json", numbered(range(60)))
    held.write("held.json", [*numbered(HELD), *numbered([150, 151], Group="Acme")])
    assert held.run().json["exposure"]["holdout"]["set_aside"] == 2


def test_a_change_of_the_model_is_confirmed_against_the_one_promoted(held, known, server):
    known.loses["small"] = {59}
    held.configure(Llm={"ModelId": "small", "MaxTokens": 500}, Gate={"Margin": 0.2})
    held.run()
    assert "`promptab confirm old --no-worse` asks" in held.cli("report").out
    assert "confirm old --no-worse" in refusal(held, "promote")
    server.take()
    done = ask(held, "--no-worse")
    assert (done.code, done.json["challenger"], done.json["rival"]) == (0, "old", "old@record")
    sent = {(body["model"], body.get("max_tokens")) for body in server.take()}
    assert sent == {("big", None), ("small", 500)}
    assert promote(held)["basis"] == "no_worse" and held.cli("verify").code == 0


def test_a_champion_on_other_weights_or_another_provider_takes_no_try(held, known):
    known.sizes["big"] = 2
    run(held, new=BETTER)
    assert "the weights of the model big" in refusal(held, "confirm", code=2)
    held.configure(Llm={"Provider": "litellm"})
    assert "list both under Models" in refusal(held, "confirm", code=2)
    assert not (held.root / "appsettings.holdout").exists()


def test_cases_that_the_server_always_rejects_can_be_gone_without(held, server):
    answer = server.script

    def reject(body):
        text, message = (turn["content"] for turn in body["messages"])
        if message == "Ticket 120" or (message == "Ticket 135" and text.strip() == BETTER):
            return 400, {"error": {"message": f"content filter: {message}"}}, {}
        return answer(body)

    server.script = reject
    for allowed in None, 1:
        held.configure(Experiment={"HoldoutUnanswered": allowed})
        done = ask(held, new=BETTER)
        assert done.code == 3 and "HoldoutUnanswered to 2" in done.err and "120" not in done.err
    held.configure(Experiment={"HoldoutUnanswered": 2})
    done = ask(held, new=BETTER).json
    figures = [done["figures"][key] for key in ("cases", "fixed", "broken", "unanswered")]
    assert (figures, done["tries_used"]) == ([39, 29, 1, 2], 1)


def test_losses_within_the_margin_cannot_add_up_past_it(project, known):
    set_up(project, cases=400)
    project.configure(Gate={"Margin": 0.03})
    crown(project, a="miss=0-0")
    for lost in 4, 8:
        entry = crown(project, a=f"miss=0-{lost}")
        assert (entry["basis"], entry["given_up"]) == ("no_worse", lost / 400)
    project.write("cases.json", numbered(range(400), Tags=["new"]))
    assert crown(project, a="miss=0-8")["basis"] == "renewed"
    run(project, a="miss=0-12")
    assert "would give up all of Gate.Margin" in project.cli("report").out
    run(project, a="miss=0-8", b="miss=0-12")
    assert "Nothing to do" in project.cli("report").out
    (project.root / "prompts/b.txt").unlink()
    run(project, a="miss=0-12")
    assert "Together that is 3.0" in refusal(project, "promote")
    assert crown(project, a="miss=0-6")["given_up"] == 6 / 400
    assert crown(project, a="miss=0-10")["basis"] == "no_worse"
    entry = crown(project, "--force", "--reason", "Cheaper", a="miss=0-13")
    assert (entry["basis"], entry["given_up"]) == ("forced", 0)


@pytest.mark.parametrize("peek", [None, 0.1])
def test_cases_that_were_peeked_at_count_no_more(project, known, peek):
    set_up(project, cases=100)
    project.configure(Experiment={"Holdout": 0.4})
    crown(project, old="miss=0-60")
    before = working_ids(project)
    project.configure(Experiment={"Holdout": peek})
    peeked = working_ids(project) - before
    project.configure(Experiment={"Holdout": 0.4})
    assert project.run().json["exposure"]["holdout"]["set_aside"] == len(peeked) > 20
    said = ask(project, new="fine").err
    assert (f"leaves out {len(peeked)} cases" if peek else "shown them all") in said


def test_the_lock_and_verify_cover_the_holdout_without_naming_a_case(held):
    held.cli("freeze")
    held.write("held.json", numbered(HELD, ExpectedPriority="P2"))
    for said in held.run().err, refusal(held, "verify"):
        assert "held-out cases have changed" in said and "T1" not in said
    assert "T100" not in json.dumps(held.read("appsettings.lock.json"))


def test_a_holdout_file_may_share_ids_but_no_request_or_group(held):
    rows = [row | {"Id": f"T{n}"} for n, row in enumerate(numbered(HELD))]
    held.write("held.json", rows)
    assert ask(held, new=BETTER).json["figures"]["cases"] == 40
    held.write("held.json", [*rows, {**rows[0], "Id": "X", "UserMessage": "TICKET  7"}])
    assert "cases.json, T7: the holdout held.json has the same" in held.run().err


@pytest.mark.parametrize("given", [0, 1, 30, True, "", "1.5", [0.3]])
def test_a_bad_share_is_refused(held, given):
    held.configure(Experiment={"Holdout": given})
    assert "Experiment.Holdout: should be a share" in held.run().err


def test_the_api_and_a_variable_split_alike(project, known, monkeypatch):
    set_up(project)
    project.write("prompts/a.txt", "fine")
    monkeypatch.setenv("PROMPTAB_EXPERIMENT__HOLDOUT", "0.5")
    given = promptab.evaluate(project.root, cases=numbered(range(60)), mock=True)
    assert {row["case_id"] for row in given.rows("cases")} == working_ids(project)
    assert 15 < given.summary.cases < 45


def test_a_commit_from_before_the_holdout_shows_no_held_case(project, known):
    set_up(project)
    project.write("prompts/a.txt", "fine")
    project.commit()
    project.configure(Experiment={"Holdout": 0.5})
    change, deployed = change_in(project.root, "HEAD"), project.read("appsettings.json")
    earlier = project_at(project.root / "appsettings.json", change, deployed, live=True)
    assert load_experiment(earlier).dataset.hashes.keys() == working_ids(project)


def test_a_file_that_only_the_holdout_includes_starts_a_commit_run(held):
    held.write("held.json", numbered(HELD, Variables={"policy": {"File": "policy.txt"}}))
    held.write("policy.txt", "Old")
    held.commit()
    for name in ("policy.txt", "notes.txt"):
        held.write(name, "New")
        change = change_in(held.root, held.commit())
        at = project_at(held.root / "appsettings.json", change, held.read("appsettings.json"), True)
        assert touches(at, change) == (name == "policy.txt")


def test_a_variant_without_a_file_is_asked_about_on_the_callers_budget(held):
    experiment = load_experiment(open_project(held.root))
    (rival,) = experiment.lineup.variants
    challenger = rival.model_copy(update={"text": BETTER})
    with Runner(experiment, Options()) as runner:
        assert ask_holdout(experiment, runner, challenger, rival).confirmed
        assert runner.meter.calls == 2 * len(HELD)
    run(held, new=BETTER)
    assert promote(held)["basis"] == "better"


def test_a_case_that_joins_two_groups_moves_none_and_is_no_evidence(project, known):
    set_up(project)
    rows = [row | {"Group": f"g{n // 2}"} for n, row in enumerate(numbered(range(60)))]
    project.write("cases.json", rows)
    project.write("prompts/a.txt", "fine")
    project.configure(Experiment={"Holdout": 0.5})
    before = working_ids(project)
    inside, outside = (next(r for r in rows if (r["Id"] in before) == side) for side in (1, 0))
    project.write("cases.json", [*rows, inside | {"Id": "new", "Group": outside["Group"]}])
    assert working_ids(project) == before
    assert project.run().json["exposure"]["holdout"]["set_aside"] == 3


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(["", "a", "b", "c"]))), st.integers())
def test_a_side_depends_on_no_other_case_and_on_no_id_or_label(rows, seed):
    def sides(rows, label):
        cases = [
            Case(str(n), f"Ticket {asked}", labels={"x": label}, other={"Group": group})
            for n, (asked, group) in enumerate(rows)
        ]
        held = split_share(Dataset(cases, []), 0.5).held.hashes
        return {(c.other["Group"] or c.message, c.id in held) for c in cases}

    whole = sides(rows, "bug")
    assert len(whole) == len(dict(whole))
    assert sides(random.Random(seed).sample(rows, len(rows) // 2), "other") <= whole


def test_versions_are_counted_over_trials_edits_of_cases_and_clones(project, known, tmp_path):
    set_up(project)
    run(project, a="one")
    assert "versions have been tried" not in project.cli("report").out
    run(project, "--limit", "3", a="two")
    run(project, "--mock", a="never on a model")
    project.write("cases.json", numbered(range(1, 70)))
    assert crown(project, a="three")["versions_tried"] == 3
    assert "3 versions have been tried on these cases.\n" in project.cli("report").out
    copy = clone(project, tmp_path)
    assert run(copy, a="one", b="four").json["exposure"]["versions_tried"] == 4
    run(copy, b="five")
    assert "to luck" in copy.cli("report").out
    project.write("cases.json", numbered(range(500, 560)))
    assert project.run().json["exposure"]["versions_tried"] == 1


def stored_text(path):
    if path.suffix == ".parquet":
        return str(pyarrow.parquet.read_table(path).to_pylist())
    return path.read_bytes().decode(errors="replace")


def test_no_output_or_stored_file_shows_a_held_case(project, server, tmp_path):
    set_up(project)
    project.write("check.py", "def loud(answer, case):\n    print(answer, case)\n    return True\n")
    project.configure(Experiment={"Holdout": 0.5}, Contract={"Checks": ["check.py:loud"]})
    rows = numbered(range(60))
    project.write("cases.json", rows)
    project.write("prompts/old.txt", "one")
    working = {r["case_id"] for r in promptab.evaluate(project.root, mock=True).rows("cases")}
    # Its id, its label and the answer to it carry the marker, and its message a number.
    secret = {row["UserMessage"] for row in rows if row["Id"] not in working}
    for row in (row for row in rows if row["UserMessage"] in secret):
        row |= {"Id": MARKER + row["Id"], "Tags": [MARKER], "MustContainKeywords": [MARKER]}
    project.write("cases.json", rows)
    asked = set()

    def echo(body):
        asked.add(message := body["messages"][1]["content"])
        reply = MARKER if message in secret else "Thanks"
        answer = {"category": "bug", "priority": "P1", "suggestedReply": reply}
        return completion(json.dumps(answer), model="big")

    Known(server)
    server.script = echo
    said = [project.cli("freeze"), project.shell("run", "--verbose")]
    said += [project.cli("promote"), run(project, new="two"), project.cli("check")]
    said += [project.cli("blame", "new", "--json")]
    assert not asked & secret
    said += [ask(project, "new"), project.cli("confirm"), run(project, new="three")]
    assert [done.code for done in said] == [0, 0, 0, 0, 0, 0, 1, 1, 0]
    assert secret <= asked
    said += [project.cli("report", "--format", f) for f in ("html", "markdown", "junit", "json")]
    said += [project.cli(command) for command in ("history", "verify")]
    one = next(row["Id"] for row in rows if row["UserMessage"] in secret)
    for command in ("check", "--show"), ("run", "--direct", "--case"), ("report", "--case"):
        assert project.cli(*command, one)[:2] == (2, "")

    with closing(sqlite3.connect(next(project.root.rglob("prefect.db")))) as records:
        tasks = str(records.execute("SELECT name FROM task_run").fetchall())
    assert all(name in tasks for name in working)
    files = [p for p in tmp_path.rglob("*") if p.is_file() and p.name != "cases.json"]
    for text in [*map(str, said), *map(stored_text, files)]:
        assert MARKER not in text
        assert not any(f"{message}{end}" in text for message in secret for end in "\"'\\")


def test_a_tuner_is_rarely_confirmed_and_a_real_gain_is():
    luck = [simulation.tune(seed, cases=200, versions=20, gain=0) for seed in range(300)]
    assert (
        sum(each.confirmed for each in luck)
        <= 0.05 * len(luck)
        < sum(each.better_on_open for each in luck)
    )
    assert all(simulation.tune(seed, 400, versions=1, gain=0.25).confirmed for seed in range(5))
