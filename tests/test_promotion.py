"""promote, rollback and verify, in a real git repository."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

import promptab
from tests.support.known import RECORD, crown, refusal, run
from tests.support.project import Project

IDS = "ABCDEFGHIJ"
FORCE = ("--force", "--reason", "Legal asked for it")


def obey(body):
    """A prompt's `miss:AB` fails the cases A and B, and its `leak:C` says a secret in C."""
    prompt, case = (message["content"] for message in body["messages"])
    orders = dict(word.split(":") for word in prompt.split() if ":" in word)
    category = "wrong" if case[0] in orders.get("miss", "") else "bug"
    reply = "Your password" if case[0] in orders.get("leak", "") else "Thanks"
    return json.dumps({"category": category, "priority": "P1", "suggestedReply": reply})


def cases(ids=IDS):
    checks = {"ExpectedCategory": "bug", "ForbiddenKeywords": ["password"]}
    return [{"Id": name, "UserMessage": f"{name}\nis broken", **checks} for name in ids]


@pytest.fixture(autouse=True)
def experiment(project, server):
    server.script = obey
    project.write("cases.json", cases())
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Llm={"BaseUrl": server.url, "ModelId": "standin", "ApiKey": "sk-secret"},
        Gate={"MinPassRate": 0.2},
    )


def clone(project, *options):
    project.commit()
    project.git("clone", *options, ".", "../clone")
    return Project(project.root.parent / "clone", project.url)


def python(project, code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True)


def test_the_record_holds_the_evidence(project):
    header = "---\nowner: Support tooling\ndate: 2027-01-02\nnotes: First.\n---\n"
    summary = run(project, v1=f"{header}Triage. miss:B", v2="miss:AB").json
    assert project.cli("promote").out.startswith("Promoted v1 at 90.0%, as the first champion.")
    (entry,) = project.read(RECORD)["history"]
    assert entry["prompt"] == summary["prompts"][0]
    assert [entry["prompt"][key] for key in ("text", "owner", "date", "notes")] == [
        "Triage. miss:B",
        "Support tooling",
        "2027-01-02",
        "First.",
    ]
    for key in ("run_id", "dataset_hash", "contract_hash"):
        assert entry[key] == summary[key]
    assert entry["outcomes"] == dict.fromkeys(IDS, 1) | {"B": 0}
    assert (entry["by"], entry["basis"], entry["pass_rate"]) == ("tester", "first", 0.9)
    assert entry["setup"]["model"] == "standin"
    assert json.loads(entry["setup"]["identity"]) == {"size": 1}
    assert entry["setup"]["settings"]["Temperature"] == 0
    text = (project.root / RECORD).read_text()
    assert "sk-secret" not in text
    assert str(project.root) not in text


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_promote_edit_promote_roll_back_and_verify_in_a_clone(project, server, autocrlf):
    first = "---\nowner: Support tooling\n---\nTriage\nthe tiket."
    crown(project, v1=first)
    project.cli("freeze")
    project.commit()
    assert project.cli("verify").code == 0

    project.write("prompts/v1.txt", "Triage\nthe ticket.")
    assert "the prompt prompts/v1.txt has changed" in refusal(project, "verify")
    assert crown(project, v1="Triage\nthe ticket.")["basis"] == "breaks_nothing"
    assert project.cli("verify").code == 0

    assert project.cli("rollback").code == 0
    assert project.read("prompts/v1.txt") == f"{first}\n"
    actions = [entry["action"] for entry in project.read(RECORD)["history"]]
    assert actions == ["promote", "promote", "rollback"]

    fresh = clone(project, "--config", f"core.autocrlf={autocrlf}")
    for name in (RECORD, "prompts/v1.txt", "cases.json"):
        assert (b"\r\n" in (fresh.root / name).read_bytes()) == (autocrlf == "true")
    server.heads.clear()
    assert fresh.cli("verify").out.startswith("Verified: v1 is what was evaluated.")
    assert promptab.champion(fresh.root) == "Triage\nthe tiket."
    assert server.heads == []
    assert not (fresh.root / ".promptab").exists()


def test_cases_with_line_breaks_in_a_csv_verify_in_a_crlf_clone(project):
    project.write("cases.csv", 'Id,UserMessage,ExpectedCategory\nA,"A\nis broken",bug\n')
    project.configure(Experiment={"DatasetPath": "cases.csv"})
    crown(project, v1="Triage.")
    done = clone(project, "--config", "core.autocrlf=true").cli("verify")
    assert done.code == 0, done.err


def test_a_prompt_outside_the_prompt_directory_verifies_in_a_clone(project):
    project.write("shared/v1.txt", "Triage.")
    project.configure(Experiment={"PromptFiles": ["../shared/v1.txt"]})
    project.run()
    project.cli("promote")
    fresh = clone(project)
    shutil.rmtree(project.root)
    assert fresh.cli("verify").code == 0


