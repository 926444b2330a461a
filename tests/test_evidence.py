"""A worse prompt neither passes the gate nor is promoted, whatever else has changed."""

import html
import json
import re
import shutil
from pathlib import Path

import pytest

import promptab
from promptab.inputs.project import open_project
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from tests.support.known import RECORD, Known, crown, numbered, promote, refusal, run, set_up
from tests.support.server import completion

ROOT = Path(__file__).parents[1]
WHY = ("--reason", "Agreed with support")
FORCE = ("--force", *WHY)
NOT_AS_PROMOTED = "did not run as it was promoted"
FIELDS = {name: {"type": "string"} for name in ("category", "priority", "suggestedReply")}


@pytest.fixture(autouse=True)
def known(project, server):
    set_up(project)
    return Known(server)


def reasons(done):
    assert done.code == 1, done.err
    return " ".join(done.json["gate"]["reasons"])


def report(project, kind="text"):
    return " ".join(html.unescape(project.cli("report", "--format", kind).out).split())


def next_step(project):
    return re.search("Next (.*) Results", report(project))[1]


def use_schema(project, fields):
    project.write("schema.json", {"type": "object", "properties": fields})
    project.configure(Contract={"Schema": "schema.json", "TextField": "suggestedReply"})


# The champion's own file


def test_a_harmful_edit_of_the_champion_fails_the_gate_in_every_format(project):
    crown(project, v1="miss=0-2")
    assert "v1: shown worse than the champion v1@champion" in reasons(run(project, v1="miss=0-9"))
    for kind in ("text", "markdown", "junit", "html"):
        assert "Gate failed" in report(project, kind)
        assert "(7 broken, 0 fixed)" in report(project, kind)
    assert 'failure message="Gate failed' in report(project, "junit")


def test_a_better_neighbour_does_not_excuse_the_champions_file(project):
    crown(project, v1="Triage.")
    done = run(project, v1="miss=0-42", v2="miss=0-2")
    assert done.json["winner"] == "v2"
    assert reasons(done).startswith("v1: shown worse")


def test_a_copy_of_the_champion_does_not_excuse_its_file(project):
    crown(project, v1="Triage.")
    assert reasons(run(project, v1="miss=0-9", old="Triage.")).startswith("v1: shown worse")


def test_a_worse_winner_fails_when_the_champions_file_is_gone(project):
    crown(project, v1="Triage.")
    (project.root / "prompts/v1.txt").unlink()
    assert reasons(run(project, v2="miss=0-9")).startswith("v2: shown worse")


def test_a_worse_draft_beside_an_untouched_champion_fails_nothing(project):
    crown(project, v1="Triage.")
    done = run(project, v2="miss=0-40")
    assert (done.code, done.json["comparisons"][0]["verdict"]) == (0, "worse")
    assert next_step(project) == "Nothing to do: the champion still leads."


def test_many_drafts_do_not_hide_a_loss_and_still_count_against_a_gain(project):
    crown(project, v1="miss=50-56")
    drafts = {f"d{n}": f"Draft {n}. miss=50-56" for n in range(6)}
    done = run(project, v1="miss=50-56 miss=0-6", gain="Triage.", **drafts)
    assert reasons(done).startswith("v1: shown worse")
    verdicts = {c["variant"]: c["verdict"] for c in done.json["comparisons"]}
    assert (verdicts["v1"], verdicts["gain"]) == ("worse", "inconclusive")


def test_the_champion_and_its_edited_file_are_protected_in_a_race(project):
    crown(project, v1="Triage.")
    done = run(project, "--race", v1="miss=0-50", v2="Fine.")
    assert reasons(done).startswith("v1: would be shown worse")


# A changed model


def test_a_worse_model_fails_the_gate_and_is_not_renewed(project):
    crown(project, v1="Triage.")
    project.configure(Llm={"ModelId": "small"})
    said = reasons(project.run())
    assert "v1: shown worse than the champion's recorded outcomes (10 broken, 0 fixed)" in said
    assert "ModelId was big and is now small" in said
    for kind in ("text", "markdown", "junit", "html"):
        assert "v1 against v1" in report(project, kind)
        assert "record: worse. 0 fixed, 10 broken" in report(project, kind)
    assert "--force" in next_step(project)
    assert NOT_AS_PROMOTED in refusal(project, "promote")
    assert NOT_AS_PROMOTED in refusal(project, "promote", *WHY)
    entry = promote(project, *FORCE)
    assert (entry["basis"], entry["comparison"]["baseline"]) == ("forced", "v1@record")
    assert project.run().code == project.cli("verify").code == 0


