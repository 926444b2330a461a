"""All of `improve` but its search methods, for which a scripted one stands in."""

import json
import re
import shutil
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

import promptab
from promptab.tuning.improve.method import Finalist, Method
from tests.support.known import Known, crown, numbered, promote, ranges, run, set_up
from tests.support.server import DROP, completion, error

OLD = "miss=0-60 miss=100-130"
HELD = range(100, 140)


@pytest.fixture
def task(project, server):
    """100 cases, of which the one prompt fails 60."""
    Known(server)
    set_up(project, cases=100)
    project.write("prompts/old.txt", f"---\nowner: Support\nnotes: First draft\n---\n{OLD}\n")
    return project


@pytest.fixture
def held(task):
    task.write("held.json", numbered(HELD))
    task.configure(Experiment={"Holdout": "held.json", "HoldoutTries": 4})
    return task


@pytest.fixture
def use(monkeypatch):
    """Make the default method this function, or one that proposes this text."""

    def use(find, **options):
        method = Method(proposing(find) if isinstance(find, str) else find, **options)
        module = SimpleNamespace(METHOD=method)
        monkeypatch.setitem(sys.modules, "promptab.tuning.improve.examples", module)

    return use


def saying(search, text):
    return search.prompt(replace(search.parts, messages=({"role": "system", "content": text},)))


def proposing(text):
    def find(search):
        yield Finalist(saying(search, text), ["Proposed one."])

    return find


def endless(search):
    """Tries prompts until the calls run out."""
    for number in range(10**6):
        prompt = saying(search, f"Draft {number}")
        for case in search.cases[:7]:
            search.score([prompt], [case])
        yield Finalist(prompt)


def improve(project, *options, calls=400):
    return project.cli("improve", *options, "--calls", calls, "--json")


def prompts(project):
    return sorted(path.name for path in (project.root / "prompts").iterdir())


def asked(bodies, text):
    return {b["messages"][-1]["content"] for b in bodies if b["messages"][0]["content"] == text}


def test_a_yes_from_the_holdout_gives_a_file_that_can_be_promoted(held, use, server):
    crown(held, old=OLD)
    runs, text = len(promptab.load_runs(held.root)), "miss=99-100\n  Two: 'lines'  # é"
    use(text)
    server.take()
    done = improve(held)
    found, bodies = done.json, server.take()
    assert (done.code, found["file"], found["confirmed"]) == (0, "prompts/old_examples.txt", True)
    assert found["calls"]["sent"] == len(bodies) and found["calls"]["tokens"] == 520 * len(bodies)
    assert found["confirmation"]["tries_used"] == 1 and found["confirmed_on"] == "holdout"
    assert asked(bodies, text) >= {f"Ticket {n}" for n in HELD}
    assert held.read(found["file"]) == f"---\nparent: old\nmethod: examples\n---\n{text}\n"
    assert len(promptab.load_runs(held.root)) == runs and promptab.champion(held.root) == OLD

    again = improve(held).json
    assert (again["file"], again["calls"]["sent"]) == (found["file"], 0)
    use("Another")
    assert "is spent" in improve(held).json["reason"] and not server.take()

    assert run(held).code == 0 and "parent: old, method: examples" in held.cli("report").out
    entry = promote(held, "--variant", found["variant"])
    assert entry["basis"] == "better" and entry["confirmation"]


def test_a_later_holdout_does_not_count_the_cases_that_were_searched(task, use, server):
    searched = set()

    def find(search):
        searched.update(case.message for case in search.cases)
        yield Finalist(saying(search, "miss=99-100"))

    use(find)
    new = improve(task).json["variant"]
    task.configure(Experiment={"Holdout": 0.9})
    server.take()
    done = task.cli("confirm", new, "--against", "old", "--json")
    assert 0 < done.json["figures"]["cases"] == 100 - len(searched)
    assert searched.isdisjoint(asked(server.take(), "miss=99-100"))


def test_a_no_and_a_finalist_without_promise_write_nothing(held, use):
    use("miss=0-59 miss=90-95")
    done = improve(held)
    assert (done.code, done.json["file"], done.json["confirmation"]) == (1, None, None)
    assert "no try was used" in done.json["reason"]
    assert not (held.root / "appsettings.holdout").exists()

    use("miss=100-130")
    done = improve(held)
    assert (done.code, done.json["file"], done.json["confirmed"]) == (1, None, False)
    assert done.json["confirmation"]["tries_left"] == 3 and prompts(held) == ["old.txt"]


def test_a_finalist_that_breaks_a_critical_case_gets_no_try(task, use):
    task.write("cases.json", [*numbered(range(100)), *numbered([500], Critical=True)])
    use("miss=500-501")
    assert "breaks a critical case (T500)" in improve(task).json["reason"]