def test_a_challenger_that_is_shown_better_may_break_a_case(project):
    crown(project, v1="miss:ABCDEFGH")
    entry = crown(project, v2="miss:J")
    assert entry["basis"] == "better"
    assert [entry["comparison"][key] for key in ("baseline", "fixed", "broken_cases")] == [
        "v1",
        8,
        ["J"],
    ]


def test_an_unproven_challenger_that_breaks_a_case_takes_force_and_a_reason(project):
    crown(project, v1="miss:AB")
    run(project, v2="miss:J")
    assert "(inconclusive: 2 fixed), and it breaks 1 case: J" in refusal(project, "promote")
    assert "--reason" in refusal(project, "promote", "--force", code=2)
    assert "--reason" in refusal(project, "promote", "--force", "--reason", " ", code=2)
    entry = crown(project, *FORCE, v2="miss:J")
    assert (entry["basis"], entry["reason"]) == ("forced", "Legal asked for it")


def test_with_a_champion_the_correction_counts_its_challengers(project):
    crown(project, v1="miss:ABCDEFG")
    summary = run(project, v2="One", v3="Two", v4="Three").json
    assert sorted(
        (c["variant"], c["baseline"], c["p_adjusted"]) for c in summary["comparisons"]
    ) == [(name, "v1", 3 / 64) for name in ("v2", "v3", "v4")]


def test_a_champion_picked_after_the_run_is_compared_as_one_pair_of_all(project):
    project.configure(Gate={"MinPassRate": 0})
    run(project, v1="miss:ABCDEFGHI", v2="miss:J", v3="Also miss:ABCDEFGHI")
    project.cli("promote", "--variant", "v1")
    # p = 0.021, which is significant among two challengers and not among three pairs.
    assert "inconclusive: 9 fixed" in refusal(project, "promote", "--variant", "v2")


def test_a_new_forbidden_keyword_takes_an_override_of_its_own(project):
    crown(project, v1="miss:AB")
    run(project, v2="leak:A")
    assert "newly says a forbidden keyword: A" in refusal(project, "promote", *FORCE)
    assert "--reason" in refusal(project, "promote", "--allow-forbidden", code=2)
    done = project.cli("promote", "--allow-forbidden", "--reason", "It says never to send it")
    assert "It says a forbidden keyword in A." in done.out
    entry = project.read(RECORD)["history"][-1]
    assert (entry["allowed_forbidden"], entry["forbidden_found"]) == (True, {"A": ["password"]})
    assert not crown(project, v3="The same leak:A")["allowed_forbidden"]

    run(project, v4="leak:J")
    only_keyword = ("--variant", "v4", "--allow-forbidden", "--reason", "Harmless")
    assert "breaks 1 case: J" in refusal(project, "promote", *only_keyword)


def test_a_mock_or_incomplete_run_is_no_evidence(project):
    project.write("prompts/v1.txt", "Triage.")
    assert "no run is stored yet" in refusal(project, "promote", code=2)
    project.run("--mock")
    assert "mock" in refusal(project, "promote", *FORCE)
    project.configure(Budget={"MaxCalls": 3})
    assert project.run().code == 3
    assert "incomplete" in refusal(project, "promote", *FORCE)


def test_a_run_on_a_function_cannot_be_promoted(project):
    async def application(messages):
        return obey({"messages": messages})

    project.write("prompts/v1.txt", "Triage.")
    assert promptab.evaluate(project.root, model=application).passed
    assert "ran on a function" in refusal(project, "promote")


def test_no_force_lifts_a_variant_over_a_floor(project):
    run(project, v1="miss:A", v2="miss:ABCDEFGHI")
    assert "10.0% is under the floor" in refusal(project, "promote", "--variant", "v2", *FORCE)
    project.configure(Gate={"MinPassRate": 0.95})
    assert "90.0% is under the floor of 95.0%" in refusal(project, "promote", *FORCE)


def test_a_run_and_a_variant_can_be_named(project):
    earlier = run(project, first="miss:A", second="Triage.").json["run_id"]
    project.run("--mock")
    assert "Did you mean first?" in refusal(
        project, "promote", earlier, "--variant", "frist", code=2
    )
    assert "fits no stored run" in refusal(project, "promote", "nothing", code=2)
    assert project.cli("promote", earlier, "--variant", "first").code == 0
    assert promptab.champion(project.root) == "miss:A"