@pytest.mark.parametrize(
    ("old", "new", "basis"), [("big", "twin", "breaks_nothing"), ("small", "big", "better")]
)
def test_a_change_of_model_is_a_reign_that_rollback_undoes(project, old, new, basis):
    project.configure(Llm={"ModelId": old})
    crown(project, v1="Triage.")
    project.configure(Llm={"ModelId": new})
    assert project.run().code == 0
    assert next_step(project) == "`promptab promote` records the new setup."
    assert promote(project)["basis"] == basis
    assert f"ModelId was {old} and is now {new}" in project.cli("rollback").out
    project.configure(Llm={"ModelId": old})
    assert project.cli("verify").code == 0


def test_a_small_loss_on_a_new_model_passes_the_gate_but_needs_force(project, known):
    crown(project, v1="Triage.")
    known.loses["twin"] = {3}
    project.configure(Llm={"ModelId": "twin"})
    assert project.run().code == 0
    assert "--force" in next_step(project)
    assert "breaks 1 case: T3" in refusal(project, "promote")


def test_other_weights_under_one_name_are_another_model(project, known):
    crown(project, v1="Triage.")
    known.sizes["big"], known.loses["big"] = 2, set(range(9))
    assert 'were {"size": 1} and are now {"size": 2}' in reasons(project.run())
    assert NOT_AS_PROMOTED in refusal(project, "promote")


def test_a_server_that_tells_more_of_the_same_weights_renews(project, known):
    known.sizes["big"] = None
    crown(project, v1="Triage.")
    known.sizes["big"] = 1
    assert project.run().code == project.cli("verify").code == 0
    assert promote(project)["basis"] == "renewed"


def test_a_crippled_champion_is_no_baseline(project, monkeypatch):
    crown(project, v1="Triage.")
    with monkeypatch.context() as patch:
        patch.setenv("PROMPTAB_Llm__MaxTokens", "10")
        done = run(project, v2="---\nmax_tokens: 500\n---\nmiss=0-8")
    assert done.json["comparisons"][0]["verdict"] == "better"
    said = refusal(project, "promote")
    assert f"{NOT_AS_PROMOTED}: the model setting MaxTokens was not set and is now 10" in said
    assert "recorded outcomes (worse: 0 fixed), and it breaks 8 cases" in said


def test_an_edit_made_with_a_change_of_model_is_held_to_the_record(project, known):
    crown(project, v1="Triage.")
    known.loses["twin"] = set(range(4))
    project.configure(Llm={"ModelId": "twin"})
    # Neither the model's four cases nor the edit's four are significant alone.
    assert reasons(run(project, v1="miss=4-8")).startswith(
        "v1: shown worse than the champion's recorded outcomes (8 broken"
    )


def test_the_record_does_not_excuse_a_loss_on_new_cases(project):
    crown(project, v1="Triage.")
    project.write("cases.json", numbered(range(70)))
    project.configure(Llm={"ModelId": "twin"})
    assert reasons(run(project, v1="miss=60-70")).startswith("v1: shown worse")
    assert "worse: 0 fixed), and it breaks 10 cases" in refusal(project, "promote")


def test_front_matter_can_keep_the_champion_on_its_model(project):
    crown(project, v1="Triage.")
    project.configure(Llm={"ModelId": "small"})
    done = run(project, v1="---\nmodel: big\n---\nTriage.")
    assert (done.code, list(done.passed)) == (0, ["v1"])
    assert promote(project)["basis"] == "renewed"


def test_a_model_that_got_worse_unannounced_is_not_renewed(project, known):
    known.sizes["big"] = None
    crown(project, v1="Triage.")
    known.loses["big"] = set(range(9))
    assert "changed unannounced" in reasons(run(project, "--fresh", v2="Also fine."))
    for name in ("v1", "v2"):
        assert NOT_AS_PROMOTED in refusal(project, "promote", "--variant", name)
    assert promote(project, "--variant", "v1", *FORCE)["basis"] == "forced"


