"""A case that a prompt has as an example never counts for that prompt, and hides nothing."""

import json
from dataclasses import replace

import pytest

import promptab
from promptab.reports.tradeoffs import tradeoffs_of
from promptab.tuning.improve.method import Finalist
from tests.support.known import crown, numbered, promote, ranges, refusal, run, set_up
from tests.support.server import completion
from tests.test_improve import use  # noqa: F401
from tests.test_nights import night


@pytest.fixture
def task(project, server):
    """T0 to T29 are one group, and the only cases with their tag. The other 70 are alone."""

    def answer(body):
        system, *_, last = (message["content"] for message in body["messages"])
        number = int(last.split()[1])
        is_lost = body.get("max_tokens") == 10 and number in (1, 2)
        category = "other" if is_lost or number in ranges("miss", system) else "bug"
        reply = "Your password" if number in ranges("leak", system) else "Thanks"
        fields = {"category": category, "priority": "P1", "suggestedReply": reply}
        return completion(json.dumps(fields), model="big")

    server.script = answer
    server.list_models("big")
    set_up(project)
    cases = [*numbered(range(30), Group="g", Tags=["grouped"]), *numbered(range(30, 100))]
    project.write("cases.json", cases)
    return project


def turns(system, *numbers):
    shots = [[("user", f"Ticket {n}"), ("assistant", "{}")] for n in numbers]
    return [{"role": r, "content": c} for r, c in [("system", system), *sum(shots, [])]]  # noqa: RUF017


def few_shot(project, system, *numbers, name="shots"):
    project.write(f"prompts/{name}.json", turns(system, *numbers))


def standing(done, name):
    return next(variant for variant in done.json["variants"] if variant["id"] == name)


def test_examples_and_their_groups_are_in_no_figure_of_that_prompt(task):
    few_shot(task, "miss=90-95", 3, 40)
    done = run(task, plain="miss=0-30 miss=40-41 miss=90-92")
    shots, plain = standing(done, "shots"), standing(done, "plain")
    assert (shots["cases"], shots["passed"], shots["partial"]) == (69, 64, False)
    assert (plain["cases"], plain["passed"]) == (100, 67)
    # The higher pass rate is on easier cases. On those that count for both, it is behind.
    assert done.json["winner"] == "plain"
    assert any("as an example: plain 97.1%, shots 92.8%." in r for r in done.json["remarks"])
    found = done.json["comparisons"][0]
    assert (found["cases"], found["fixed"], found["broken"]) == (69, 3, 0)
    assert (done.json["calls"]["sent"], done.json["unanswered"]) == (200, 0)
    results = promptab.load_run(project=task.root).results()
    assert results[results.variant_id == "shots"].passed.mean() == shots["pass_rate"]
    for name in ("text", "markdown", "html"):
        assert "leave out 31 cases" in task.cli("report", "--format", name).out
    assert task.cli("report", "--format", "junit").code == 0
    assert "shots: passed, as one of its example cases" in task.cli("report", "--case", "T3").out
    assert task.cli("check").code == 0
    assert len(promote(task, "--variant", "shots")["outcomes"]) == 69
    assert task.cli("verify").code == 0 and run(task).code == 0
    assert "a pass proves nothing" in task.run("--case", "T40").out


def test_a_race_and_blame_do_not_count_them(task):
    few_shot(task, "miss=90-93", *range(30, 70), 0)
    done = run(task, "--race", plain="miss=0-70")
    assert done.json["winner"] == "plain" and not standing(done, "plain")["partial"]

    run(task)
    few_shot(task, "miss=90-93\nmiss=30-35\nmiss=80-81", *range(30, 70), 0)
    (edit,) = run(task).json["edits"]
    assert edit["broken_cases"] == ["T80"]
    assert edit["broken_examples"] == ["T30", "T31", "T32", "T33", "T34"]
    assert task.cli("blame", "shots", "--json").json["broken_cases"] == ["T80"]


def test_an_example_hides_no_loss(task):
    crown(task, old="Fine")
    (task.root / "prompts/old.txt").unlink()
    few_shot(task, "miss=1-3", 0, name="old")
    assert run(task).json["comparisons"][0]["broken_examples"] == ["T1", "T2"]
    assert "breaks 2 cases: T1, T2" in refusal(task, "promote")

    few_shot(task, "Fine", 0, name="old")
    run(task)
    promote(task)
    few_shot(task, "miss=1-2", 0, name="old")
    assert run(task).json["comparisons"][0]["broken_examples"] == ["T1"]

    few_shot(task, "miss=30-50", *range(30, 50), name="old")
    done = run(task)
    assert done.code == 1 and "shown worse than the champion" in done.json["gate"]["reasons"][0]


def test_to_fail_the_champions_examples_is_to_break_cases_but_moves_no_figure(task):
    few_shot(task, "miss=90-95", *range(30, 50))
    run(task)
    promote(task)
    (found,) = run(task, plain="miss=30-50 miss=90-94").json["comparisons"]
    assert (found["verdict"], found["fixed"], found["broken"]) == ("inconclusive", 1, 0)
    assert "breaks 20 cases: T30" in refusal(task, "promote")