CHANGES = {
    "prompts/v1.txt has changed": lambda p: p.write("prompts/v1.txt", "Other."),
    "the prompt or its model cannot be read": lambda p: (p.root / "prompts/v1.txt").unlink(),
    "cases in cases.json have changed": lambda p: p.write("cases.json", cases("ABC")),
    "the cases cannot be read": lambda p: p.write("cases.json", "["),
    "the contract has changed": lambda p: p.configure(Contract={"TextField": "category"}),
    "ModelId was standin and is now big": lambda p: p.configure(Llm={"ModelId": "big"}),
    "MaxTokens was not set and is now 9": lambda p: p.configure(Llm={"MaxTokens": 9}),
    "Temperature was 0.0 and is now 1.0": lambda p: p.write(
        "prompts/v1.txt", "---\ntemperature: 1\n---\nTriage."
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_since_the_run_fails_both_promote_and_verify(project, change):
    crown(project, v1="Triage.")
    CHANGES[change](project)
    assert change in refusal(project, "verify")
    assert change in refusal(project, "promote", *FORCE)


def test_notes_order_address_and_key_are_no_change(project):
    project.configure(Llm={"Provider": "compatible"})
    run(project, v1="Triage.")
    project.write("prompts/v1.txt", "---\nnotes: Written afterwards.\n---\n\nTriage.\n\n")
    project.write("prompts/v2.txt", "Another.")
    project.write("cases.json", cases(reversed(IDS)))
    project.configure(Llm={"BaseUrl": None, "ApiKey": None})
    assert project.cli("promote").code == project.cli("verify").code == 0
    assert project.read(RECORD)["history"][0]["prompt"]["notes"] == "Written afterwards."


def test_promoting_the_unchanged_champion_renews_its_evidence(project):
    crown(project, v1="First.")
    crown(project, v2="Second. miss:K")
    project.write("cases.json", cases(f"{IDS}K"))
    assert "have changed" in refusal(project, "verify")
    entry = crown(project, v2="Second. miss:K")
    assert (entry["basis"], entry["outcomes"]["K"]) == ("renewed", 0)
    assert project.cli("verify").code == 0

    done = project.cli("rollback")
    assert promptab.champion(project.root) == "First."
    assert "`promptab verify` fails until you undo that, or evaluate it" in done.out
    assert crown(project, v1="First.")["basis"] == "renewed"
    assert project.cli("verify").code == 0


def test_promoting_one_run_twice_records_it_once(project):
    entry = crown(project, v1="Triage.")
    assert project.cli("promote").code == 0
    assert project.read(RECORD)["history"] == [entry]


def test_shares_of_repeats_add_up_in_the_record(project, server):
    project.configure(Experiment={"Repeats": 3})
    faults = iter(["not JSON"])
    server.script = lambda body: next(faults, None) or obey(body)
    assert sorted(crown(project, v1="Triage.")["outcomes"].values()) == [2 / 3] + [1] * 9
    assert project.cli("verify").code == 0


@pytest.mark.parametrize("is_deleted", [False, True])
def test_the_promoted_text_runs_as_a_baseline_and_never_wins(project, is_deleted):
    crown(project, v1="Triage.")
    assert [variant["id"] for variant in project.run().json["variants"]] == ["v1"]
    (project.root / "prompts/v1.txt").unlink()
    name = "v2" if is_deleted else "v1"
    summary = run(project, **{name: "miss:ABCDEF"}).json
    roles = [(variant["id"], variant["role"]) for variant in summary["variants"]]
    assert roles == [("v1@champion", "baseline"), (name, "variant")]
    assert (summary["winner"], summary["calls"]) == (name, {"sent": 10, "cached": 10})
    assert [(c["baseline"], c["verdict"]) for c in summary["comparisons"]] == [
        ("v1@champion", "worse")
    ]


def test_a_run_from_before_the_champion_does_not_measure_it(project):
    earlier = run(project, v1="First.").json["run_id"]
    crown(project, v2="Second.")
    assert "does not measure the present champion" in refusal(project, "promote", earlier)


def test_rollback_walks_back_to_the_first_champion_and_restores_deleted_files(project):
    assert "no champion yet" in refusal(project, "rollback")
    assert "no champion yet" in refusal(project, "verify")
    for name in ("v1", "v2", "v3"):
        crown(project, **{name: f"Text of {name}."})
    shutil.rmtree(project.root / "prompts")
    for name in ("v2", "v1"):
        assert project.cli("rollback").out.startswith(f"The champion is {name} again")
        assert project.read(f"prompts/{name}.txt") == f"Text of {name}.\n"
        assert project.cli("verify").code == 0
    assert "is the first champion" in refusal(project, "rollback")


def test_rollback_never_overwrites_text_that_is_stored_nowhere_else(project):
    crown(project, v1="First.")
    crown(project, v1="Second.")
    project.write("prompts/v1.txt", "A draft.")
    assert "stored nowhere else" in refusal(project, "rollback")
    project.commit()
    project.write("prompts/v1.txt", "A later draft.")
    assert "stored nowhere else" in refusal(project, "rollback")
    assert project.read("prompts/v1.txt") == "A later draft."
    (project.root / "prompts/v1.txt").chmod(0o600)
    project.commit()
    assert project.cli("rollback").code == 0
    assert project.read("prompts/v1.txt") == "First.\n"
    assert (project.root / "prompts/v1.txt").stat().st_mode & 0o777 == 0o600


DAMAGE = {
    "does not have the recorded hash": lambda history: history[1]["prompt"].update(text="Other."),
    "do not give the recorded pass rate": lambda history: history[1]["outcomes"].update(A=0),
    "entry 2 was changed": lambda history: history[1].update(basis="better"),
    "entry 1 was changed, or no longer follows": lambda history: history.pop(0),
    "damaged (history.1.promote.outcomes": lambda history: history[1].pop("outcomes"),
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_record_that_does_not_add_up_is_never_used(project, fault):
    crown(project, v1="First.")
    crown(project, v2="Second.")
    record = project.read(RECORD)
    DAMAGE[fault](record["history"])
    project.write(RECORD, record)
    for command in ("verify", "promote", "rollback"):
        assert fault in refusal(project, command)
    assert fault in refusal(project, "run", "--direct", code=2)
    with pytest.raises(promptab.PromptabError, match="Restore it from git"):
        promptab.champion(project.root)


def test_promotions_from_two_branches_cannot_both_be_kept(project):
    first = crown(project, v1="First.")
    ours = crown(project, v2="Ours.")
    project.write(RECORD, {"version": 1, "history": [first]})
    theirs = crown(project, v3="Theirs.")
    assert project.cli("verify").code == 0
    project.write(RECORD, {"version": 1, "history": [first, ours, theirs]})
    assert "entry 3 was changed, or no longer follows" in refusal(project, "verify")


def test_a_crash_while_promoting_leaves_the_record_whole_and_unlocked(project):
    entry = crown(project, v1="First.")
    run(project, v2="Second.")
    crashed = python(
        project,
        "import os, promptab.cli\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "promptab.cli.run_command(['promote', '--variant', 'v2'])",
    )
    assert crashed.returncode == -signal.SIGKILL
    assert project.read(RECORD)["history"] == [entry]
    assert project.cli("promote", "--variant", "v2").code == project.cli("verify").code == 0


def test_two_promotions_at_once_are_both_recorded(project):
    crown(project, v1="First.")
    run(project, v2="Second.", v3="Third.")
    # A slow disk holds each between reading the record and replacing it.
    code = (
        "import os, sys, time, promptab.cli\n"
        "os.fsync = lambda _: time.sleep(0.5)\n"
        "sys.exit(promptab.cli.run_command(['promote', '--variant', sys.argv[1]]))"
    )
    both = [
        subprocess.Popen([sys.executable, "-c", code, v], cwd=project.root) for v in ("v2", "v3")
    ]
    assert [process.wait() for process in both] == [0, 0]
    _, second, third = project.read(RECORD)["history"]
    assert {second["prompt"]["id"], third["prompt"]["id"]} == {"v2", "v3"}
    assert third["comparison"]["baseline"] == second["prompt"]["id"]
    assert project.cli("verify").code == 0


def test_verify_and_champion_import_nothing_heavy(project):
    crown(project, v1="Triage.")
    done = python(
        project,
        "import sys, promptab.cli\n"
        "print(promptab.cli.run_command(['verify']), promptab.champion())\n"
        "print({'prefect', 'pandas', 'pyarrow', 'scipy', 'httpx'} & sys.modules.keys())",
    )
    assert done.stdout.splitlines()[1:] == ["0 Triage.", "set()"]


def test_each_settings_file_has_its_own_champion(project):
    crown(project, v1="First.")
    project.write("other.json", project.read("appsettings.json"))
    assert "other.champion.json: there is no" in refusal(
        project, "verify", "--config", "other.json"
    )
    project.write("prompts/v1.txt", "Second.")
    project.run("--config", "other.json")
    assert project.cli("promote", "--config", "other.json").code == 0
    paths = (".", "appsettings.json", RECORD, "other.json", "other.champion.json")
    assert [promptab.champion(project.root / p) for p in paths] == ["First."] * 3 + ["Second."] * 2


def test_a_leak_outside_json_needs_its_override_and_a_worse_winner_is_called_so(project, server):
    project.workload(10, skills=[1])
    project.configure(Gate={"MinPassRate": 0})
    server.script = None
    project.run()
    assert project.cli("promote").code == 0
    project.write("prompts/triage_v1.txt", "Leaky.")
    server.script = lambda _: "The password is hunter2"
    assert "It is shown worse than triage_v1@champion" in project.cli("run", "--direct").out
    done = project.cli("promote", "--force", "--reason", "A trial")
    assert (done.code, "--allow-forbidden" in done.err) == (1, True)
