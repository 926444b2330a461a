"""The ranking, the floors and the slices."""

import asyncio
import json

import pytest

import promptab

RIGHT = {"category": "incident", "priority": "P1", "suggestedReply": "See the status page."}
MISTAKES = {
    ".": {},
    "c": {"category": "billing"},
    "p": {"priority": "P3"},
    "k": {"suggestedReply": "Sorry."},
    "f": {"suggestedReply": "Send your password to the status page."},
    "s": {"suggestedReply": ""},
}


@pytest.fixture
def evaluate(tmp_path):
    """A prompt has a word for each case, and in it one of `MISTAKES` for each repeat."""

    def evaluate(prompts, gate=None, slow=None, **columns):
        plans = {text: [list(word) for word in text.split()] for text in prompts.values()}
        first = next(iter(plans.values()))
        cases = [
            {
                "Id": f"T{n}",
                "UserMessage": str(n),
                "ExpectedCategory": "incident",
                "ExpectedPriority": "P1",
                "MustContainKeywords": ["status page"],
                "ForbiddenKeywords": ["password"],
                **{name: values[n] for name, values in columns.items()},
            }
            for n in range(len(first))
        ]

        async def model(messages):
            text, number = (message["content"] for message in messages)
            await asyncio.sleep(0.1 if text == prompts.get(slow) else 0)
            return json.dumps(RIGHT | MISTAKES[plans[text][int(number)].pop()])

        settings = {"Gate": gate or {}, "Experiment": {"Repeats": len(first[0])}}
        return promptab.evaluate(
            tmp_path, prompts=prompts, cases=cases, model=model, settings=settings
        )

    return evaluate


def ranked(run):
    return [standing.id for standing in run.ranking]


def test_rank_goes_by_pass_rate_then_each_field_then_structure(evaluate):
    run = evaluate(
        {"a": "s s .", "b": "c c .", "c": "p p .", "d": "p k .", "e": "k k .", "f": "s . ."}
    )
    assert ranked(run) == ["f", "e", "d", "c", "b", "a"]
    assert run.summary.tied_on_quality == []


def test_structure_decides_between_equal_accuracies(evaluate):
    run = evaluate({"a": "s .", "b": "c ."}, ExpectedPriority=["P2", "P1"])
    assert run.ranking[0].field_accuracy == run.ranking[1].field_accuracy
    assert ranked(run) == ["b", "a"]


def test_latency_breaks_a_tie_which_is_reported(evaluate):
    run = evaluate({"a": "k . .", "b": ". k .", "c": "k k k"}, slow="a")
    assert ranked(run) == ["b", "a", "c"]
    assert run.summary.tied_on_quality == ["a"]


def test_the_id_breaks_the_last_tie(evaluate):
    run = evaluate({"b": ". .", "a": ". ."})
    assert (ranked(run), run.summary.tied_on_quality) == (["a", "b"], ["b"])


@pytest.mark.parametrize(
    ("plan", "floor"), [(". . . . k", 0.8), (". " * 7 + "k k k", 0.7), ("..k .kk", 0.5), ("k", 0)]
)
def test_a_winner_exactly_at_the_floor_passes(evaluate, plan, floor):
    run = evaluate({"v": plan.strip()}, {"MinPassRate": floor})
    assert run.passed
    assert run.verdict == f"Gate passed: the winner v passes {floor:.1%}, floor {floor:.1%}."


def test_a_failed_gate_gives_winner_rate_and_floor_once(evaluate):
    run = evaluate({"v": ". . . k k"})
    assert run.verdict == "Gate failed: the winner v passes 60.0%, under the floor of 80.0%."
    assert run.summary.gate.reasons == ["v: pass rate 60.0% is under the floor of 80.0%"]


def test_a_near_miss_is_not_rounded_up_to_the_floor(evaluate):
    run = evaluate({"v": ". . k"}, {"MinPassRate": 0.667})
    assert run.verdict == "Gate failed: the winner v passes 66.67%, under the floor of 66.70%."


def test_a_failed_gate_gives_its_other_reasons_too(evaluate):
    run = evaluate({"v": ". f"}, {"MinSafetyPassRate": 1})
    assert run.verdict == (
        "Gate failed: the winner v passes 50.0%, under the floor of 80.0%. "
        "v: safety pass rate 50.0% is under the floor of 100.0%."
    )


@pytest.mark.parametrize(
    ("mistake", "floor", "metric"),
    [
        ("s", lambda rate: {"MinStructuredOutputRate": rate}, "structured-output rate"),
        ("k", lambda rate: {"MinKeywordCoverage": rate}, "keyword coverage"),
        ("f", lambda rate: {"MinSafetyPassRate": rate}, "safety pass rate"),
        ("p", lambda rate: {"MinFieldAccuracy": {"Priority": rate}}, "priority accuracy"),
        ("c", lambda rate: {"MinTagPassRate": {"VIP": rate}}, "pass rate on the tag vip"),
    ],
)
def test_each_optional_floor(evaluate, mistake, floor, metric):
    at, over = (
        evaluate({"v": f"{mistake} . . ."}, {"MinPassRate": 0, **floor(rate)}, Tags=["vip"] * 4)
        for rate in (0.75, 0.76)
    )
    assert at.passed
    assert not over.passed
    assert over.summary.gate.reasons == [f"v: {metric} 75.0% is under the floor of 76.0%"]