def test_an_unannounced_loss_and_an_edit_are_added_up(project, known):
    known.sizes["big"] = None
    crown(project, v1="Triage.")
    known.loses["big"] = set(range(4))
    assert reasons(run(project, "--fresh", v1="miss=4-8")) == (
        "v1: shown worse than the champion's recorded outcomes (8 broken, 0 fixed)"
    )


def test_noise_does_not_block_a_renewal(project, known):
    known.sizes["big"], known.loses["big"] = None, {0, 1}
    crown(project, v1="Triage.")
    known.loses["big"] = {2, 3, 4, 5}
    assert project.run("--fresh").code == 0
    assert promote(project)["basis"] == "renewed"


def test_a_night_with_no_visible_change_is_left_to_its_drift(project, known):
    def night():
        experiment = load_experiment(open_project(project.root))
        with Runner(experiment, Options(trigger="nightly", fresh=True)) as runner:
            return run_direct(runner)

    crown(project, v1="Triage.")
    night()
    known.loses["big"] = set(range(6))
    assert night().passed
    assert NOT_AS_PROMOTED in refusal(project, "promote")
    known.sizes["big"] = 2
    assert "recorded outcomes" in night().verdict


def test_a_stricter_contract_alone_renews(project):
    crown(project, v1="Triage.")
    project.write("checks.py", "def even(answer, case):\n    return int(case.id[1:]) % 2 == 0\n")
    project.configure(Contract={"Checks": ["checks.py:even"]})
    assert project.run().code == 0
    assert next_step(project).endswith("`promptab promote` renews its evidence.")
    assert promote(project)["basis"] == "renewed"


@pytest.mark.parametrize(("model", "code"), [("twin", 0), ("small", 1)])
def test_a_new_contract_with_a_new_model_is_compared_and_needs_force(project, model, code):
    crown(project, v1="Triage.")
    use_schema(project, FIELDS)
    project.configure(Llm={"ModelId": model})
    assert project.run().code == code
    assert "may move the outcomes: the contract has changed" in report(project)
    assert "one change at a time" in next_step(project)
    assert "one change at a time" in refusal(project, "promote")
    assert promote(project, *FORCE)["basis"] == "forced"


def test_a_champion_that_lost_its_variable_is_matched_by_its_record(project):
    project.write("cases.json", numbered(range(60), plan="gold"))
    crown(project, v1="---\nvariables: [plan]\n---\nTriage for {{plan}}.")
    project.write("cases.json", numbered(range(60)))
    assert "no case gives plan" in reasons(run(project, v1="miss=0-9"))
    assert NOT_AS_PROMOTED in refusal(project, "promote")
    assert crown(project, v1="Triage.")["basis"] == "breaks_nothing"


def test_the_mock_and_a_function_are_never_compared_with_the_record(project):
    async def wrong(messages):
        return "wrong"

    crown(project, v1="Triage.")
    project.configure(Gate={"MinPassRate": 0})
    on_mock = promptab.evaluate(project.root, mock=True)
    on_function = promptab.evaluate(project.root, model=wrong)
    for done in (on_mock, on_function):
        assert (done.passed, done.summary.since_promotion) == (True, None)


# Changed cases


def test_excluding_the_cases_that_a_challenger_fails_needs_a_reason(project):
    crown(project, v1="Triage.")
    hidden = sorted(f"T{n}" for n in range(33))
    project.configure(Experiment={"ExcludeCases": hidden})
    done = run(project, v1="miss=0-33")
    assert "judged on are now excluded: T0, T1, T10" in done.json["remarks"][0]
    assert "--reason TEXT" in reasons(done)
    assert "excluded: T0, T1, T10" in refusal(project, "promote")
    assert "excluded: T0, T1, T10" in project.cli("promote", *WHY).out
    entry = project.read(RECORD)["history"][-1]
    assert (sorted(entry["excluded_cases"]), entry["reason"]) == (hidden, WHY[1])
    assert entry["dropped_cases"] == dict.fromkeys(hidden, "excluded")


