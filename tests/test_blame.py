"""`promptab blame`, on a server whose answers follow known rules."""

import json
import re

import pytest

import promptab
from promptab.orchestration.serve.pinning import deployed_settings
from promptab.pipeline.commits import change_in, project_at
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import run_direct
from promptab.store.blames import stored_blames
from tests.support import edited
from tests.support.server import completion, error
from tests.support.standin import unit_hash

OLD, NEW = edited.prompt("old"), edited.prompt("new")


@pytest.fixture
def project(project):
    edited.write_cases(project.root / "cases.csv", 12)
    project.configure(
        Llm={"BaseUrl": project.url, "ModelId": "standin"},
        Experiment={"DatasetPath": "cases.csv"},
        Contract={"Format": "text"},
        Gate={"MinPassRate": 0},
    )
    return project


def fails(server, rule):
    """`rule` takes a case's number and its request as JSON, and says whether the case fails."""

    def script(body):
        number = int(body["messages"][-1]["content"].split()[-1])
        return "no" if rule(number, json.dumps(body)) else "yes"

    server.script = script


def has(request, *rules):
    return [f"Rule {rule} is the new" in request for rule in rules]


def run(project, *texts, file="prompts/rules.txt", flags=()):
    for text in texts:
        project.write(file, text)
        done = project.run(*flags)
        assert done.code in (0, 1), done.err


def blame(project, *arguments):
    done = project.cli("blame", "--json", *arguments)
    assert done.code == 0, done.err
    return done.json


def broke(found):
    return {change["added"]: change["broke"] for change in found["changes"] if change["broke"]}


@pytest.fixture
def broken(project, server):
    """The fourth of ten changes broke two cases, and the eighth fixed one."""
    fails(
        server, lambda n, text: (n < 2 and any(has(text, 3))) or (n == 5 and not any(has(text, 7)))
    )
    run(project, OLD, NEW)
    server.take()
    return {"Rule 3 is the new one.": ["T-0", "T-1"]}


def test_it_names_the_change_and_asks_only_the_flipped_cases_and_only_once(project, server, broken):
    found = blame(project)
    assert broke(found) == broken
    assert [c["fixed"] for c in found["changes"]] == [[]] * 7 + [["T-5"], [], []]
    assert found["changes"][3]["removed"] == "Rule 3 is the old one."
    assert found["unexplained"] == found["noise"] == []
    sent = server.take()
    assert found["calls"]["sent"] == len(sent)
    assert {body["messages"][-1]["content"] for body in sent} == {"0", "1", "5"}

    again = project.cli("blame")
    assert server.take() == []
    assert "Change 4, line 4\n│ - Rule 3 is the old one.\n│ + Rule 3 is the new one." in again.out
    assert "Broke 2 cases: T-0, T-1." in again.out
    runs = promptab.load_runs(project.root)
    assert [len(stored_blames(each)) for each in runs] == [1, 0]
    assert stored_blames(runs[0])[0].changes[3].broke == ["T-0", "T-1"]


def test_the_repair_is_saved_only_when_asked_and_overwrites_nothing(project, server, broken):
    repaired = NEW.replace("3 is the new", "3 is the old")
    assert "--save" in project.cli("blame").out
    assert [path.name for path in (project.root / "prompts").iterdir()] == ["rules.txt"]
    assert [body["messages"][0]["content"] for body in server.take()].count(repaired) == 3

    project.write("prompts/Rules_repaired.md", "Mine.")
    for _ in range(2):
        repair = blame(project, "--save")["repair"]
        assert repair["file"] == "prompts/rules_repaired_2.txt"
    assert project.read(repair["file"]) == f"{repaired}\n"
    assert [repair[key] for key in ("passed", "passed_before", "passed_after")] == [3, 2, 1]
    assert project.run().passed["rules_repaired_2"] == 12


def test_two_changes_together_either_of_two_and_three(project, server):
    rules = [(all, 1, 6), (any, 2, 8), (all, 0, 4, 9)]
    fails(server, lambda n, text: n < 3 and rules[n][0](has(text, *rules[n][1:])))
    run(project, OLD, NEW)
    found = blame(project)
    partners = {c["number"]: c["partners"] for c in found["changes"] if c["broke"]}
    assert partners == {
        number: [{"change": other, "needs": needs, "cases": [case]}]
        for pair, needs, case in [((2, 7), "both", "T-0"), ((3, 9), "either", "T-1")]
        for number, other in (pair, pair[::-1])
    }
    assert (found["unexplained"], found["repair"]["without"]) == (["T-2"], [2, 3, 9])
    text = project.cli("blame").out
    assert "Broke 1 case, only together with change 7: T-0." in text
    assert "Cannot tell. 1 case" in text