def test_without_a_holdout_the_search_never_sees_the_share(task, use, server):
    seen = set()

    def find(search):
        seen.update(case.message for case in search.cases)
        yield Finalist(saying(search, "Good"))

    use(find)
    task.write("prompts/old_examples.txt", "Mine")
    done = task.cli("improve", "old", "--calls", 400)
    assert done.code == 0 and "Holdout is not set, so improve sets" in done.err
    aside = asked(server.take(), "Good") - seen
    assert 25 < len(aside) == 100 - len(seen) and f"of {len(aside)} held-out cases" in done.out
    assert "Wrote prompts/old_examples_2.txt" in done.out and "+ Good" in done.out
    assert task.read("prompts/old_examples.txt") == "Mine"
    assert "owner: Support\nparent: old" in task.read("prompts/old_examples_2.txt")


def test_each_further_finalist_needs_stronger_evidence_from_the_share(task, use):
    working = set()

    def fixing(count, name):
        """It fixes every working case, and so many of those set aside."""

        def find(search):
            working.update(int(case.id[1:]) for case in search.cases)
            left = sorted(ranges("miss", "miss=0-60") - working)[count:]
            yield Finalist(saying(search, " ".join([name, *(f"miss={n}-{n + 1}" for n in left)])))

        use(find)
        return improve(task).json["confirmed"]

    # Six fixed and none broken is p = 1.6%, which passes at 2.5% and not at 0.83%.
    assert [fixing(6, "a"), fixing(6, "b"), fixing(6, "a"), fixing(8, "c")] == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("cases", "calls", "question", "said"),
    [
        (9, 400, "better", "Too few cases to show anything"),
        (100, 900, "no_worse", "about 182 in all. Or set Gate.Margin to 0.08,"),
        (100, 20, "better", "Give at least 41"),
        (1, 400, "better", "Too few cases to show anything"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(
    task, use, server, cases, calls, question, said
):
    task.write("cases.json", numbered(range(cases)))
    use("Good", question=question)
    done = improve(task, calls=calls)
    assert (done.code, server.heads) == (1, []) and said in done.json["reason"]
    assert (done.json["file"], done.json["confirmed"], done.json["calls"]["sent"]) == (
        None,
        False,
        0,
    )


def test_the_least_calls_that_it_asks_for_are_enough(task, use):
    use("Good")
    assert improve(task, calls=0).code == 2
    least = int(re.search(r"Give at least (\d+)", improve(task, calls=20).json["reason"])[1])
    assert "is too few" in improve(task, calls=least - 1).json["reason"]
    assert improve(task, calls=least).json["calls"]["sent"]


def test_a_yes_from_the_share_says_that_a_chosen_parent_may_have_been_lucky(task, use):
    crown(task, old=OLD)
    task.write("prompts/draft.txt", "miss=0-50")
    use("Good")
    assert "its luck" not in " ".join(improve(task, "old").json["remarks"])
    assert "choose draft, its luck" in " ".join(improve(task, "draft").json["remarks"])
    use(OLD)
    assert "found old again" in improve(task, "draft").json["reason"]


def test_a_yes_that_cannot_be_promoted_does_not_advise_it(held, use):
    held.write("held.json", [*numbered(HELD), *numbered([500], Critical=True)])
    use("miss=500-501")
    done = held.cli("improve", "--calls", 400)
    assert "cannot be promoted" in done.out and "promptab promote" not in done.out


def test_no_worse_is_confirmed_and_promoted(held, use):
    held.configure(Gate={"Margin": 0.2})
    crown(held, old=f"{OLD} padding")
    use(OLD, question="no_worse")
    assert improve(held).json["confirmation"]["question"] == "no_worse"
    run(held)
    assert promote(held, "--variant", "old_examples")["basis"] == "no_worse"


@pytest.mark.parametrize("calls", [100, 191, 440])
def test_calls_is_a_ceiling_over_all_models(task, use, server, calls):
    task.write("cases.json", numbered(range(100), Criteria="Is it polite?"))
    other = {"Provider": "compatible", "BaseUrl": task.url, "ModelId": "twin"}
    task.configure(Judge=other, Optimizer=other | {"ModelId": "small", "ApiKey": "sk-secret-77123"})
    replies = {"twin": '{"reason": "Yes.", "verdict": "yes"}', "small": "Good"}
    known = server.script
    server.script = lambda body: (
        completion(replies[body["model"]], model=body["model"])
        if body["model"] in replies
        else known(body)
    )

    def find(search):
        for finalist in endless(search):
            yield finalist
            assert search.ask([{"role": "user", "content": finalist.prompt.text}]).text == "Good"

    use(find, asks_optimizer=True)
    done = improve(task, calls=calls)
    bodies = server.take()
    assert done.code == 0, done.err
    assert done.json["calls"]["sent"] == len(bodies) <= calls
    assert {body["model"] for body in bodies} == {"big", "twin", "small"}
    assert "sk-secret" not in done.out + done.err


def test_retries_count_too_and_the_same_command_goes_on(task, use, server):
    use(endless)
    known, failed = server.script, set()

    def fail_once(body):
        key = json.dumps(body)
        if key in failed or len(server.bodies) % 4:
            return known(body)
        failed.add(key)
        return error(429, "Slow down", {"retry-after-ms": "1"})

    server.script = fail_once
    done = improve(task, calls=120)
    assert (done.code, len(server.take())) == (3, 120) and "same command goes on" in done.err
    server.script = known
    assert improve(task, calls=120).code == 0 and len(server.take()) <= len(failed)


@pytest.mark.parametrize("answers", [40, 150])
def test_it_resumes_to_the_same_result_and_pays_for_nothing_twice(task, use, server, answers):
    """The server fails during the search, or during the confirmation."""
    use(endless)
    task.configure(Llm={"MaxConcurrency": 1})
    known = server.script
    server.script = lambda body: known(body) if len(server.bodies) <= answers else error(401, "No")
    assert improve(task, calls=200).code in (2, 3) and prompts(task) == ["old.txt"]
    first, server.script = server.take()[:answers], known
    resumed, rest = improve(task, calls=200).json, server.take()
    assert resumed["confirmed"] and resumed["confirmation"]["tries_used"] == 1

    shutil.rmtree(task.root / ".promptab")
    whole = improve(task, calls=200).json
    assert (whole["file"], whole["diff"]) == (resumed["file"], resumed["diff"])
    assert sorted(map(json.dumps, first + rest)) == sorted(map(json.dumps, server.take()))


@pytest.mark.parametrize("by", ["examples", "rewrite", "trim"])
def test_each_method_resumes_after_kill_9(project, server, by):
    """It is killed during the search, and again during the confirmation."""
    rule, idle = "The code is zebra.", "Be kind.\nBe brief.\n"
    cases = [{"UserMessage": f"Ticket {n}", "ExpectedAnswer": "zebra"} for n in range(60)]
    model = {"BaseUrl": project.url, "ModelId": "standin", "MaxConcurrency": 1}
    project.write("cases.json", cases)
    project.write("prompts/old.txt", idle + rule * (by == "trim"))
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract={"Format": "text"},
        Gate={"Margin": 0.3},
        Llm=model,
        Optimizer=model,
    )
    command, fatal = ["improve", "--by", by, "--calls", 400, "--json"], None

    def answer(body):
        *told, last = (message["content"] for message in body["messages"])
        if len(server.bodies) == fatal:
            process.kill()
            return DROP
        if not last.startswith("Ticket"):
            return completion(rule, usage={"prompt_tokens": len(last), "completion_tokens": 5})
        return "zebra" if "zebra" in str(told) else "horse"

    server.script = answer
    whole, wanted = project.cli(*command).json, [*map(json.dumps, server.take())]
    text = project.read(whole["file"])
    (project.root / whole["file"]).unlink()
    shutil.rmtree(project.root / ".promptab")
    for fatal in (15, len(wanted) - 5):  # noqa: B007 (the server reads it)
        with project.start(*command) as process:
            process.communicate(timeout=120)
        assert process.returncode == -9 and prompts(project) == ["old.txt"]
    resumed, sent = project.cli(*command).json, [*map(json.dumps, server.take())]
    assert project.read(resumed["file"]) == text and resumed["confirmation"]["tries_used"] == 1
    assert set(sent) == set(wanted) and len(sent) <= len(wanted) + 2


def test_progress_goes_on_while_confirming_and_quotes_no_case(held, use, server, monkeypatch):
    monkeypatch.setattr("promptab.cli.progress.SECONDS_BETWEEN_LINES", 0.01)
    known, faults = server.script, iter(range(15))

    def fail_at_first(body):
        message = body["messages"][-1]["content"]
        if int(message.split()[1]) not in HELD:
            return known(body)
        time.sleep(0.01)
        return known(body) if next(faults, None) is None else error(500, f"Cannot read {message}")

    server.script = fail_at_first
    use("Good")
    done = improve(held)
    assert done.code == 0 and "confirming the finalist" in done.err and "Ticket" not in done.err


def test_a_remote_optimizer_is_announced_and_a_missing_one_refused(task, use, server, monkeypatch):
    use("Good", asks_optimizer=True)
    assert "Add an Optimizer section" in improve(task).err and not server.heads
    task.configure(Optimizer={"BaseUrl": task.url})
    assert "remote" not in improve(task).err
    monkeypatch.setattr("promptab.tuning.improve.improving.is_loopback", lambda _: False)
    assert f"Optimizer is a remote server, {task.url}" in improve(task).err


def test_the_mock_uses_no_try_and_is_no_evidence(held, use, server):
    use(endless)
    done = held.cli("improve", "--calls", 200, "--mock")
    assert done.code == 1 and "no evidence" in done.out and "uses no try" in done.err
    assert not server.heads and not (held.root / "appsettings.holdout").exists()


def test_the_python_api_takes_a_function_for_the_model(task, use):
    async def model(messages):
        category = "bug" if messages[0]["content"] == "Good" else "other"
        return json.dumps({"category": category, "priority": "P1", "suggestedReply": "Hi"})

    use("Good")
    found = promptab.improve(project=task.root, calls=300, model=model)
    assert found and found.file == "prompts/old_examples.txt" and 0 < found.calls.sent <= 300
    with pytest.raises(promptab.PromptabError, match="Did you mean trim"):
        promptab.improve(project=task.root, calls=300, by="trimm")
