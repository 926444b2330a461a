"""Tokens, cost, and the budget that stops a run."""

import pytest

from tests.support.server import completion

# Each call uses 500 prompt tokens and 20 answer tokens, and so costs 0.0012.
PRICES = {"standin": {"Input": 2, "Output": 10}}


@pytest.fixture(autouse=True)
def ten_calls(project, server):
    project.workload()
    project.configure(Llm={"Prices": PRICES, "MaxConcurrency": 1})
    server.script = lambda _: "{}"


def spending(done):
    return [(v["prompt_tokens"], v["completion_tokens"], v["cost"]) for v in done.json["variants"]]


def without_usage(_):
    return completion("{}", usage={"total_tokens": None})


def test_tokens_and_cost_are_given_per_variant_from_the_cache_too(project):
    assert spending(project.run()) == spending(project.run()) == [(2500, 100, 0.006)] * 2


def test_cost_is_unknown_without_a_price(project):
    project.configure(Llm={"Prices": {}})
    assert spending(project.run()) == [(2500, 100, None)] * 2


def test_tokens_that_the_server_does_not_count_are_unknown_and_not_zero(project, server):
    server.script = without_usage
    assert spending(project.run()) == [(None, None, None)] * 2


@pytest.mark.parametrize("budget", [{"MaxCalls": 4}, {"MaxTokens": 2000}, {"MaxCost": 0.004}])
def test_a_budget_stops_the_run_and_the_next_goes_on_from_there(project, server, budget):
    project.configure(Budget=budget)
    done = project.run()
    assert (done.code, done.json["status"], done.json["winner"]) == (3, "incomplete", None)
    assert f"Budget.{next(iter(budget))}" in done.err
    assert len(server.take()) == 4
    assert project.run().json["calls"] == {"sent": 4, "cached": 4}
    assert project.run().json["winner"]


@pytest.mark.parametrize("budget", [{"MaxCalls": 10}, {"MaxTokens": 5200}], ids=str)
def test_a_budget_that_is_just_enough_stops_nothing(project, budget):
    project.configure(Budget=budget)
    assert project.run().json["winner"]


def test_a_fault_uses_none_of_the_calls(project, server):
    project.configure(Budget={"MaxCalls": 10})
    server.reply_first((500, {}, {}))
    assert project.run().json["winner"]


def test_calls_in_flight_when_the_budget_ends_are_kept(project, server):
    project.configure(Llm={"Provider": "vllm", "MaxConcurrency": 4}, Budget={"MaxTokens": 1})
    assert project.run().json["calls"]["sent"] == len(server.take()) == 4


def test_a_cost_budget_needs_a_price(project, server):
    project.configure(Llm={"Prices": {}}, Budget={"MaxCost": 1})
    done = project.run()
    assert done.code == 2
    assert "standin has no price" in done.err
    assert server.take() == []


def test_a_token_budget_needs_a_server_that_counts(project, server):
    project.configure(Budget={"MaxTokens": 10_000})
    server.script = without_usage
    done = project.run()
    assert done.code == 2
    assert "Use MaxCalls" in done.err
    assert len(server.take()) == 1


def test_each_model_has_its_own_price_however_alike_the_names(project, server):
    server.list_models("opt-1.3b", "opt-13b")
    server.script = lambda body: completion("{}", model=body["model"])
    prices = {"opt-1.3b": {"Input": 1, "Output": 0}, "OPT_13B": {"Input": 100, "Output": 0}}
    project.configure(Llm={"Prices": prices, "ModelId": "opt-13b"})
    assert spending(project.run()) == [(2500, 100, 0.25)] * 2


def test_thinking_that_is_counted_only_in_the_total_is_paid_for(project, server):
    usage = {"prompt_tokens": 500, "completion_tokens": 20, "total_tokens": 1500}
    server.script = lambda _: completion("{}", usage=usage)
    project.configure(Budget={"MaxCost": 0.05})
    assert project.run().json["calls"]["sent"] == 5
    project.configure(Budget={"MaxCost": None})
    assert spending(project.run()) == [(2500, 5000, 0.055)] * 2


def test_a_judges_calls_are_part_of_the_cost(project, server):
    project.write("r.yaml", "name: r\ncriteria: [{name: calm, check: judge, question: Is it calm}]")
    judge = {"BaseUrl": server.url, "Prices": {"standin": {"Input": 20, "Output": 100}}}
    project.configure(Contract={"Rubrics": ["r.yaml"]}, Judge=judge)
    server.script = lambda body: (
        '{"verdict": "yes"}' if "You grade" in body["messages"][0]["content"] else None
    )
    standing = project.run().json["variants"][0]
    own = (standing["prompt_tokens"] * 2 + standing["completion_tokens"] * 10) / 1e6
    assert standing["cost"] == pytest.approx(own + 0.06)
    assert standing["judge_cost"] == pytest.approx(0.06)
