"""No answer is paid for twice, and none is reused once it could differ."""

import random
import sqlite3
from contextlib import closing

import pandas
import pytest

from tests.support.server import Server, completion

CASES, CALLS = "data/cases.json", 10


@pytest.fixture
def first(project, server):
    """A finished run of two prompts on five cases."""
    project.workload()
    done = project.run()
    assert len(server.take()) == CALLS
    return done


def edit_first_case(project, **fields):
    cases = project.read(CASES)
    project.write(CASES, [cases[0] | fields, *cases[1:]])


def test_a_rerun_sends_nothing_and_gives_the_same_latencies_and_ranking(project, server, first):
    again = project.run()
    assert server.take() == []
    assert again.json["calls"] == {"sent": 0, "cached": CALLS}
    assert again.json["variants"] == first.json["variants"]
    assert pandas.read_parquet(again.json["results_path"]).cached.all()


def test_editing_one_prompt_sends_only_its_calls(project, server, first):
    project.write("prompts/triage_v2.txt", "Shorter. skill=0.9")
    assert project.run().json["calls"] == {"sent": 5, "cached": 5}
    assert [body["messages"][0]["content"] for body in server.take()] == ["Shorter. skill=0.9"] * 5


def test_editing_one_message_sends_only_its_calls(project, server, first):
    edit_first_case(project, UserMessage="Reworded.")
    project.run()
    assert [body["messages"][1]["content"] for body in server.take()] == ["Reworded."] * 2


@pytest.mark.parametrize(
    ("setting", "sent"),
    [
        ({"Temperature": 0.5}, {"temperature": 0.5}),
        ({"TopP": 0.9}, {"top_p": 0.9}),
        ({"Seed": 7}, {"seed": 7}),
        ({"MaxTokens": 99}, {"max_tokens": 99}),
        ({"ReasoningEffort": "low"}, {"reasoning_effort": "low"}),
        ({"ResponseFormat": "json_object"}, {"response_format": {"type": "json_object"}}),
        ({"ModelId": "other"}, {"model": "other"}),
    ],
    ids=str,
)
def test_another_model_or_sampling_setting_sends_all_again(project, server, first, setting, sent):
    server.set(model=setting.get("ModelId", "standin"))
    project.configure(Llm=setting)
    assert project.run().json["calls"] == {"sent": CALLS, "cached": 0}
    assert all(body.items() >= sent.items() for body in server.take())


def test_another_endpoint_is_asked_again(project, first):
    with closing(Server()) as other:
        project.configure(Llm={"BaseUrl": other.url})
        project.run()
        assert len(other.take()) == CALLS


def test_other_weights_under_the_same_name_are_asked_again(project, server, first):
    server.set(size=2)
    assert project.run().json["calls"]["sent"] == CALLS
    server.set(size=1)
    assert project.run().json["calls"]["sent"] == 0


@pytest.mark.parametrize(
    "change", [{"ExpectedCategory": "none"}, {"MustContainKeywords": ["never said"]}], ids=str
)
def test_a_new_label_or_keyword_is_scored_without_a_call(project, server, first, change):
    project.write(CASES, [case | change for case in project.read(CASES)])
    assert sum(project.run().passed.values()) == 0 < sum(first.passed.values())
    assert server.take() == []


def test_floor_notes_file_name_and_key_cost_no_call(project, server, first):
    text = project.read("prompts/triage_v2.txt")
    project.write("prompts/renamed.txt", f"---\nowner: ana\nnotes: tidied\n---\n{text}")
    project.configure(
        Experiment={"PromptFiles": ["triage_v1.txt", "renamed.txt"]},
        Llm={"ApiKey": "another-key", "TimeoutSeconds": 50, "MaxConcurrency": 2},
        Gate={"MinPassRate": 0.1},
    )
    again = project.run()
    assert server.take() == []
    assert again.passed["renamed"] == first.passed["triage_v2"]
    assert again.json["gate"]["floor"] == 0.1


def test_each_repeat_is_a_call_of_its_own(project, server):
    project.workload(skills=[0.9])
    project.configure(Experiment={"Repeats": 3})
    server.script = lambda _: f"answer {len(server.bodies)}"
    assert pandas.read_parquet(project.run().json["results_path"]).response.nunique() == 15
    project.configure(Experiment={"Repeats": 4})
    assert project.run().json["calls"] == {"sent": 5, "cached": 15}


def test_two_cases_with_one_message_share_a_call(project, server):
    project.workload()
    edit_first_case(project, UserMessage=project.read(CASES)[1]["UserMessage"])
    assert project.run().json["calls"] == {"sent": 8, "cached": 2}
    assert len(server.take()) == 8