@pytest.mark.parametrize(
    ("edit", "dropped"),
    [
        (lambda cases: cases.pop(0), {"T0": "removed"}),
        (lambda cases: cases[1].update(UserMessage="Ticket 1 again"), {"T1": "edited"}),
        (lambda cases: cases[1].update(ExpectedCategory="other"), {"T1": "edited"}),
        (lambda cases: cases[1].update(ForbiddenKeywords=[]), {"T1": "edited"}),
        (lambda cases: cases[1].update(plan="free"), {"T1": "edited"}),
        # The champion failed T0.
        (lambda cases: cases[0].update(ExpectedCategory="other"), {}),
        (lambda cases: cases[1].update(Tags=["vip"], Critical=True, team="EU"), {}),
        (lambda cases: cases.extend(numbered([60], plan="gold")), {}),
    ],
)
def test_a_renewal_needs_a_reason_only_for_what_could_hide_a_loss(project, edit, dropped):
    cases = numbered(range(60), plan="gold")
    project.write("cases.json", cases)
    crown(project, v1="---\nvariables: [plan]\n---\nFor {{plan}}. miss=0-1")
    edit(cases)
    project.write("cases.json", cases)
    assert project.run().code == 0
    for case, fate in dropped.items():
        assert f"{fate}: {case}" in refusal(project, "promote")
    entry = promote(project, *(WHY if dropped else ()))
    assert (entry["basis"], entry["dropped_cases"]) == ("renewed", dropped)


def test_a_column_that_a_check_could_read_is_not_idle(project):
    project.write("checks.py", "def short(answer, case):\n    return case.other['most'] != '0'\n")
    project.configure(Contract={"Checks": ["checks.py:short"]})
    project.write("cases.json", numbered(range(60), most="9"))
    crown(project, v1="Triage.")
    project.write("cases.json", numbered(range(60), most="99"))
    project.configure(Llm={"ModelId": "small"})
    assert "(10 broken" in reasons(project.run())
    assert "possibly edited: T0" in refusal(project, "promote")


@pytest.mark.parametrize("edited", [range(60), range(10, 20)])
def test_editing_cases_does_not_hide_a_worse_model_from_the_gate(project, edited):
    crown(project, v1="Triage.")
    cases = numbered(range(60))
    for number in edited:
        cases[number]["ForbiddenKeywords"].append("harmless")
    project.write("cases.json", cases)
    project.configure(Llm={"ModelId": "small"})
    assert "Make one change at a time" in reasons(project.run())


@pytest.mark.parametrize("change", ["edit", "replace", "model"])
def test_excluding_what_a_change_breaks_fails_the_gate_until_promoted(project, change):
    crown(project, v1="Triage.")
    project.configure(Experiment={"ExcludeCases": [f"T{n}" for n in range(10, 20)]})
    assert run(project, draft="miss=10-21").code == 0
    if change == "model":
        project.configure(Llm={"ModelId": "small"})
    elif change == "replace":
        (project.root / "prompts/v1.txt").unlink()
    else:
        project.write("prompts/v1.txt", "miss=10-20")
    done = run(project, draft="miss=10-20" if change == "replace" else "miss=10-21")
    assert "T10, T11" in reasons(done) and "--reason" in reasons(done)
    assert "Restore the cases" in next_step(project)
    promote(project, *WHY)
    assert project.run().code == 0


def test_a_new_model_on_wholly_new_cases_needs_force(project):
    crown(project, v1="Triage.")
    project.write("cases.json", numbered(range(60, 70)))
    project.configure(Llm={"ModelId": "twin"})
    assert "Make one change at a time" in reasons(project.run())
    assert "nothing could be compared" in report(project)
    assert "No case is left to compare" in refusal(project, "promote", *WHY)


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_version_1_entry_vouches_for_its_cases_only_while_their_hash_holds(
    project, server, is_edited
):
    shutil.rmtree(project.root)
    shutil.copytree(ROOT / "tests/stored/v1", project.root)
    (project.root / "appsettings.lock.json").unlink()
    server.script, server.pages = None, {}
    project.configure(Llm={"BaseUrl": server.url}, Gate={"MinPassRate": 0})
    cases = project.read("cases.json")
    cases.append(cases[1] | {"Id": "T-3"})
    cases[1]["UserMessage"] += " Please." if is_edited else ""
    project.write("cases.json", cases)
    assert project.run().code == 0
    if is_edited:
        assert "possibly edited: T-2" in refusal(project, "promote", "--variant", "v2")
    entry = promote(project, "--variant", "v2", *(WHY if is_edited else ()))
    assert entry["dropped_cases"] == ({"T-2": "possibly edited"} if is_edited else {})
    assert project.cli("verify").code == 0


