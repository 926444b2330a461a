"""A request that a server cut without a word is an overflow, and never a score."""

import pytest

from tests.support.server import completion, error

WINDOW = 4096
SHORT = {"Id": "short", "UserMessage": "Is it late?", "ExpectedAnswer": "yes"}
TURNS = [{"role": role, "content": "Some words. " * 600} for role in ("user", "assistant")] * 2
LONG = {
    "Japanese": {"UserMessage": "荷物が届きません。" * 3000},
    "a table": {"UserMessage": "\n".join(f"{n},{n * 7},late,{n % 5}" for n in range(4000))},
    "old turns": {"History": TURNS},
}


def use(project, long):
    project.write("prompts/a.txt", "Answer yes or no.")
    project.write("cases.json", [SHORT, SHORT | {"Id": "long"} | long])
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract={"Format": "text"},
        Llm={"BaseUrl": project.url},
    )


def serve_as_ollama(server, window):
    """A token is four bytes. A request that does not fit loses old turns, then half the window."""

    def tokens(body):
        return sum(len(message["content"].encode()) for message in body["messages"]) // 4

    def chat(body):
        is_cut = tokens(body) > window
        kept = window * 9 // 10 if len(body["messages"]) > 2 else window // 2 + 2
        read = kept if is_cut else tokens(body)
        usage = {"prompt_tokens": read, "completion_tokens": 1}
        return completion("no" if is_cut else "yes", usage=usage)

    def own_chat():
        is_cut = tokens(server.bodies[-1]) > window
        return (
            error(400, "the input length exceeds the context length") if is_cut else (200, {}, {})
        )

    model = {"name": "standin:latest", "digest": "abc", "context_length": window}
    pages = {path: {"models": [model]} for path in ("/api/tags", "/api/ps")}
    server.script, server.pages = chat, pages | {"/api/chat": own_chat}


@pytest.mark.parametrize("kind", LONG)
def test_what_ollama_cut_is_named_and_asked_again_in_a_larger_window(project, server, kind):
    use(project, LONG[kind])
    project.configure(Llm={"MaxConcurrency": 1})
    serve_as_ollama(server, WINDOW)
    done = project.run()
    assert done.code == 2
    assert "too small for 1 case" in done.err and ": long. " in done.err
    serve_as_ollama(server, 32 * WINDOW)
    again = project.run()
    assert (again.passed, again.json["calls"]["sent"]) == ({"a": 2}, 1)

    serve_as_ollama(server, WINDOW)
    assert project.run().code == 2


def test_only_a_request_that_may_not_have_fitted_costs_a_second_look(project, server):
    use(project, {"UserMessage": "Some words. " * 1000})
    project.configure(Llm={"MaxConcurrency": 1})
    serve_as_ollama(server, WINDOW)
    assert project.run().passed == {"a": 2}
    assert sum(head.startswith("POST /api/chat") for head in server.heads) == 1


NO_VERDICT = {"refused": error(403, "Forbidden"), "absent": error(404, "Not found")}


@pytest.mark.parametrize("probe", NO_VERDICT)
@pytest.mark.parametrize(
    ("long", "is_cut"),
    [
        ({"UserMessage": "internationalization " * 1000}, True),
        ({"History": [turn | {"content": "internationalization " * 300} for turn in TURNS]}, True),
        ({"UserMessage": "Some words. " * 1000}, False),
        ({"History": [turn | {"content": "Some words. " * 50} for turn in TURNS * 4]}, False),
    ],
)
def test_without_ollamas_verdict_only_what_the_counts_clear_is_scored(
    project, server, probe, long, is_cut
):
    use(project, long)
    serve_as_ollama(server, WINDOW)
    server.pages["/api/chat"] = lambda: NO_VERDICT[probe]
    done = project.run()
    if is_cut:
        assert done.json["unanswered_cases"] == ["long"]
        assert "/api/chat" in done.err
    else:
        assert done.passed == {"a": 2}


@pytest.mark.parametrize(("words", "counted"), [(40, 400), (20, 900)])
def test_a_probe_that_ollama_did_not_refuse_is_checked_by_counts(project, server, words, counted):
    text = "internationalization " * words
    use(project, {"History": [turn | {"content": text} for turn in TURNS[:2] * 5]})
    serve_as_ollama(server, 512)
    server.script = lambda _: completion("yes", usage={"prompt_tokens": 400})
    server.pages["/api/chat"] = {"done": True, "prompt_eval_count": counted}
    assert ": long. " in project.run().err


@pytest.mark.parametrize("kind", ["Japanese", "a table"])
def test_any_server_that_counts_far_too_few_tokens_has_cut_the_request(project, server, kind):
    use(project, LONG[kind])
    server.script = lambda _: completion("yes", usage={"prompt_tokens": 2050})
    assert ": long. " in project.run().err


@pytest.mark.parametrize(
    "text",
    ["पैकेज अभी तक नहीं पहुँचा है। " * 900, "-" * 20_000, "It isn't here, and we're waiting. " * 900],
)
def test_a_thrifty_tokenizer_is_not_taken_for_a_cut(project, server, text):
    use(project, {"UserMessage": text})
    server.script = lambda _: completion("yes", usage={"prompt_tokens": len(text.split()) + 300})
    assert project.run().passed == {"a": 2}


@pytest.mark.parametrize("is_cut", [True, False])
def test_behind_a_gateway_a_count_of_one_whole_window_is_put_to_the_test(project, server, is_cut):
    text = "x" * 2048
    use(project, {"UserMessage": text})

    def count(body):
        tokens = len(body["messages"][-1]["content"]) // 4
        return completion("yes", usage={"prompt_tokens": min(tokens, 512) if is_cut else tokens})

    server.script = count
    assert project.run().code == (2 if is_cut else 0)
