"""`improve --by rewrite`, with a simulated model and an optimizer on two servers."""

import sys

import pytest
import yaml

from tests.support.hidden_rules import PROMPT, Workload, World
from tests.support.server import Server, completion, error

SMALL = Workload(100, (0.2,) * 3, slips=0, unsteady=0)
OVERFLOW = error(400, "This model's maximum context length is 9", code="context_length_exceeded")


@pytest.fixture
def optimizer():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def world(project, server, optimizer):
    world = World(SMALL, seed=1)
    llm, proposer = ({"Provider": "compatible", "BaseUrl": s.url} for s in (server, optimizer))
    world.write(project.root, Llm=llm, Optimizer=proposer | {"OutageSeconds": 0})
    server.script = lambda body: counted_reply(body, world.answer(body["messages"]))
    optimizer.script = lambda body: counted_reply(
        body, world.propose(body["messages"][0]["content"])
    )
    return world


def counted_reply(body, text):
    """With too few tokens for its length, a request would seem to have been cut."""
    return completion(text, usage={"prompt_tokens": len(str(body)) // 4, "completion_tokens": 9})


def rewrite(project, *more, calls=400):
    return project.cli("improve", "route", "--by", "rewrite", "--calls", calls, *more)


def with_rules(world, text=PROMPT):
    rules = [f"Messages about topic{n} go to {world.team[f'topic{n}']}." for n in range(3)]
    return "\n".join([text, *rules])


def fenced(text):
    return f"Here it is:\n```\n{text}\n```"


def first_turns(server):
    return {body["messages"][0]["content"] for body in server.bodies}


def test_it_finds_the_hidden_rules_and_repeats_from_the_cache(project, world, server, optimizer):
    done = rewrite(project, "--json")
    assert (done.code, done.json["file"]) == (0, "prompts/route_rewrite.txt"), done.err
    assert world.quality(PROMPT) < 0.5 < 0.8 < world.quality(project.read(done.json["file"]))
    assert len(server.take()) + len(optimizer.take()) == done.json["calls"]["sent"] <= 400
    assert "Iteration" not in done.err
    written = {path.name for path in project.root.iterdir()}
    assert written == {".promptab", "appsettings.json", "cases.csv", "prompts"}

    again = rewrite(project, "--json").json
    assert (again["file"], again["notes"]) == (done.json["file"], done.json["notes"])
    assert not server.bodies + optimizer.bodies


def test_bad_proposals_are_counted_and_never_reach_the_model(project, world, server, optimizer):
    parent = f"{PROMPT}\nMessage: {{{{ UserMessage }}}}"
    project.write("prompts/route.txt", parent)
    project.configure(Experiment={"MaxRewriteLength": 900})
    optimizer.script = lambda body: next(replies, lambda _: fenced(parent))(body)
    replies = iter(
        [
            lambda _: fenced(f"{parent} {{% if %}}"),
            lambda _: fenced(PROMPT),
            lambda _: fenced(f"{parent} {{{{ ExpectedAnswer }}}}"),
            lambda body: fenced(f"{parent}\n{shown_message(body).upper()}"),
            lambda _: fenced(parent + " Go on." * 200),
            lambda _: completion(f"```\n{parent} And", "length"),
            lambda _: f"```\n{parent} And",
            lambda _: fenced(""),
        ]
    )

    def shown_message(body):
        return next(m for m, _ in world.cases if m in body["messages"][0]["content"])

    done = rewrite(project, "--json")
    assert done.code == 1, done.err
    assert done.json["notes"] == [
        "Optimizer made 20 proposals, of which 0 won a race. "
        "It stopped after 20 rounds in a row without a gain.",
        "Dropped 1 proposal that broke the template.",
        "Dropped 1 proposal that lost a variable.",
        "Dropped 1 proposal that added a variable.",
        "Dropped 1 proposal that copied from a case.",
        "Dropped 1 proposal that had over 900 characters (Experiment.MaxRewriteLength).",
        "Dropped 2 proposals that ended early (see Optimizer.MaxTokens).",
        "Dropped 1 proposal that had no text.",
        "Dropped 12 proposals that changed nothing.",
    ]
    assert first_turns(server) <= {f"{PROMPT}\nMessage: {message}" for message, _ in world.cases}
    request = optimizer.bodies[0]["messages"][0]["content"]
    assert "at most 900 characters" in request and "add none: UserMessage" in request


def test_an_optimizer_that_is_always_cut_off_is_soon_given_up(project, world, optimizer):
    optimizer.script = lambda _: completion("Route the", "length")
    done = rewrite(project)
    assert (done.code, len(optimizer.bodies)) == (1, 5)
    assert "Dropped 5 proposals that ended early (see Optimizer.MaxTokens)." in done.out


@pytest.mark.parametrize(("is_shared", "is_dropped"), [(False, True), (True, False)])
def test_a_long_answer_may_be_quoted_only_if_it_is_a_label(
    project, world, server, optimizer, is_shared, is_dropped
):
    def answer(n):
        return f"Please write to desk {0 if is_shared else n} and we will look into it soon"

    rows = [f"Question {n} of mine,{answer(n)}" for n in range(60)]
    project.write("cases.csv", "\n".join(["UserMessage,ExpectedAnswer", *rows]))
    server.script = lambda _: "No"
    optimizer.script = lambda _: fenced("\n".join(answer(n)[:42] for n in range(30)))
    notes = rewrite(project, "--json").json["notes"]
    assert ("copied from a case" in notes[-1]) == is_dropped
    assert (first_turns(server) == {PROMPT}) == is_dropped


def test_only_the_instructions_of_a_message_file_change(project, world, optimizer):
    turns = [
        {"role": "user", "content": "An example of the kind of message that you will be sent."},
        {"role": "assistant", "content": "legal"},
        {"role": "user", "content": "Message: {{ UserMessage }}"},
    ]
    (project.root / "prompts/route.txt").unlink()
    messages = [{"role": "system", "content": PROMPT}, *turns]
    project.write("prompts/route.yaml", yaml.safe_dump({"temperature": 0.5, "messages": messages}))
    optimizer.script = lambda _: f"<think>```no```</think>{fenced(with_rules(world))}"
    done = rewrite(project, "--json")
    written = yaml.safe_load(project.read(done.json["file"]))
    assert written["messages"] == [{"role": "system", "content": with_rules(world)}, *turns]
    assert (written["temperature"], written["method"]) == (0.5, "rewrite")
    assert "No working case fails" in done.json["notes"][0]


def test_the_optimizer_gets_bounded_inputs_of_working_cases_only(project, world, server, optimizer):
    rows = [
        f"{n} {'word ' * 2000}{m.replace(',', '')},{t},private"
        for n, (m, t) in enumerate(world.cases)
    ]
    project.write("cases.csv", "\n".join(["UserMessage,ExpectedAnswer,Note", *rows]))
    project.configure(Experiment={"Holdout": 0.3})
    project.run()
    working = "\n".join(body["messages"][-1]["content"][-70:] for body in server.take())
    assert rewrite(project).code == 0
    requests = [body["messages"][0]["content"] for body in optimizer.bodies]
    shown = [m.split()[1] for m, _ in world.cases if m.split()[1] in "".join(requests)]
    assert shown and all(customer in working for customer in shown)
    assert max(map(len, requests)) < 16_000 and "private" not in "".join(requests)


def test_a_proposal_that_breaks_a_critical_case_gives_way(project, world, server, optimizer):
    rows = [f'"{message}",{team},{team == "sales"}' for message, team in world.cases]
    project.write("cases.csv", "\n".join(["UserMessage,ExpectedAnswer,Critical", *rows]))
    topic = next(t for t in world.shares if world.team[t] == world.belief[t] == "sales")
    harmful = f"{with_rules(world)}\nMessages about {topic} go to legal."
    replies = iter([harmful])
    optimizer.script = lambda _: fenced(next(replies, with_rules(world)))
    done = rewrite(project, "--json", calls=600).json
    assert "Dropped 1 proposal that broke a critical case." in done["notes"]
    assert f"{topic} go to legal" not in project.read(done["file"])


@pytest.mark.parametrize("failing", ["server", "optimizer"])
def test_a_server_fault_ends_it_and_it_resumes(project, world, failing, request, short_waits):
    server = request.getfixturevalue(failing)
    project.configure(Llm={"OutageSeconds": 0})
    usual, answered = server.script, 30 if failing == "server" else 0
    server.script = lambda body: usual(body) if len(server.bodies) <= answered else error(503, "x")
    done = rewrite(project)
    assert (done.code, done.out) == (3, "") and "Traceback" not in done.err
    server.script = usual
    assert rewrite(project).code == 0


def test_small_context_windows(project, world, server, optimizer):
    optimizer.script = lambda _: OVERFLOW
    done = rewrite(project)
    assert done.code == 2 and "Optimizer's context window is too small" in done.err

    replies = iter([with_rules(world, "Too long.")])
    optimizer.script = lambda body: (
        OVERFLOW
        if "# Example 3" in body["messages"][0]["content"]
        else fenced(next(replies, with_rules(world)))
    )
    server.script = lambda body: (
        OVERFLOW if "Too long" in str(body) else world.answer(body["messages"])
    )
    done = rewrite(project, "--json")
    assert done.code == 0, done.err
    assert "Dropped 1 proposal that did not fit the model's context window." in done.json["notes"]


def test_what_is_missing_is_named_before_any_call(project, world, server, optimizer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "gepa", None)
        done = rewrite(project)
    assert done.code == 2 and "promptab[gepa]" in done.err

    settings = project.read("appsettings.json")
    project.write("appsettings.json", {k: v for k, v in settings.items() if k != "Optimizer"})
    done = rewrite(project)
    assert done.code == 2 and "Add an Optimizer section" in done.err
    assert not server.bodies + optimizer.bodies


def test_it_ends_cleanly_on_the_mock(project, world):
    done = rewrite(project, "--mock")
    assert done.code == 1 and "No new prompt" in done.out