def test_fresh_asks_again_and_replaces_the_stored_answers(project, server, first):
    server.script = lambda _: "not JSON"
    assert project.run("--fresh").json["calls"] == {"sent": CALLS, "cached": 0}
    later = project.run()
    assert later.json["calls"]["sent"] == 0
    assert sum(later.passed.values()) == 0


def test_offline_scores_again_with_the_server_off(project, server, first):
    server.stop()
    assert project.run("--offline").json["variants"] == first.json["variants"]


def test_offline_is_incomplete_when_an_answer_is_missing(project, server, first):
    edit_first_case(project, UserMessage="Reworded.")
    server.heads.clear()
    done = project.run("--offline")
    assert (done.code, done.json["winner"], done.json["unanswered"]) == (3, None, 2)
    assert "without --offline" in done.err
    assert server.heads == []


def test_offline_before_any_run_says_what_to_do(project):
    project.workload()
    done = project.run("--offline")
    assert done.code == 3
    assert "Run once without --offline" in done.err
    assert project.run("--offline", "--fresh").code == 2


def test_a_run_with_a_bad_key_does_not_spoil_offline(project, server, first):
    refusal = (401, {"error": "Unauthorized"}, {})
    server.pages["/v1/models"] = server.script = lambda *_: refusal
    assert project.run().code == 2
    assert project.run("--offline").passed == first.passed


def list_window(server, tokens):
    server.pages["/v1/models"] = {"data": [{"id": "standin", "max_model_len": tokens}]}


def test_an_answer_that_the_window_cut_off_holds_only_for_that_window(project, server):
    project.workload()
    server.reply_to("Ticket 0:", completion('{"category', "length"))
    list_window(server, 4096)
    assert [project.run().json["calls"]["sent"] for _ in range(2)] == [CALLS, 0]
    list_window(server, 8192)
    assert project.run().json["calls"]["sent"] == 2


def test_an_answer_that_max_tokens_cut_off_holds_for_any_window(project, server):
    project.workload()
    project.configure(Llm={"MaxTokens": 20})
    server.reply_to("Ticket 0:", completion('{"category', "length"))
    list_window(server, 4096)
    project.run()
    list_window(server, 8192)
    assert project.run().json["calls"]["sent"] == 0


def test_a_damaged_cache_is_named_with_the_remedy(project, first):
    project.write(".promptab/answers.sqlite", "not a database" * 100)
    done = project.run()
    assert done.code == 2
    assert "answers.sqlite: damaged" in done.err


def test_a_cache_from_a_newer_version_is_refused(project, first):
    with closing(sqlite3.connect(project.root / ".promptab/answers.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    done = project.run()
    assert done.code == 2
    assert "newer promptab" in done.err


def test_a_plain_run_finishes_an_interrupted_fresh_one_with_no_old_answer(project, server, first):
    server.script = lambda _: "not JSON"
    project.configure(Budget={"MaxCalls": 2})
    assert project.run("--fresh").code == 3
    project.configure(Budget={"MaxCalls": None})
    later = project.run()
    assert (later.json["calls"]["cached"], sum(later.passed.values())) == (2, 0)


@pytest.mark.parametrize(
    "damage",
    [
        "text = replace(text, 'P', 'Q')",
        "text = NULL",
        "text = CAST(x'ff' AS TEXT)",
        "ending = 'blocked'",
        "prompt_tokens = 'many'",
    ],
)
def test_a_damaged_answer_is_asked_again_and_never_scored(project, server, first, damage):
    with closing(sqlite3.connect(project.root / ".promptab/answers.sqlite")) as cache, cache:
        cache.execute(f"UPDATE answers SET {damage} WHERE rowid <= 3")
    again = project.run()
    assert (again.passed, again.json["calls"]["sent"]) == (first.passed, 3)
    assert "3 cached answers failed a checksum" in again.json["remarks"][0]


def test_no_changed_byte_of_the_cache_changes_a_score(project, first):
    path = project.root / ".promptab/answers.sqlite"
    whole, dice = path.read_bytes(), random.Random(0)
    filled = [place for place, byte in enumerate(whole) if byte]
    for place in dice.sample(filled, 60):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        done = project.run()
        assert "answers.sqlite" in done.err if done.code == 2 else done.passed == first.passed


def test_check_writes_nothing(project):
    project.workload()
    before = set(project.root.rglob("*"))
    assert project.cli("check").code == 0
    assert set(project.root.rglob("*")) == before


def test_check_reads_a_cache_that_it_may_not_write(project, first, monkeypatch):
    # Permissions do not bind the root user, who may be running the tests.
    monkeypatch.setattr("os.access", lambda *_: False)
    (project.root / ".promptab/answers.sqlite.lock").unlink(missing_ok=True)
    (project.root / ".promptab/answers.sqlite.lock").mkdir()
    assert "10 more are stored" in project.cli("check").out