# Forbidden keywords


def test_a_first_champion_may_not_say_a_forbidden_keyword(project):
    run(project, v1="leak=3-4")
    assert "v1 says a forbidden keyword: T3" in refusal(project, "promote", *FORCE)
    assert "forbidden" in next_step(project)
    assert promote(project, "--allow-forbidden", *WHY)["allowed_forbidden"]


def test_a_forbidden_keyword_outside_the_text_field_is_not_promoted(project, server):
    crown(project, v1="Triage.")
    answer = {"category": "bug", "priority": "The password is hunter2", "suggestedReply": "Thanks"}
    server.script = lambda body: completion(json.dumps(answer), model=body["model"])
    project.configure(Gate={"MinPassRate": 0})
    assert run(project, v1="Leaky.").json["variants"][-1]["safety_pass_rate"] == 0
    assert "newly says a forbidden keyword" in refusal(project, "promote", *FORCE)


# What else is evidence


def test_a_module_that_a_check_imports_is_evidence(project):
    project.write("limits.py", "MOST = 100\n")
    project.write("checks.py", "import limits\ndef short(a, case):\n    return limits.MOST > 0\n")
    project.configure(Contract={"Checks": ["checks.py:short"]})
    crown(project, v1="Triage.")
    project.write("limits.py", "MOST = 0\n")
    for command in ("verify", "promote"):
        assert "limits.py, which a check imports, has changed" in refusal(project, command)


@pytest.mark.parametrize("response_format", ["json_schema", "json_object"])
def test_the_order_of_a_schema_is_evidence_where_it_is_sent(project, response_format):
    project.configure(Llm={"ResponseFormat": response_format})
    use_schema(project, FIELDS)
    crown(project, v1="Triage.")
    use_schema(project, dict(reversed(FIELDS.items())))
    if response_format == "json_object":
        assert project.cli("verify").code == 0
        return
    for command in ("verify", "promote"):
        assert "the order of keys in the schema" in refusal(project, command)
    assert crown(project, v1="Triage.")["basis"] == "breaks_nothing"


def test_the_judge_that_answered_is_evidence(project, server):
    judges, answer = ["strict"], server.script
    server.pages["/judge/models"] = lambda: (200, {"data": [{"id": judges[-1]}]}, {})
    verdict = '{"verdict": "yes"}'
    server.script = lambda body: (
        completion(verdict, model=body["model"]) if body["model"] in judges else answer(body)
    )
    criterion = {"name": "polite", "check": "judge", "question": "Is it polite?"}
    project.write("tone.yaml", {"name": "tone", "criteria": [criterion]})
    project.configure(
        Contract={"Rubrics": ["tone.yaml"]},
        Judge={"Provider": "compatible", "BaseUrl": server.url.replace("/v1", "/judge")},
    )
    first = crown(project, v1="Triage.")
    judges.append("lenient")
    project.run()
    change = "the judge that answers was strict and is now lenient"
    assert change in refusal(project, "verify")
    assert change in refusal(project, "promote", first["run_id"])
    assert "Judge model lenient" in report(project)
    assert (first["judge"]["model"], promote(project)["judge"]["model"]) == ("strict", "lenient")
    assert project.cli("verify").code == 0


def test_verify_believes_the_newest_run_that_asked_the_same_model(project, known):
    first = crown(project, v1="Triage.")
    known.sizes["big"] = 2
    later = project.run().json["run_id"]
    project.run("--mock")
    damaged = project.run("--mock").json["run_id"]
    project.write(f".promptab/runs/appsettings/{damaged}/summary.json", "{")
    change = f'are now {{"size": 2}}, as the later run {later} shows'
    assert change in refusal(project, "verify")
    assert change in refusal(project, "promote", first["run_id"])

    state = (project.root / ".promptab").rename(project.root / "away")
    assert project.cli("verify").code == 0
    state.rename(project.root / ".promptab")
    known.sizes["big"] = 1
    project.run()
    assert project.cli("verify").code == 0


def test_an_incomplete_run_counts_only_if_it_saw_other_weights(project, known):
    crown(project, v1="Triage.")
    project.configure(Budget={"MaxCalls": 1})
    for size, code in [(None, 0), (2, 1)]:
        known.sizes["big"] = size
        assert project.run("--fresh").code == 3
        assert project.cli("verify").code == code