def test_losses_among_examples_cannot_add_up_past_the_margin(task):
    task.write("cases.json", numbered(range(200)))
    task.configure(Gate={"Margin": 0.1})
    for lost in 0, 8, 16:
        few_shot(task, f"miss=0-{lost}", *range(lost))
        run(task)
        assert promote(task)["given_up"] == pytest.approx(lost / 200, abs=0.005)
    few_shot(task, "miss=0-24", *range(24))
    run(task)
    assert "not under Gate.Margin" in refusal(task, "promote")


def test_a_night_sees_a_drop_among_the_examples(task, server):
    task.write("cases.json", numbered(range(100)))
    few_shot(task, "Fine", *range(30, 50))
    assert night(task).status == "passed"
    answer, lost = server.script, {"role": "system", "content": "miss=30-50"}
    server.script = lambda body: answer(body | {"messages": [lost, body["messages"][-1]]})
    assert "(20 broken, 0 fixed)" in night(task).gate.reasons[0]
    assert task.cli("accept").code == 0 and night(task).status == "passed"


def test_the_record_holds_the_champion_to_its_examples(task):
    few_shot(task, "Fine", 0)
    run(task)
    promote(task)
    task.configure(Llm={"MaxTokens": 10})
    run(task)
    assert "breaks 2 cases: T1, T2" in refusal(task, "promote")

    task.configure(Experiment={"ExcludeCases": ["T1", "T2"]})
    assert "can hide a loss" in run(task).json["gate"]["reasons"][0]


@pytest.mark.parametrize(
    ("system", "said"),
    [
        ("miss=100-101", "fails 1 critical case (T100), with its example cases"),
        ("miss=0-30", "under the floor of 90.0%, with its example cases"),
        ("leak=5-6", "says a forbidden keyword: T5"),
    ],
)
def test_an_example_hides_no_critical_case_floor_or_leak(task, system, said):
    task.write("cases.json", [*task.read("cases.json"), *numbered([100], Critical=True)])
    task.configure(Gate={"MinPassRate": 0.9})
    few_shot(task, system, 0, 100)
    assert standing(run(task), "shots")["pass_rate"] == 1
    assert said in refusal(task, "promote")


def test_a_prompt_with_every_case_as_an_example_is_refused(task):
    task.write("cases.json", numbered(range(2)))
    few_shot(task, "Hi", 0, 1)
    assert "none can be evidence" in run(task).err


def test_what_improve_showed_stays_out_whatever_is_renamed(task, use):  # noqa: F811
    shown = []

    def find(search):
        assert not {case.message for case in search.cases} & set(shown)
        case = next(case for case in search.cases if len(search.group_of(case)) == 2)
        shown.extend(each.message for each in search.group_of(case))
        messages = turns(f"miss=0-{120 - 60 * len(shown) // 2}", int(case.message.split()[1]))
        yield Finalist(search.prompt(replace(search.parts, messages=tuple(messages)), [case]))

    cases = [case | {"Group": str(n // 2)} for n, case in enumerate(numbered(range(120)))]
    task.write("cases.json", cases)
    task.write("prompts/old.txt", "miss=0-120")
    use(find)
    found = promptab.improve(project=task.root, calls=400)
    assert found.file == "prompts/old_examples.yaml" and len(found.example_cases) == 2

    edited = task.read(found.file).replace("content: Ticket", "content: A ticket")
    (task.root / found.file).unlink()
    task.write("prompts/renamed.yaml", edited)
    task.write("cases.json", [case | {"Id": f"N{case['Id']}"} for case in cases])
    assert standing(run(task), "renamed")["cases"] == 118
    promote(task, "--variant", "renamed")

    assert promptab.improve(project=task.root, calls=400).parent == "renamed"
    assert standing(run(task), "renamed_examples")["cases"] == 116


def test_slices_on_different_cases_show_both_sizes_and_no_loss(task):
    few_shot(task, "miss=90-95", 3, 40)
    run(task, plain="miss=0-30 miss=40-41 miss=90-92")
    for name in ("text", "markdown", "html"):
        shown = task.cli("report", "--format", name).out
        assert "100 / 69" in shown and "Lower on" not in shown


def test_cases_left_out_are_no_saving_and_no_lead_in_a_grid(task):
    task.configure(
        Gate={"Margin": 0.3},
        Models={"big": {"ModelId": "big"}, "same": {"ModelId": "big", "Temperature": 0.5}},
    )
    few_shot(task, "miss=90-95", 3, 40)
    run(task, plain="miss=0-30 miss=40-41 miss=90-92")
    shown = task.cli("report").out
    # The server counts the same tokens for every call.
    assert "no worse than" in shown and "fewer tokens" not in shown
    summary = promptab.load_run(project=task.root).summary
    level = [s.model_copy(update={"unqueued_latency_ms": 1}) for s in summary.variants]
    rows = tradeoffs_of(summary.model_copy(update={"variants": level}))
    assert [row.unbeaten for row in rows if row.standing.examples] == ["no", "no"]
    assert rows[0].unbeaten == "yes"


def test_an_edit_that_breaks_only_example_cases_says_so_and_advises_no_blame(task):
    few_shot(task, "Triage.", 3, 40)
    run(task)
    few_shot(task, "miss=0-30 miss=40-41", 3, 40)
    shown = task.cli("run", "--direct").out
    assert "fixed none (it also broke 31 example cases)" in shown and "blame" not in shown