@pytest.mark.parametrize(
    ("flakiness", "changes"),
    [("none", 10), ("coin, on each call", 10), *(("coin, by the request", n) for n in (2, 3, 10))],
)
def test_flaky_cases_are_blamed_on_nothing(project, server, flakiness, changes):
    model = edited.Model(0, 200, 8, flakiness, changes)
    # One call at a time, so that the draws are the same in every test run.
    project.configure(Llm={"MaxConcurrency": 1})
    server.script = lambda body: model(body["messages"])
    edited.write_cases(project.root / "cases.csv", 200)
    run(project, edited.prompt("old", changes), edited.prompt("new", changes))
    found = blame(project)
    named = {c["added"]: {*c["broke"], *c["fixed"]} for c in found["changes"]}
    assert named.pop(model.guilty) == model.broken
    assert not any(named.values())
    assert {*found["noise"], *found["unexplained"]} <= model.flaky
    assert bool(found["noise"]) == bool(model.flaky)
    assert found["calls"]["sent"] <= (130 if model.flaky else 60)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Sort it.", "Sort it well."),
        ("Ticket {{ UserMessage }}", "Your ticket {{ UserMessage }}"),
        # Of ten changes, only the last reaches a case.
        (
            f"{{% if false %}}\n{OLD}\n{{% endif %}}\nGo.",
            f"{{% if false %}}\n{NEW}\n{{% endif %}}\nRun.",
        ),
    ],
)
def test_a_case_that_any_change_flips_is_noise(project, server, old, new):
    def script(body):
        # As a chat template does, it trims each message.
        texts = [message["content"].strip() for message in body["messages"]]
        return "yes" if unit_hash(*texts) < 0.5 else "no"

    server.script = script
    run(project, old, new)
    found = blame(project)
    assert found["noise"]
    assert not any(change["broke"] or change["fixed"] for change in found["changes"])


def test_a_search_sends_no_text_twice_even_for_twin_cases(project, server):
    twins = [{"Id": name, "UserMessage": "0", "ExpectedAnswer": "yes"} for name in "AB"]
    project.write("cases.json", twins)
    project.configure(Experiment={"DatasetPath": "cases.json"})
    fails(server, lambda n, text: any(has(text, 1)))
    run(project, edited.prompt("old", 2), edited.prompt("new", 2))
    assert broke(blame(project)) == {"Rule 1 is the new one.": ["A", "B"]}
    sent = [json.dumps(body) for body in server.take()]
    # Eight answers that agree are the least that can name one change of two.
    assert len(set(sent)) == len(sent) >= 2 + 8


def test_an_edit_that_only_makes_failure_likelier_is_not_passed_off_as_noise(project, server):
    fails(server, lambda n, text: any(has(text, 3)))
    run(project, OLD, NEW)
    fails(server, lambda n, text: False)
    found = blame(project)
    assert (broke(found), len(found["noise"])) == ({}, 12)
    assert "12 broke and 0 got fixed" in found["remarks"][0]


def test_an_edit_is_found_after_the_run_of_its_commit(project, server):
    fails(server, lambda n, text: n == 0 and any(has(text, 3)))
    project.write(".gitignore", ".promptab/\n")
    for text in (OLD, NEW):
        project.write("prompts/rules.txt", text)
        project.commit()
        config = project.root / "appsettings.json"
        at_head = project_at(
            config, change_in(project.root, "HEAD"), deployed_settings(config), True
        )
        with Runner(load_experiment(at_head), Options(trigger="commit")) as runner:
            run_direct(runner)
    assert broke(blame(project)) == {"Rule 3 is the new one.": ["T-0"]}


def test_the_last_edit_is_found_after_a_rerun_and_a_trial(project, broken):
    project.write("prompts/another.txt", "Never edited.")
    run(project, NEW)
    run(project, NEW, flags=["--limit", "1"])
    assert broke(blame(project)) == broken
    assert [len(stored_blames(run)) for run in promptab.load_runs(project.root)] == [0, 1, 1, 0]