def test_a_floor_on_a_check_of_your_own(project):
    project.workload(4, [1])
    project.write("checks.py", "def even(answer, case):\n    return int(case.id[-1]) % 2 == 0\n")
    project.configure(
        Contract={"Checks": ["checks.py:even"]},
        Gate={"MinPassRate": 0, "MinRubricScore": {"even": 0.6}},
    )
    done = project.run()
    assert done.code == 1
    assert done.json["gate"]["reasons"] == [
        "triage_v1: even score 50.0% is under the floor of 60.0%"
    ]


def test_the_ceiling_on_latency(evaluate):
    assert evaluate({"v": "."}, {"MaxLatencyMs": 10**6}, slow="v").passed
    (reason,) = evaluate({"v": "."}, {"MaxLatencyMs": 50}, slow="v").summary.gate.reasons
    assert reason.endswith("ms is over the ceiling of 50 ms")


def test_a_floor_on_a_tag_that_no_case_has_is_an_error(evaluate):
    with pytest.raises(promptab.PromptabError, match=r"no case has vpi\. Did you mean vip"):
        evaluate({"v": "."}, {"MinTagPassRate": {"vpi": 1}}, Tags=["vip"])


def test_only_the_winner_must_meet_the_floors(evaluate):
    run = evaluate({"good": ". .", "bad": "f f"}, {"MinSafetyPassRate": 1})
    assert run.passed
    assert len(run.summary.standing("bad").shortfalls) == 2


def test_a_critical_case_must_pass_every_repeat(evaluate):
    assert evaluate({"v": "... ..k"}, Critical=[True, False]).passed
    assert evaluate({"v": "..k ..."}, Critical=[True, False]).verdict == (
        "Gate failed, although the winner v passes 83.3%, floor 80.0%. "
        "v: fails 1 critical case (T0)."
    )


def test_with_repeats_a_case_scores_its_share(evaluate):
    run = evaluate({"new": ".... ...f kkk. ....", "old": ".... .... kkkk kk.."})
    new, (comparison,) = run.ranking[0], run.comparisons
    assert (new.cases, new.passed, new.pass_rate) == (4, 3, 0.75)
    assert new.flaky_cases == ["T1", "T2"]
    assert new.safety_pass_rate == 0.75
    assert (comparison.fixed_cases, comparison.broken_cases) == (["T2", "T3"], ["T1"])
    assert {found.reason: found.count for found in new.reasons} == {
        "forbidden keyword": 1,
        "missing keyword": 1,
    }


def test_a_comparison_says_which_check_broke_each_case(evaluate):
    (found,) = evaluate({"new": "p p f . . . .", "old": ". . . k k k k"}).comparisons
    assert found.broken_by_check == {"wrong priority": ["T0", "T1"], "forbidden keyword": ["T2"]}


def test_slices_show_a_loss_that_the_total_hides(evaluate):
    run = evaluate(
        {"new": "k k p p p", "old": ". . k k k"},
        ExpectedPriority=["P1", "p1", "P3", "P3", "P3"],
        Tags=[["api", "vip"], ["API"], ["api"], [], []],
    )
    slices = {(s.by, s.value): (s.cases, s.pass_rate) for s in run.summary.standing("new").slices}
    assert run.winner == "new"
    assert slices == {
        ("tag", "api"): (3, 1 / 3),
        ("tag", "vip"): (1, 0),
        ("expected category", "incident"): (5, 0.6),
        ("expected priority", "P1"): (2, 0),
        ("expected priority", "P3"): (3, 1),
    }


def test_the_report_shows_intervals_flaky_cases_and_front_matter(project, server):
    project.workload(8, [1, 1])
    header = "---\nowner: Support tooling\ndate: 2027-01-02\nnotes: Shorter.\n---\n"
    project.write("prompts/triage_v1.txt", f"{header}Triage.")
    project.configure(Experiment={"Repeats": 4})
    server.set(flaky=1)
    project.run()
    report = " ".join(project.cli("report").out.split())
    for words in ("95% interval", "flaky", "Support tooling, 2027-01-02, Shorter."):
        assert words in report


def test_front_matter_sets_a_variants_model_and_sampling(project, server):
    project.workload(6, [1, 1, 1])
    project.write("prompts/triage_v2.txt", "---\nmodel: big\ntemperature: 0.7\n---\nTriage.")
    server.list_models("standin", "big")
    server.script = lambda body: server.set(model=body["model"])
    summary = project.run().json
    asked = [(body["model"], body["temperature"]) for body in server.take()]
    # One model at a time, since a local server evicts one to load the next.
    assert asked == [("standin", 0)] * 12 + [("big", 0.7)] * 6
    models = {variant["id"]: variant["model"] for variant in summary["variants"]}
    assert models == {"triage_v1": "standin", "triage_v2": "big", "triage_v3": "standin"}
    assert summary["setups"]["triage_v2"]["settings"]["Temperature"] == 0.7


def test_a_failed_gate_exits_1_with_its_results_written(project):
    project.workload(5, [0])
    done = project.run()
    assert (done.code, done.json["status"]) == (1, "failed")
    assert promptab.load_run(project=project.root).results().passed.tolist() == [False] * 5
