"""A server's fault is retried or ends the run, and never becomes a score."""

import asyncio
import gzip
import json
import re
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pandas
import pytest

from promptab.inputs.project import open_project
from promptab.inputs.settings.providers import PROVIDERS
from promptab.model import connection
from promptab.model.retries import retry_until_outage
from promptab.pipeline.evaluation import Options
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.plan import plan
from promptab.pipeline.runner import Runner
from promptab.pipeline.stages import score, send
from promptab.text import squash
from tests.support.server import DROP, HANG, completion, error

pytestmark = pytest.mark.usefixtures("short_waits")


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0s"}]
    return 429, [error(429, "You exceeded your current quota.", details=details)[1]], {}


def use_provider(project, server, name, is_named):
    """A fault's name starts with its provider's. A server of unknown kind may send any of them."""
    named = [provider for provider in PROVIDERS if is_named and squash(name).startswith(provider)]
    project.configure(Llm={"Provider": next(iter(named), "compatible"), "MaxConcurrency": 1})
    if named == ["lmstudio"]:
        server.pages["/api/v1/models"] = {"models": [{"key": "standin"}]}


def results_of(done):
    return pandas.read_parquet(done.json["results_path"])


def assert_incomplete(done):
    assert done.code == 3
    assert (done.json["status"], done.json["winner"]) == ("incomplete", None)
    assert done.json["variants"] == []