@pytest.mark.parametrize("flags", [["--race"], ["--limit", "30"]])
def test_the_calls_that_a_race_or_a_trial_saved_stay_saved(project, server, flags):
    edited.write_cases(project.root / "cases.csv", 600)
    project.configure(Gate={"MinPassRate": 0.95})
    fails(server, lambda n, text: n % 3 == 0 and any(has(text, 3)))
    run(project, OLD)
    server.take()
    run(project, NEW, flags=flags)
    ran = {body["messages"][-1]["content"] for body in server.take()}
    found = blame(project)
    assert {body["messages"][-1]["content"] for body in server.take()} < ran
    assert {*broke(found)["Rule 3 is the new one."]} == {f"T-{n}" for n in ran if int(n) % 3 == 0}
    assert found["cases"] == len(ran)
    assert f"leaves out {600 - len(ran)} cases" in found["remarks"][0]


def test_an_edit_that_was_not_run_is_asked_first_and_the_next_run_is_free(project, server, broken):
    project.write("prompts/rules.txt", NEW.replace("7 is the new", "7 is the last") + "\nBe kind.")
    refused = project.cli("blame", "--calls", 11)
    assert (refused.code, server.take()) == (2, [])
    found = blame(project)
    assert broke(found) == {"Rule 7 is the last one.": ["T-5"]}
    assert (found["run_id"], found["calls"]["sent"]) == (None, len(server.take()))
    assert project.run().json["calls"]["sent"] == 0


def test_cases_that_were_held_out_since_the_run_are_neither_asked_nor_named(project, server):
    fails(server, lambda n, text: any(has(text, 3)))
    run(project, OLD, NEW)
    project.configure(Experiment={"Holdout": 0.5})
    server.take()
    found = promptab.blame(project=project.root)
    asked = {f"T-{body['messages'][-1]['content']}" for body in server.take()}
    project.run()
    open_cases = set(promptab.load_run(project=project.root).case_hashes())
    assert 0 < len(open_cases) < 12
    assert asked == set(re.findall(r"T-\d+", found.model_dump_json())) == open_cases


def test_the_edit_is_not_blamed_for_a_change_of_settings(project, server):
    fails(server, lambda n, text: '"seed"' in text if n < 4 else n == 4 and any(has(text, 3)))
    run(project, OLD)
    project.configure(Llm={"Seed": 1})
    run(project, NEW)
    assert blame(project)["broken_cases"] == ["T-4"]


def test_a_new_file_is_compared_with_the_champion_or_another_variant(project, server):
    fails(server, lambda n, text: n == 0 and any(has(text, 3)))
    run(project, OLD)
    assert "no champion" in project.cli("blame").err
    assert project.cli("promote").code == 0
    run(project, json.dumps([{"role": "system", "content": NEW}]), file="prompts/draft.json")
    for arguments in [[], ["--against", "champion"], ["prompts/draft.json", "--against", "rules"]]:
        found = blame(project, *arguments)
        assert (len(found["changes"]), broke(found)) == (10, {"Rule 3 is the new one.": ["T-0"]})
    assert "Did you mean draft?" in project.cli("blame", "drafts").err
    assert "Nothing to blame" in project.cli("blame", "rules").err


def test_settings_tools_examples_and_sentences_are_changes(project, server):
    signs = ['"temperature": 0.5', "lookup", "Like this", "Be curt."]
    fails(server, lambda n, text: n < 4 and signs[n] in text)
    line = "You sort the tickets of a large company. Read each one with care before you answer. "
    example = [{"role": "user", "content": "Like this"}, {"role": "assistant", "content": "yes"}]
    new = {
        "temperature": 0.5,
        "tools": [{"name": "lookup"}],
        "messages": [{"role": "system", "content": f"{line}Be curt. Say yes or no."}, *example],
    }
    run(project, [{"role": "system", "content": f"{line}Say yes."}], new, file="prompts/p.json")
    assert [(c["place"], c["broke"]) for c in blame(project)["changes"]] == [
        ("temperature", ["T-0"]),
        ("message 1 (system), line 1, sentence 3", ["T-3"]),
        ("message 1 (system), line 1, sentence 4", []),
        ("message 2 (user) and message 3 (assistant)", ["T-2"]),
        ("tool lookup", ["T-1"]),
    ]


