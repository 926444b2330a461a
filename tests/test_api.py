"""The Python API."""

import asyncio
import functools
import sys

import pandas
import pytest

import promptab
from tests.support import known
from tests.support.cases import use_cases

PROMPTS = {"echo": "Repeat it.", "shout": "Repeat it, and add a bang."}
CASES = [{"Id": word, "UserMessage": word, "ExpectedAnswer": word} for word in ("a", "b", "c")]
TEXT = {"Contract": {"Format": "text"}}


async def parrot(messages):
    return messages[-1]["content"] + " bang" * ("bang" in messages[0]["content"])


@pytest.fixture
def given(tmp_path, monkeypatch):
    """An experiment in memory, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return {"prompts": PROMPTS, "cases": CASES, "model": parrot, "settings": TEXT}


def passed(run):
    return {standing.id: standing.passed for standing in run.ranking}


def test_the_exported_names():
    classes = "Application Champion PromptabError Run"
    functions = "blame calibrate champion confirm evaluate evaluate_async"
    functions += " improve load_champion load_run load_runs write_sample"
    assert promptab.__all__ == f"{classes} {functions}".split()
    for name in promptab.__all__:
        assert name in dir(promptab)
        assert getattr(promptab, name).__name__ == name
    assert not hasattr(promptab, "Options")


def test_a_project_gives_what_the_command_gives(project):
    expected = project.workload(20)
    run = promptab.evaluate(project.root)
    assert passed(run) == expected
    assert project.cli("report", "--format", "json").json == run.summary.model_dump(mode="json")
    assert project.run().json["calls"] == {"sent": 0, "cached": 40}


def test_the_choices_of_the_command(project, server):
    project.workload(3)
    config = str(project.root / "appsettings.json")
    assert promptab.evaluate(config, mock=True).summary.mode == "mock"
    assert promptab.evaluate(config, offline=True).summary.status == "incomplete"
    assert server.take() == []
    sent = [promptab.evaluate(config, fresh=f).summary.calls.sent for f in (False, False, True)]
    assert sent == [6, 0, 6]
    assert (
        promptab.evaluate(config, settings={"gate": {"min_pass_rate": 0}}).summary.gate.floor == 0
    )


def test_prompts_or_cases_in_memory_replace_only_their_part_of_a_project(project):
    project.workload(4, [1])
    project.cli("freeze")
    assert passed(promptab.evaluate(project.root, prompts={"v1.1": "skill=0"})) == {"v1.1": 0}
    fewer = project.read("data/cases.json")[:2]
    assert passed(promptab.evaluate(project.root, cases=iter(fewer))) == {"triage_v1": 2}


def test_an_experiment_in_memory(given, tmp_path):
    run = promptab.evaluate(**given)
    assert (run.passed, run.winner, passed(run)) == (True, "echo", {"echo": 3, "shout": 0})
    assert run.verdict == "Gate passed: the winner echo passes 100.0%, floor 80.0%."
    assert [(c.fixed, c.verdict) for c in run.comparisons] == [(3, "inconclusive")]
    assert (run.summary.provider, run.summary.model) == ("function", "parrot")
    assert repr(run) == f"<Run {run.id}: passed, winner echo>"
    assert [path.name for path in tmp_path.iterdir()] == [".promptab"]
    run.raise_for_status()


def test_frames_go_in_and_come_out(given):
    async def classify(messages):
        return '{"intent": "card"}'

    run = promptab.evaluate(
        prompts={"v1": "Classify."},
        cases=pandas.DataFrame(
            {"text": ["Lost", "Fee?"], "label": ["card", "fee"], "Tags": [["vip"], None]}
        ),
        schema={"type": "object", "properties": {"intent": {"type": "string"}}},
        model=classify,
        settings={"Experiment": {"Columns": {"UserMessage": "text", "ExpectedIntent": "label"}}},
    )
    results = run.results().merge(run.cases()[["case_id", "message"]])
    assert results[["message", "answer_intent", "passed"]].to_numpy().tolist() == [
        ["Lost", "card", True],
        ["Fee?", "card", False],
    ]
    (row,) = run.leaderboard().itertuples()
    assert (row.variant_id, row.winner, row.pass_rate, row.accuracy_intent) == (
        "v1",
        True,
        0.5,
        0.5,
    )
    with pytest.raises(promptab.PromptabError, match="under the floor") as failed:
        run.raise_for_status()
    assert failed.value.exit_code == 1


def test_past_runs_load_newest_first(given):
    assert promptab.load_runs() == []
    first, second = promptab.evaluate(**given), promptab.evaluate(**given)
    assert [run.id for run in promptab.load_runs()] == [second.id, first.id]
    assert promptab.load_run().summary == second.summary
    assert promptab.load_run(first.id[-7:]).summary == first.summary
    with pytest.raises(promptab.PromptabError, match="promptab history"):
        promptab.load_run("2")


def test_evaluate_works_inside_a_running_loop(given):
    async def notebook_cell():
        return promptab.evaluate(**given)

    assert asyncio.run(notebook_cell()).winner == "echo"


def test_evaluate_async_calls_the_function_on_the_callers_loop(given):
    loops = set()

    async def application(messages):
        loops.add(asyncio.get_running_loop())
        return await parrot(messages)

    async def notebook_cell():
        both = (promptab.evaluate_async(**given | {"model": application}) for _ in range(2))
        assert [run.winner for run in await asyncio.gather(*both)] == ["echo", "echo"]
        assert loops == {asyncio.get_running_loop()}

    asyncio.run(notebook_cell())


def test_cancelling_evaluate_async_stops_the_calls_and_stores_no_run(given):
    async def notebook_cell():
        began, stopped = asyncio.Event(), asyncio.Event()

        async def stuck(messages):
            began.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        task = asyncio.create_task(promptab.evaluate_async(**given | {"model": stuck}))
        await began.wait()
        task.cancel()
        await stopped.wait()
        return task

    assert asyncio.run(asyncio.wait_for(notebook_cell(), 60)).cancelled()
    assert promptab.load_runs() == []


def test_a_functions_answers_are_reused_only_under_its_version(given):
    versions = [None, None, "1", "1", "2"]
    runs = [
        promptab.evaluate(**given | {"model": promptab.Application(parrot, v)}) for v in versions
    ]
    assert [run.summary.calls.sent for run in runs] == [6, 6, 6, 0, 6]


def test_two_functions_of_one_version_share_no_answers(given):
    async def constant(messages):
        return "a"

    runs = [
        promptab.evaluate(**given | {"model": promptab.Application(functools.partial(f), "1")})
        for f in (parrot, constant)
    ]
    assert [passed(run)["echo"] for run in runs] == [3, 1]


def test_concurrency_is_the_most_calls_at_once(given):
    inside, seen = [], []

    async def application(messages):
        inside.append(None)
        await asyncio.sleep(0.02)
        seen.append(len(inside))
        inside.pop()
        return "a"

    promptab.evaluate(**given | {"model": promptab.Application(application, concurrency=2)})
    assert max(seen) == 2


def test_a_function_that_raises_is_never_a_score(given):
    is_down = True

    async def application(messages):
        if is_down and messages[-1]["content"] == "c":
            raise ConnectionError("the index is down")
        return await parrot(messages)

    given["model"] = promptab.Application(application, "1", concurrency=1)
    run = promptab.evaluate(**given)
    assert (run.passed, run.winner, run.ranking) == (False, None, [])
    assert "failing on c: ConnectionError('the index is down')" in run.verdict
    with pytest.raises(promptab.PromptabError, match="Incomplete") as incomplete:
        run.raise_for_status()
    assert incomplete.value.exit_code == 3
    unanswered = run.results().passed.isna().sum()

    is_down = False
    assert promptab.evaluate(**given).summary.calls.sent == unanswered == run.summary.unanswered


def test_a_function_that_exits_ends_only_its_run(given):
    async def unconfigured(messages):
        sys.exit("no key")

    assert "sys.exit('no key')" in promptab.evaluate(**given | {"model": unconfigured}).verdict
    assert promptab.evaluate(**given).passed


def test_a_function_that_hangs_times_out(given):
    async def stuck(messages):
        await asyncio.Event().wait()

    given["model"] = promptab.Application(stuck, timeout_seconds=0.01)
    assert "no answer within timeout_seconds (0.01)" in promptab.evaluate(**given).verdict


async def returns_a_dict(messages):
    return {}


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        ({"model": lambda messages: "a"}, "`async def`"),
        ({"model": returns_a_dict}, "must return text, or an assistant.s message"),
        ({"model": "gpt-oss-20b"}, "ModelId"),
        ({"mock": True}, "Choose one"),
        ({"prompts": ["Repeat it."]}, "texts or messages by id"),
        ({"prompts": {"v1": " "}}, "the prompt is empty"),
        ({"prompts": {}}, "no prompt"),
        ({"cases": "cases.csv"}, "DatasetPath"),
        ({"cases": 3}, "should be dicts"),
        ({"cases": []}, "holds no case"),
        ({"cases": [{"UserMessage": "a", "ExpectedAnswr": "a"}]}, "ExpectedAnswer"),
        ({"schema": dict}, "as a dict"),
        ({"settings": "appsettings.json"}, "should be a dict"),
        ({"settings": {"Gate": {"MinPasRate": 1}}}, "Did you mean MinPassRate"),
        ({"project": "missing.json"}, "no such file"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(given, mistake, remedy):
    with pytest.raises(promptab.PromptabError, match=remedy):
        promptab.evaluate(**given | mistake)


def test_an_unknown_argument_is_a_type_error(given):
    with pytest.raises(TypeError, match="'prompt'"):
        promptab.evaluate(**given, prompt="Repeat it.")


def test_a_frame_is_read_as_its_parquet_file_would_be(project):
    async def model(messages):
        return '{"day": "2024-03-01", "floor": "1"}'

    days = pandas.to_datetime(["2024-03-01"] * 2)
    cases = pandas.DataFrame(
        {
            "UserMessage": ["a", "b"],
            "ExpectedDay": days,
            "ExpectedFloor": [1, None],
            "Critical": [1, None],
        }
    )
    schema = {"properties": {"day": {"type": "string"}, "floor": {"type": "string"}}}
    run = promptab.evaluate(
        project.root, prompts={"a": "A."}, cases=cases, schema=schema, model=model
    )
    assert run.ranking[0].passed == 2


def test_blame_names_the_line_of_a_prompt_in_memory(project, server):
    known.Known(server)
    known.set_up(project, 20)
    promptab.evaluate(project.root, prompts={"v1": "Be brief.\nBe kind."})
    edited = {"v1": "Be short.\nBe kind.\nmiss=3-5"}
    promptab.evaluate(project.root, prompts=edited)
    found = promptab.blame("v1", project.root, prompts=edited)
    assert [(c.added, c.broke) for c in found.changes] == [
        ("Be short.", []),
        ("miss=3-5", ["T3", "T4"]),
    ]
    with pytest.raises(TypeError, match="limit"):
        promptab.blame("v1", project.root, limit=3)


def test_confirm_returns_a_no_and_a_yes(project, server):
    known.Known(server)
    known.set_up(project, 20)
    project.write("held.json", known.numbered(range(100, 140)))
    project.configure(Experiment={"Holdout": "held.json"})
    known.crown(project, old="miss=0-5 miss=100-130")
    known.run(project, lucky="miss=100-130", better="Good.")
    assert not promptab.confirm("lucky", project.root).confirmed
    assert promptab.confirm("better", project.root).confirmed


def test_a_sample_is_written_and_its_marks_are_read(project):
    use_cases(project, [{"UserMessage": f"Item {n}", "Criteria": "Is it kind?"} for n in range(4)])
    project.configure(Contract={"Format": "text"}, Judge={})
    promptab.evaluate(project.root, mock=True)
    sheet = project.root / "sheet.csv"
    assert promptab.write_sample(3, sheet, project.root, seed=0).answers == 3
    pandas.read_csv(sheet, dtype=str).assign(Mark="yes").to_csv(sheet, index=False)
    found = promptab.calibrate(sheet, project.root)
    assert found == promptab.calibrate(project=project.root)
    assert found.model_dump(mode="json") == project.cli("calibrate", "--json").json