SOON = {"retry-after-ms": "5"}
MODERATED = 'standin requires moderation on OpenAI. Your input was flagged for "harassment"'
PARTIAL = {"message": {"content": "Your input was flagged, and the model was not found"}}
PASSING = {
    "500": error(500, "The server had an error while processing your request."),
    "502 from a gateway": (502, b"<html>Bad Gateway</html>", {}),
    "408": error(408, "Request timed out"),
    "Anthropic overloaded": error(529, "Overloaded", type="overloaded_error"),
    "OpenAI rate limit": error(429, "Rate limit reached", SOON, code="rate_limit_exceeded"),
    "Retry-After as a date": error(429, "Slow", {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}),
    "Gemini per minute": gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"),
    "OpenRouter 402 with a wait": error(402, "In-flight budget", {"retry-after": "0"}, code=402),
    "llama.cpp loading": error(503, "Loading model", code=503, type="unavailable_error"),
    "Ollama busy": error(503, "server busy, please try again. maximum pending requests exceeded"),
    "Ollama deadline": error(500, "context deadline exceeded"),
    "reset": DROP,
    "error in a 200": error(200, "Provider returned error", code=502),
    "error as a string in a 200": (200, {"error": "Model crashed"}, {}),
    "error beside a partial answer": (200, {"choices": [PARTIAL | {"error": {"code": 502}}]}, {}),
    "200 without choices": (200, {"choices": []}, {}),
    "200 that is not JSON": (200, b"<html>Sign in</html>", {}),
    "vLLM abort": completion('{"cat', "abort"),
    "200 without text": completion(None),
    "502 like a parse error": error(502, "upstream response does not match the expected format"),
    "500 like a parse error": error(500, "Failed to parse input from the load balancer"),
    "503 like a filter": error(503, "The service that requires moderation is down"),
    "503 with a filter's words": error(503, MODERATED),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried(project, server, fault):
    expected = project.workload(2)
    server.reply_first(PASSING[fault])
    done = project.run()
    assert done.passed == expected
    assert results_of(done).structured.all()
    assert len(server.take()) == 5


def test_a_timeout_is_retried(project, server):
    expected = project.workload(2)
    project.configure(Llm={"TimeoutSeconds": 0.5})
    server.reply_first(HANG)
    assert project.run().passed == expected


def test_nothing_is_sent_until_retry_after_has_passed(project, server):
    project.workload(2)
    refusal_stands, early = threading.Event(), []

    def refuse_once(_):
        early.append(refusal_stands.is_set())
        if len(early) > 1:
            return None
        refusal_stands.set()
        asyncio.get_running_loop().call_later(0.2, refusal_stands.clear)
        return error(429, "Slow down", {"retry-after": "0.3"})

    server.script = refuse_once
    project.run()
    assert early == [False] * 5


def test_a_server_that_is_still_loading_at_the_start_is_waited_for(project, server):
    expected = project.workload()
    replies = iter([PASSING["llama.cpp loading"]] * 3)
    server.pages["/v1/models"] = lambda: next(replies, (200, {"data": []}, {}))
    assert project.run().passed == expected


@pytest.mark.parametrize("fault", ["500", "reset", "error in a 200"])
def test_a_lasting_fault_is_neither_scored_nor_cached(project, server, fault):
    expected = project.workload()
    project.configure(Llm={"OutageSeconds": 0.3})
    server.reply_to("Ticket 4:", PASSING[fault])
    done = project.run()
    assert_incomplete(done)
    assert "T-000004" in done.err
    assert results_of(done).query("case_id == 'T-000004'").passed.isna().all()

    server.script = None
    again = project.run()
    assert again.passed == expected
    assert again.json["calls"]["sent"] == done.json["unanswered"]


def test_a_case_that_always_times_out_names_the_setting(project, server):
    project.workload(1, skills=[0.9])
    project.configure(Llm={"TimeoutSeconds": 0.1, "OutageSeconds": 0})
    server.script = lambda _: HANG
    done = project.run()
    assert_incomplete(done)
    assert "Raise TimeoutSeconds" in done.err


FINAL = {
    "bad key": (error(401, "Incorrect API key provided", code="invalid_api_key"), 2, "Llm.ApiKey"),
    "OpenAI model, as a 403": (error(403, "No access", code="model_not_found"), 2, "Llm.ModelId"),
    "Ollama thinking": (error(400, '"m" does not support thinking'), 2, "Llm.ReasoningEffort"),
    "LiteLLM key": (error(400, "No connected db.", type="no_db_connection"), 2, "Llm.ApiKey"),
    "a wait until the year 99999": (
        error(429, "Limit", {"retry-after": "Fri, 31 Dec 99999 23:59:59 GMT"}),
        3,
        "a wait of",
    ),
    "bad key in a 200": (error(200, "No auth credentials found", code=401), 2, "Llm.ApiKey"),
    "Gemini bad key": (
        (400, [error(400, "API key not valid. Please pass a valid API key.")[1]], {}),
        2,
        "Llm.ApiKey",
    ),
    "OpenAI no quota": (error(429, "You exceeded", type="insufficient_quota"), 3, "Add credit"),
    "Anthropic no credit": (error(400, "Your credit balance is too low"), 3, "Add credit"),
    "OpenRouter no credit": (error(402, "Insufficient credits", code=402), 3, "Add credit"),
    "no credit in a 200": (error(200, "Insufficient credits", code=402), 3, "Add credit"),
    "Gemini per day": (gemini_limit("GenerateRequestsPerDayPerProjectPerModel"), 3, "quota"),
    "a wait of an hour": (error(429, "Limit", {"retry-after": "3600"}), 3, "3,600 s"),
    "LM Studio model": (error(404, "Invalid model", code="model_not_found"), 2, "Llm.ModelId"),
    "LM Studio empty": (error(400, "No models loaded. Please load a model"), 2, "Llm.ModelId"),
    "LM Studio too big": (error(400, 'Failed to load model "standin"'), 2, "Llm.ModelId"),
    "Ollama model": (error(404, "model 'standin' not found", code=None), 2, "Llm.ModelId"),
    "vLLM model": (
        (404, {"object": "error", "message": "The model `standin` does not exist."}, {}),
        2,
        "Llm.ModelId",
    ),
    "OpenRouter model": (error(400, "standin is not a valid model ID"), 2, "Llm.ModelId"),
    "Azure deployment": (error(404, "Gone", code="DeploymentNotFound"), 2, "Llm.ModelId"),
    "LM Studio path": ((200, {"error": "Unexpected endpoint or method."}, {}), 2, "Llm.BaseUrl"),
    "LM Studio format": (
        (400, {"error": "'response_format.type' must be 'json_schema' or 'text'"}, {}),
        2,
        "Llm.ResponseFormat",
    ),
    "OpenAI temperature": (error(400, "Unsupported", param="temperature"), 2, "Llm.Temperature"),
    "a seed, like a parse error": (
        error(400, "Invalid value for 'seed': does not match the expected type"),
        2,
        "Llm.Seed",
    ),
    "Gemini seed": (error(400, 'Unknown name "seed": Cannot find field.'), 2, "Llm.Seed"),
}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("fault", FINAL)
def test_what_cannot_pass_stops_at_once_with_the_remedy(project, server, fault, is_named):
    reply, code, remedy = FINAL[fault]
    project.workload()
    use_provider(project, server, fault, is_named)
    server.script = lambda _: reply
    done = project.run()
    assert done.code == code
    assert remedy in done.err
    assert len(server.take()) == 1


@pytest.mark.parametrize(
    ("fault", "refused"),
    [
        ("bad key", 1),
        ("OpenAI no quota", 1),
        ("Anthropic no credit", 3),
        ("a wait of an hour", 3),
        ("Ollama model", 3),
    ],
)
def test_what_cannot_pass_soon_stops_a_run_that_has_answers(project, server, fault, refused):
    reply, code, remedy = FINAL[fault]
    project.workload(20, skills=[1])
    project.configure(Llm={"MaxConcurrency": 1})
    server.script = lambda _: reply if len(server.bodies) > 5 else None
    done = project.run()
    assert (done.code, len(server.take())) == (code, 5 + refused)
    assert remedy in done.err and "ExcludeCases" not in done.err


def test_a_setting_that_two_refusals_mention_is_named(project, server):
    project.workload(skills=[1])
    server.script = lambda _: error(400, "This model has one temperature only")
    done = project.run()
    assert (done.code, len(server.take())) == (2, 2)
    assert "Llm.Temperature" in done.err


def test_calls_in_flight_when_the_quota_ends_are_kept(project, server):
    project.workload()
    project.configure(Llm={"Provider": "vllm"})
    refused = asyncio.Event()

    async def answer_late():
        await refused.wait()
        await asyncio.sleep(0.1)
        return "paid for"

    def fourth_is_refused(_):
        if len(server.bodies) < 4:
            return answer_late()
        refused.set()
        return FINAL["OpenAI no quota"][0]

    server.script = fourth_is_refused
    done = project.run()
    assert_incomplete(done)
    assert done.json["calls"]["sent"] == 3


OWN_FAILURES = {
    "llama.cpp parse": (error(500, "Failed to parse input at pos 12: {"), "malformed"),
    "llama.cpp format": (
        error(500, "The model produced output that does not match the expected peg-native format"),
        "malformed",
    ),
    "LiteLLM, wrapping a parse error": (
        error(500, "litellm.InternalServerError: OpenAIException - Failed to parse input at pos 0"),
        "malformed",
    ),
    "Ollama tool": (error(500, "error parsing tool call: raw='{', err=EOF"), "malformed"),
    "Ollama repeats": (error(500, "prediction aborted, token repeat limit reached"), "malformed"),
    "tool call": (completion(None, "tool_calls", tool_calls=[{"id": "1"}]), "malformed"),
    "Azure filter": (error(400, "The response was filtered", code="content_filter"), "blocked"),
    "OpenRouter moderation": (error(403, MODERATED), "blocked"),
    "OpenAI refusal": (completion(None, refusal="I cannot help with that."), "blocked"),
    "Gemini filter": ((200, {"choices": [{"finish_reason": "content_filter: X"}]}, {}), "blocked"),
    "Groq JSON": (
        error(400, "Failed", code="json_validate_failed", failed_generation="Your credit balance"),
        "malformed",
    ),
    "Groq tool": (error(400, "Failed to call a function", code="tool_use_failed"), "malformed"),
    "OpenAI policy": (error(400, "Invalid prompt", code="invalid_prompt"), "blocked"),
    "OpenAI limit": (
        error(
            400, "Could not finish the message because max_tokens or model output limit was reached"
        ),
        "cut_off",
    ),
    "token limit": (completion('{"category', "length"), "cut_off"),
    "limit within hidden reasoning": (
        completion("", "length", usage={"completion_tokens_details": {"reasoning_tokens": 9}}),
        "cut_off",
    ),
    "only reasoning": (completion("", reasoning_content="Hmm."), "reasoning_only"),
}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("failure", OWN_FAILURES)
def test_the_models_own_failure_is_scored_and_not_retried(project, server, failure, is_named):
    reply, ending = OWN_FAILURES[failure]
    project.workload(2, skills=[1.0])
    use_provider(project, server, failure, is_named)
    server.reply_first(reply)
    done = project.run()
    assert done.passed == {"triage_v1": 1}
    assert list(results_of(done).ending) == [ending, "complete"]
    assert len(server.take()) == 2


OVERFLOWS = {
    "llama.cpp": error(400, "request exceeds the size", type="exceed_context_size_error"),
    "llama.cpp, alone in the window": error(500, "Context size has been exceeded."),
    "LM Studio": (400, {"error": "Trying to keep the first 9000 tokens when context"}, {}),
    "vLLM": error(400, "This model's maximum context length is 2048 tokens."),
    "OpenAI": error(400, "Reduce the length", code="context_length_exceeded"),
    "OpenAI, over a minute's tokens": error(429, "Request too large for gpt-4o on tokens per min"),
    "Anthropic": error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
    "Ollama, silently": completion("{}", usage={"prompt_tokens": 2050, "completion_tokens": 2}),
}


def lengthen(project, *numbers):
    cases = project.read("data/cases.json")
    for number in numbers:
        cases[number]["UserMessage"] += " very long" * 4000
    project.write("data/cases.json", cases)


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("kind", OVERFLOWS)
def test_cases_that_overflow_are_all_named_and_other_answers_kept(project, server, kind, is_named):
    project.workload()
    use_provider(project, server, kind, is_named)
    lengthen(project, 1, 3)
    server.reply_to("very long", OVERFLOWS[kind])
    done = project.run()
    assert done.code == 2
    assert ": T-000001, T-000003. " in done.err
    project.configure(Experiment={"ExcludeCases": ["T-000001", "T-000003"]})
    assert project.run().json["calls"] == {"sent": 0, "cached": 6}


def test_overflows_are_gathered_from_every_model(project, server):
    project.workload()
    project.write("prompts/triage_v2.txt", "---\nmodel: small\n---\nClassify.")
    server.list_models("standin", "small")
    too_long = {"standin": "Ticket 1:", "small": "Ticket 3:"}
    server.script = lambda body: (
        OVERFLOWS["vLLM"]
        if too_long[body["model"]] in body["messages"][1]["content"]
        else completion("{}", model=body["model"])
    )
    assert ": T-000001, T-000003. " in project.run().err


def test_a_long_case_that_was_read_whole_is_no_overflow(project):
    project.workload()
    lengthen(project, 1)
    assert project.run().json["calls"]["sent"] == 10


def test_requests_that_only_overflow_together_are_sent_apart(project, server):
    project.workload()
    project.configure(Llm={"Provider": "vllm"})
    inside = []

    async def share_one_window(body):
        if inside:
            return OVERFLOWS["llama.cpp, alone in the window"]
        inside.append(body)
        await asyncio.sleep(0.01)
        inside.clear()
        return "{}"

    server.script = share_one_window
    assert project.run().json["calls"]["sent"] == 10
    assert len(server.take()) > 10


def test_pass_counts_are_exact_when_a_fifth_of_the_requests_fail(project, server):
    expected = project.workload(200)
    server.set(fail=0.2)
    assert project.run().passed == expected
    assert server.counts["answered"] == 400
    assert server.counts["faults"] > 50


def test_a_server_that_is_not_there_is_named_with_what_to_do(project, server):
    project.workload()
    server.stop()
    done = project.run()
    assert_incomplete(done)
    for part in (server.url, "lms server start", "--mock"):
        assert part in done.err


def test_a_dead_server_ends_the_run_and_only_the_rest_is_sent_later(project, server):
    expected = project.workload(500)
    project.configure(Llm={"OutageSeconds": 0.2, "MaxConcurrency": 4})
    server.set(down_after=700)
    done = project.run()
    assert_incomplete(done)
    assert done.json["unanswered"] == 300
    assert server.counts["requests"] < 900

    server.set(down_after=0)
    again = project.run()
    assert again.json["calls"] == {"sent": 300, "cached": 700}
    assert again.passed == expected


def test_a_frozen_server_ends_the_run(project, server, monkeypatch):
    project.workload(100)
    project.configure(Llm={"TimeoutSeconds": 0.2, "OutageSeconds": 0.1})

    def freeze(_):
        monkeypatch.setattr(connection, "LOOKUP_SECONDS", 0.1)
        server.pages["/v1/models"] = lambda: HANG
        return HANG

    server.script = freeze
    done = project.run()
    assert_incomplete(done)
    assert "frozen" in done.err
    assert len(server.take()) == 1


def restart_at_fifth_call(server, **flags):
    """Returns the thread that does it."""
    reached = threading.Event()

    def restart():
        reached.wait(60)
        server.stop()
        server.script = None
        server.set(**flags)
        time.sleep(0.5)
        server.start()

    server.script = lambda _: reached.set() or HANG if len(server.bodies) >= 5 else None
    thread = threading.Thread(target=restart)
    thread.start()
    return thread


def test_a_run_outlasts_a_restart_of_the_server(project, server):
    expected = project.workload(10)
    restart = restart_at_fifth_call(server)
    assert project.run().passed == expected
    restart.join()
    assert server.counts["answered"] == 20


def test_a_server_that_comes_back_with_other_weights_ends_the_run(project, server):
    project.workload(10)
    restart = restart_at_fifth_call(server, size=2)
    done = project.run()
    restart.join()
    assert done.code == 2
    assert "other weights" in done.err


def ask_as_the_flow_does(project):
    """Each call from a thread, and retried by itself."""
    experiment = load_experiment(open_project(project.root / "appsettings.json"))
    with Runner(experiment, Options()) as runner, ThreadPoolExecutor(64) as threads:

        def ask(call):
            retry_until_outage(lambda: runner.ask([call]))

        sent = send(plan(experiment, runner), runner, lambda calls: list(threads.map(ask, calls)))
        return score(sent, runner)


def test_calls_from_many_threads_are_exact_and_each_paid_once(project, server):
    expected = project.workload(100)
    cases = project.read("data/cases.json")
    twins = [twin for case in cases for twin in (case, case | {"Id": f"{case['Id']}b"})]
    project.write("data/cases.json", twins)
    server.set(fail=0.2)
    evaluation = ask_as_the_flow_does(project)
    assert sum(call.score.passed for call in evaluation.results) == 2 * sum(expected.values())
    assert server.counts["answered"] == 200


def test_calls_from_many_threads_all_end_when_the_server_is_dead(project, server):
    project.workload(200)
    project.configure(Llm={"OutageSeconds": 0.2})
    server.set(down_after=30)
    evaluation = ask_as_the_flow_does(project)
    assert "unavailable" in str(evaluation.failure)
    assert len({json.dumps(body) for body in server.take()}) < 400
    assert evaluation.calls.sent == 30


@pytest.mark.parametrize("words", ["Your credit balance is 5", "It exceeds the context limit"])
def test_the_models_words_in_a_parse_error_are_no_fault(project, server, words):
    project.workload(1, skills=[1])
    error = {"error": {"message": f"Failed to parse input at pos 13: {words}"}}
    server.script = lambda _: (500, error, {})
    assert project.run().passed == {"triage_v1": 0}


def test_a_short_key_is_hidden_in_an_error_inside_a_200(project, server):
    project.workload(1)
    project.configure(Llm={"ApiKey": "sk-short99", "OutageSeconds": 0})
    server.script = lambda _: (200, {"error": {"message": "upstream refused sk-short99"}}, {})
    done = project.run()
    assert "upstream refused [API key]" in done.json["failure"]


def test_overflowing_cases_that_share_a_message_are_all_named(project, server):
    project.workload(1)
    (case,) = project.read("data/cases.json")
    project.write("data/cases.json", [case | {"Id": "X"}, case | {"Id": "Y"}])
    server.script = lambda _: (413, {"error": {"message": "too large"}}, {})
    assert "X, Y" in project.run().err


def test_one_providers_wording_is_not_read_into_anothers_error(project, server):
    expected = project.workload(2)
    project.configure(Llm={"Provider": "openai"})
    server.reply_first(error(500, "Failed to parse input from the load balancer"))
    assert project.run().passed == expected
    assert len(server.take()) == 5


def test_a_quoted_answer_is_not_read_as_the_cause_of_an_error(project, server):
    project.workload(2, skills=[1])
    quoted = "Your credit balance is too low. insufficient_quota"
    server.reply_first(error(500, "Internal error", failed_generation=quoted))
    assert project.run().passed == {"triage_v1": 2}


@pytest.mark.parametrize("status", [400, 403])
def test_a_server_that_refuses_everything_soon_ends_the_run_as_bad_settings(
    project, server, status
):
    project.workload(200, skills=[1])
    server.script = lambda _: error(status, "Your account has been flagged")
    done = project.run()
    assert done.code == 2
    assert "has been flagged" in done.err and "Llm" in done.err
    assert len(server.take()) < 20


@pytest.mark.parametrize("call", [0, 20, 28])
def test_a_server_that_gets_stuck_on_empty_replies_is_not_scored(project, server, call):
    expected = project.workload(30, skills=[0.9])
    server.script = lambda _: completion("", "length") if len(server.bodies) > call else None
    done = project.run()
    assert_incomplete(done)
    assert "Reload the model" in done.err
    server.script = None
    assert project.run().passed == expected


def test_a_late_answer_does_not_vouch_for_the_empty_replies_after_it(project, server):
    project.workload(8, skills=[1])
    project.configure(Llm={"Provider": "vllm"})
    all_asked = asyncio.Event()

    async def answer_late():
        await all_asked.wait()
        return "{}"

    def stuck_after_the_first(_):
        if len(server.bodies) == 8:
            all_asked.set()
        return answer_late() if len(server.bodies) == 1 else completion("")

    server.script = stuck_after_the_first
    done = project.run()
    assert_incomplete(done)
    assert done.json["calls"]["sent"] == 1


@pytest.mark.parametrize("place", ["message", "header"])
def test_a_key_is_hidden_without_its_padding_and_in_a_header(project, server, place):
    project.workload(1)
    key = "c2VjcmV0L2tleSsx/2abc=="
    project.configure(Llm={"ApiKey": key})
    replies = {
        "message": error(400, f"Bad key {key.rstrip('=')}"),
        "header": (*completion("{}")[:2], {"x-litellm-model-name": f"m-{key}"}),
    }
    server.script = lambda _: replies[place]
    done = project.run()
    assert "[API key]" in done.err and key[:12] not in done.out + done.err


def test_a_compressed_reply_is_read(project, server):
    project.workload(1, skills=[1])
    project.configure(Llm={"OutageSeconds": 0})
    packed = gzip.compress(json.dumps(completion("Unpacked.")[1]).encode())
    server.script = lambda _: (200, packed, {"content-encoding": "gzip"})
    assert list(results_of(project.run()).response) == ["Unpacked."]


def test_endless_replies_take_bounded_memory(project, server, monkeypatch):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 4 * 2**20)
    project.workload(90, skills=[1])
    project.configure(Llm={"OutageSeconds": 0.2, "MaxConcurrency": 2})
    endless = (200, b" " * (5 * 2**20), {})
    is_endless = re.compile(r"Ticket \d*[036]:").search
    server.script = lambda body: endless if is_endless(body["messages"][1]["content"]) else None
    tracemalloc.start()
    try:
        done = project.run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80 * 2**20
    assert done.json["unanswered"] == 27


def test_a_server_that_lists_its_models_and_answers_nothing_ends_the_run(project, server):
    project.workload(200)
    project.configure(Llm={"TimeoutSeconds": 0.05, "OutageSeconds": 0.05})
    server.script = lambda _: HANG
    assert_incomplete(project.run())
    assert len(server.take()) < 10


def test_an_outage_near_the_end_is_not_blamed_on_the_cases_that_are_left(project, server):
    project.workload(5)
    project.configure(Llm={"OutageSeconds": 0.1})
    server.set(down_after=2)
    done = project.run()
    assert "every call that is left" in done.err and "ExcludeCases" not in done.err