def test_changes_that_cannot_stand_alone_are_tied(project, server):
    cases = [{"Id": f"T-{n}", "UserMessage": str(n), "ExpectedAnswer": "yes"} for n in range(3)]
    project.write("cases.json", [*cases[:2], cases[2] | {"Variables": {"vip": True}}])
    project.configure(Experiment={"DatasetPath": "cases.json"})
    server.script = lambda body: (
        "no" if "Guess.\nNumber 0" in body["messages"][0]["content"] else "yes"
    )
    old = "Ticket {{ UserMessage }}\nSort it.\nBe warm.\nThen stop."
    new = "Sort it.\n{% if vip %}\nBe warm.\n{% endif %}\nThen stop.\nGuess.\n"
    run(project, old, new + "Number {{ UserMessage }}")
    assert [(c["removed"], c["added"], c["broke"]) for c in blame(project)["changes"]] == [
        ("Ticket {{ UserMessage }}", "Number {{ UserMessage }}", ["T-0"]),
        ("", "{% if vip %}\n{% endif %}", []),
        ("", "Guess.", ["T-0"]),
    ]


def test_repeats_that_disagree_are_noise_at_no_call(project, server):
    coin = iter(range(99))
    fails(server, lambda n, text: any(has(text, 3)) and (n == 0 or (n == 1 and next(coin) % 2)))
    project.configure(Experiment={"Repeats": 2})
    run(project, OLD, NEW)
    found = blame(project)
    assert (broke(found), found["noise"]) == ({"Rule 3 is the new one.": ["T-0"]}, ["T-1"])


def test_each_model_has_its_own_blame_and_a_model_can_be_the_change(project, server):
    project.write("app.py", "def answer(messages):\n    return 'yes'\n")
    project.configure(Models={"app": {"Function": "app.py:answer"}, "served": {}})
    fails(server, lambda n, text: n == 0 and any(has(text, 3)))
    run(project, OLD, NEW)
    found = blame(project)
    assert (found["after"]["id"], len(broke(found))) == ("rules+served", 1)
    assert "Also edited: rules+app" in found["remarks"][0]
    assert blame(project, "rules+app")["calls"] == {"sent": 0, "cached": 0}
    assert broke(blame(project, "rules+served", "--against", "rules+app")) == {"served": ["T-0"]}


def test_the_mock_has_its_own_last_edit(project, server, broken):
    run(project, "One text.", "Another text.", flags=["--mock"])
    found = blame(project, "--mock")
    assert (found["mode"], found["before"]["text"], server.take()) == ("mock", "One text.", [])


def test_the_limit_holds_and_a_higher_one_goes_on(project, server, broken):
    found = blame(project, "--calls", 6)
    assert len(server.take()) <= 6
    assert (broke(found), found["unexplained"]) == ({}, ["T-0", "T-1", "T-5"])
    assert "--calls" in found["remarks"][0]
    assert broke(blame(project)) == broken


def test_a_budget_stops_it_and_the_next_try_goes_on(project, server, broken):
    project.configure(Budget={"MaxCalls": 20})
    stopped = project.cli("blame", "--json")
    assert (stopped.code, stopped.out, len(server.take())) == (3, "", 20)
    assert "Budget.MaxCalls" in stopped.err
    found = blame(project)
    assert (broke(found), found["calls"]["cached"]) == (broken, 20)


def test_a_fault_of_the_server_is_no_outcome(project, server, broken, short_waits):
    project.configure(Llm={"OutageSeconds": 0.05})
    server.script = lambda _: error(503, "down")
    assert project.cli("blame").code == 3
    assert stored_blames(promptab.load_run(project=project.root)) == []


def test_an_edit_of_too_many_changes_is_refused_before_any_call(project, server, broken):
    project.write("prompts/rules.txt", edited.prompt("longer", 201))
    done = project.cli("blame")
    assert (done.code, server.take()) == (2, [])
    assert "201 places" in done.err


def test_a_judge_scores_the_partial_edits_and_its_fault_is_no_outcome(project, server, short_waits):
    def script(body):
        if body["model"] != "judge":
            return completion(f"Rules {has(json.dumps(body), *range(10))}".replace("True", "new"))
        is_guilty = body["messages"][-1]["content"].split("[")[-1].startswith("new")
        return completion(json.dumps({"verdict": "no" if is_guilty else "yes"}), model="judge")

    project.write("cases.json", [{"Id": "T-0", "UserMessage": "0", "Criteria": "Is it fine?"}])
    judge = {"BaseUrl": server.url, "ModelId": "judge", "OutageSeconds": 0}
    project.configure(Experiment={"DatasetPath": "cases.json"}, Judge=judge)
    server.list_models("standin", "judge")
    server.script = script
    run(project, OLD, NEW)
    server.script = lambda body: error(503, "down") if body["model"] == "judge" else script(body)
    assert project.cli("blame").code == 3
    server.script = script
    found = blame(project)
    assert broke(found) == {"Rule 0 is the new one.": ["T-0"]}
    assert found["judge_calls"]["sent"] > 0
