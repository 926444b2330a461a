"""Each kind of server: where its key goes, which model it holds, and what it is sent."""

import json
import mmap
import sys
from contextlib import closing

import pytest

from tests.support.server import Server, completion

KEY = "sk-secret/0123456789abcdef=="


@pytest.fixture
def bystander():
    """A second server, which no key may reach."""
    with closing(Server()) as other:
        yield other


@pytest.fixture(autouse=True)
def experiment(project, monkeypatch):
    for scheme in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme.upper()}_PROXY", raising=False)
    project.workload(2)


def sent(project):
    return project.run().json["calls"]["sent"]


def setup_of(done):
    return done.json["setups"]["triage_v1"]


def test_the_key_goes_to_the_configured_address_whatever_the_proxy(
    project, server, bystander, monkeypatch
):
    for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{bystander.port}")
    project.configure(Llm={"ApiKey": KEY})
    assert sent(project) == 4
    assert all(f"Bearer {KEY}" in head for head in server.heads)
    assert bystander.heads == []


def test_a_redirect_is_not_followed(project, server, bystander):
    redirect = (307, {}, {"location": f"{bystander.url}/chat/completions"})
    server.pages["/v1/models"] = server.script = lambda *_: redirect
    done = project.run()
    assert done.code == 2
    assert "Llm.BaseUrl" in done.err
    assert bystander.heads == []


def test_a_remote_tls_address_is_tunnelled_without_showing_the_key(project, bystander, monkeypatch):
    # The second server stands in for the network: it is the proxy, and refuses the tunnel.
    monkeypatch.setattr("promptab.model.connection.is_loopback", lambda _: False)
    monkeypatch.setenv("https_proxy", f"127.0.0.1:{bystander.port}")
    address = project.url.replace("http:", "https:")
    project.configure(Llm={"BaseUrl": address, "ApiKey": KEY, "OutageSeconds": 0})
    assert project.run().code == 3
    assert bystander.heads
    assert all(head.startswith("CONNECT") and KEY not in head for head in bystander.heads)


def test_a_missing_certificate_file_is_named(project, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    project.configure(Llm={"BaseUrl": project.url.replace("http:", "https:")})
    done = project.run()
    assert done.code == 2
    assert "SSL_CERT_FILE" in done.err


@pytest.mark.parametrize(
    ("provider", "variable", "is_sent"),
    [
        ("lmstudio", "LM_API_TOKEN", True),
        ("ollama", "OLLAMA_API_KEY", True),
        ("llamacpp", "LLAMA_API_KEY", True),
        ("vllm", "VLLM_API_KEY", True),
        ("litellm", "LITELLM_PROXY_API_KEY", True),
        ("openai", "OPENAI_API_KEY", False),
        ("azure", "AZURE_OPENAI_API_KEY", False),
        ("anthropic", "ANTHROPIC_API_KEY", False),
        ("gemini", "GEMINI_API_KEY", False),
        ("openrouter", "OPENROUTER_API_KEY", False),
        ("groq", "GROQ_API_KEY", False),
        ("compatible", "OPENAI_API_KEY", False),
    ],
)
def test_a_key_variable_serves_its_own_provider_only(
    project, server, monkeypatch, provider, variable, is_sent
):
    monkeypatch.setenv(variable, KEY)
    project.configure(Llm={"Provider": provider, "ApiKey": None})
    assert sent(project) == 4
    assert {KEY in head for head in server.heads} == {is_sent}


@pytest.mark.parametrize("status", [200, 401, 500])
@pytest.mark.parametrize(
    "escape", [("/", "/"), ("/", "\\/"), ("=", "\\u003d"), ("=", "\\\\u003D"), ("=", "%3D")]
)
def test_a_key_that_the_server_repeats_is_neither_shown_nor_stored(project, server, status, escape):
    project.configure(Llm={"ApiKey": KEY, "OutageSeconds": 0})
    document = completion(f"Got {KEY}")[1] if status == 200 else {"error": f"Got {KEY}"}
    server.script = lambda _: (status, json.dumps(document).replace(*escape).encode(), {})
    done = project.run()
    files = [path for path in (project.root / ".promptab").rglob("*") if path.is_file()]
    everything = (done.out + done.err).encode() + b"".join(path.read_bytes() for path in files)
    assert b"Got [API key]" in everything
    assert KEY[-18:-2].encode() not in everything


def lm_studio(weights, is_loaded):
    instance = {"id": "standin", "config": {"context_length": 4096, "parallel": 4}}
    model = {"key": "standin", "quantization": {"name": weights}, "size_bytes": 9}
    return {"/api/v1/models": {"models": [model | {"loaded_instances": [instance] * is_loaded}]}}


def older_lm_studio(weights, is_loaded):
    state = "loaded" if is_loaded else "not-loaded"
    return {
        "/api/v1/models": {"error": "Unexpected endpoint or method."},
        "/api/v0/models": {"data": [{"id": "standin", "quantization": weights, "state": state}]},
    }


def ollama(weights, is_loaded):
    model = {"name": "standin:latest", "digest": weights}
    return {
        "/api/tags": {"models": [{"name": "standin:70b", "digest": "unrelated"}, model]},
        "/api/ps": {"models": [model | {"context_length": 4096}] * is_loaded},
    }


def llama_cpp_router(weights, is_loaded):
    """It lists a model's size only while it is loaded, and loads it when asked for its props."""
    entry, meta = {"id": "standin", "owned_by": "llamacpp"}, {"meta": {"size": 9, "n_ctx": 4096}}

    def props():
        entry.update(meta)
        return 200, {"model_path": f"/models/{weights}.gguf", "total_slots": 4}, {}

    entry.update(meta if is_loaded else {})
    return {"/v1/models": {"data": [entry]}, "/props": props}


def vllm(weights, is_loaded):
    entry = {"id": "standin", "root": weights, "max_model_len": 4096, "created": int(is_loaded)}
    return {"/v1/models": {"data": [entry]}}


@pytest.mark.parametrize(
    ("provider", "pages"),
    [
        ("lmstudio", lm_studio),
        ("lmstudio", older_lm_studio),
        ("ollama", ollama),
        ("llamacpp", llama_cpp_router),
        ("compatible", llama_cpp_router),
        ("vllm", vllm),
    ],
)
def test_identity_follows_the_weights_and_not_whether_they_are_loaded(
    project, server, provider, pages
):
    project.configure(Llm={"Provider": provider})
    server.pages = pages("Q4_K_M", is_loaded=False)
    assert "Q4_K_M" in setup_of(project.run())["identity"]
    server.pages = pages("Q4_K_M", is_loaded=True)
    assert sent(project) == 0
    server.pages = pages("Q8_0", is_loaded=True)
    assert sent(project) == 4


@pytest.mark.parametrize("listing", [(404, {}, {}), (401, {}, {}), (200, {"data": [7, {}]}, {})])
def test_a_server_without_a_usable_list_of_models_still_runs(project, server, listing):
    server.pages["/v1/models"] = lambda: listing
    assert [sent(project), sent(project)] == [4, 0]


def test_a_lookup_that_fails_once_does_not_change_the_identity(project, server):
    server.pages = lm_studio("Q4_K_M", is_loaded=True)
    project.run()
    replies, page = iter([(500, {}, {})]), server.pages["/api/v1/models"]
    server.pages["/api/v1/models"] = lambda: next(replies, (200, page, {}))
    assert project.run().json["calls"] == {"sent": 0, "cached": 4}


def test_model_id_may_be_left_out_when_one_model_is_served(project, server):
    server.list_models("text-embedding-nomic-embed-text-v1.5", "standin")
    project.run()
    project.configure(Llm={"ModelId": None})
    done = project.run()
    assert (done.json["model"], done.json["calls"]["sent"]) == ("standin", 0)
    assert project.run("--offline").passed == done.passed


def test_model_id_is_asked_for_when_several_are_served(project, server):
    server.list_models("large", "small")
    project.configure(Llm={"ModelId": None})
    done = project.run()
    assert done.code == 2
    assert "large, small. Set Llm.ModelId" in done.err


@pytest.mark.parametrize("answering", ["other", "standin-mini", "standin-2"])
def test_another_model_than_was_asked_for_is_refused_and_not_cached(project, server, answering):
    server.list_models("standin")
    server.set(model=answering)
    done = project.run()
    assert done.code == 2
    assert f"standin, but {answering} answered" in done.err
    server.set(model="standin")
    assert sent(project) == 4


@pytest.mark.parametrize(
    "answering", ["standin-2026-08-06", "standin:2", "standin:latest", "/models/Standin.gguf"]
)
def test_a_snapshot_instance_or_path_is_the_same_model(project, server, answering):
    server.set(model=answering)
    assert setup_of(project.run())["model"] == answering


def test_a_snapshot_that_changes_between_answers_is_refused(project, server):
    server.reply_first(*(completion("{}", model=f"standin-2026-0{n}-01") for n in (1, 2)))
    done = project.run()
    assert done.code == 2
    assert "standin-2026-01-01 and some from standin-2026-02-01" in done.err


def test_served_as_names_the_model_behind_a_deployment(project, server):
    project.configure(Llm={"ModelId": "my-deployment", "ServedAs": "standin"})
    assert sent(project) == 4
    assert server.take()[0]["model"] == "my-deployment"


def test_settings_that_are_left_out_are_not_sent(project, server):
    project.configure(Llm={"Temperature": None})
    project.run()
    assert set(server.take()[0]) == {"model", "messages"}


@pytest.mark.parametrize(
    ("provider", "name"), [("ollama", "max_tokens"), ("openai", "max_completion_tokens")]
)
def test_the_output_cap_has_the_name_that_the_provider_knows(project, server, provider, name):
    project.configure(Llm={"Provider": provider, "MaxTokens": 64})
    project.run()
    assert {key: value for key, value in server.take()[0].items() if "max" in key} == {name: 64}


def test_response_format_carries_the_contract(project, server):
    project.configure(Llm={"ResponseFormat": "json_schema"})
    project.run()
    response_format = server.take()[0]["response_format"]
    assert response_format["type"] == "json_schema"
    required = response_format["json_schema"]["schema"]["required"]
    assert required == ["category", "priority", "suggestedReply"]


def test_each_model_gets_all_its_calls_before_the_next(project, server):
    project.workload(20, skills=[0.7, 0.8, 0.9])
    project.configure(Llm={"Provider": "vllm"})
    server.list_models("standin", "second")
    project.write("prompts/triage_v2.txt", "---\nmodel: second\n---\nClassify.")
    server.script = lambda body: completion("{}", model=body["model"])
    project.run()
    assert [body["model"] for body in server.take()] == ["standin"] * 40 + ["second"] * 20


def test_a_name_that_the_server_only_echoes_is_refused_unless_served_as_explains_it(
    project, server
):
    server.list_models("m")
    server.script = lambda body: completion("{}", model=body["model"])
    project.configure(Llm={"ModelId": "big-70b"})
    done = project.run()
    assert (done.code, server.take()) == (2, [])
    assert "no model big-70b: it lists m" in done.err
    project.configure(Llm={"ServedAs": "m"})
    assert setup_of(project.run())["model"] == "m"


def test_a_hosted_alias_needs_no_listing_and_records_the_model_behind_it(project, server):
    project.configure(Llm={"Provider": "azure", "ModelId": "my-deployment"})
    assert setup_of(project.run())["model"] == "standin"


def llama_cpp(path="/models/m.gguf", template="{{ messages }}", **defaults):
    props = {"model_path": str(path), "chat_template": template}
    return {
        "/v1/models": {"data": [{"id": "standin", "owned_by": "llamacpp", "meta": {"size": 9}}]},
        "/props": props | {"default_generation_settings": {"params": defaults}},
    }


def test_other_weights_in_the_same_file_are_asked_again(project, server):
    server.pages = llama_cpp(project.write("m.gguf", b"GGUF first"))
    assert [sent(project), sent(project)] == [4, 0]
    project.write("m.gguf", b"GGUF other")
    assert sent(project) == 4
    project.write("m.gguf", b"GGUF first")
    assert sent(project) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_weights_that_were_replaced_under_a_running_server_are_refused(project, server):
    path = project.write("only-here.gguf", b"GGUF first")
    server.pages = llama_cpp(path.name)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
        assert "weights" in setup_of(project.run())["identity"]
        project.write("new.gguf", b"GGUF other").replace(path)
        done = project.run()
    assert done.code == 2
    assert "Restart the server" in done.err


def test_a_restart_with_other_sampling_defaults_is_asked_again(project, server):
    server.pages = llama_cpp(repeat_penalty=1.0)
    project.run()
    server.pages = llama_cpp(repeat_penalty=1.8)
    assert sent(project) == 4


def lite_llm(*models):
    behind = [{"model_name": "standin", "litellm_params": {"model": model}} for model in models]
    return {"/v1/models": {"data": [{"id": "standin"}]}, "/v1/model/info": {"data": behind}}


def test_an_alias_that_is_pointed_at_another_model_is_asked_again(project, server):
    server.pages = lite_llm("openai/small", "azure/small")
    assert [sent(project), sent(project)] == [4, 0]
    server.pages = lite_llm("openai/large")
    done = project.run()
    assert (done.json["calls"]["sent"], setup_of(done)["model"]) == (4, "openai/large")


def test_an_alias_that_pools_two_models_is_refused(project, server):
    server.pages = lite_llm("openai/small", "openai/large")
    done = project.run()
    assert (done.code, server.take()) == (2, [])
    assert "several models (openai/large, openai/small)" in done.err


def test_a_proxys_fallback_to_another_model_is_refused(project, server):
    server.pages = lite_llm("openai/large")
    server.reply_first((*completion("{}")[:2], {"x-litellm-model-name": "openai/small"}))
    assert "but openai/small answered" in project.run().err


def test_reasoning_effort_goes_to_llama_cpps_template_or_is_refused(project, server):
    project.configure(Llm={"ReasoningEffort": "low"})
    server.pages = llama_cpp(template="Reasoning: {{ reasoning_effort }}")
    project.run()
    assert server.take()[0]["chat_template_kwargs"] == {"reasoning_effort": "low"}
    server.pages = llama_cpp()
    done = project.run()
    assert (done.code, server.take()) == (2, [])
    assert "ReasoningEffort" in done.err


@pytest.mark.parametrize(("options", "calls"), [(["low", "high"], 4), (["on", "off"], 0), ([], 0)])
def test_reasoning_effort_on_lm_studio_needs_a_model_that_lists_it(project, server, options, calls):
    project.configure(Llm={"ReasoningEffort": "low"})
    server.pages = lm_studio("Q4_K_M", is_loaded=True)
    (model,) = server.pages["/api/v1/models"]["models"]
    model["capabilities"] = {"reasoning": {"allowed_options": options}}
    assert ("ReasoningEffort" in project.run().err) == (calls == 0)
    assert len(server.take()) == calls


def sent_schema(project, server, provider, schema=None):
    """What is sent as `json_schema`, and whether the run says that it is not enforced."""
    project.configure(Llm={"Provider": provider, "ResponseFormat": "json_schema"})
    if schema:
        project.write("schema.json", schema)
        project.configure(Contract={"Schema": "schema.json", "TextField": "category"})
    said = " ".join(project.run().json["remarks"])
    return server.take()[0]["response_format"]["json_schema"], "not enforced" in said


def with_details(details):
    fields = {"category": {"type": "string"}, "priority": {"type": "string"}, "details": details}
    closed = {"additionalProperties": False, "required": list(fields)}
    return {"type": "object", "properties": fields, **closed}


def test_a_schema_is_closed_for_a_server_that_enforces_no_other(project, server):
    sent, is_remarked = sent_schema(project, server, "openai")
    assert (sent["strict"], sent["schema"]["additionalProperties"], is_remarked) == (
        True,
        False,
        False,
    )
    nested = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
    sent, _ = sent_schema(project, server, "openai", with_details(nested))
    assert sent["strict"]
    assert sent["schema"]["properties"]["details"]["additionalProperties"] is False


@pytest.mark.parametrize(("provider", "is_enforced"), [("openai", False), ("vllm", True)])
def test_a_schema_that_cannot_be_strict_is_sent_as_it_is(project, server, provider, is_enforced):
    schema = with_details({"type": "object"})
    sent, is_remarked = sent_schema(project, server, provider, schema)
    assert (sent["strict"], sent["schema"], is_remarked) == (False, schema, not is_enforced)


RIGHT = '{"category": "bug", "priority": "P1", "suggestedReply": "Run ollama serve."}'
RIGHT_REPLIES = {
    "no finish reason": completion(f"{RIGHT} Anything else?", None),
    "a reasoning part": completion(
        [{"type": "reasoning", "text": 'Not {"category": "x"}'}, {"type": "text", "text": RIGHT}]
    ),
    "in the reasoning field": completion("", reasoning_content=RIGHT),
    "a placeholder key beside a null error": (200, completion(RIGHT)[1] | {"error": None}, {}),
}


@pytest.mark.parametrize("kind", RIGHT_REPLIES)
def test_a_right_answer_is_right_however_the_server_wraps_it(project, server, kind):
    checks = {"ExpectedPriority": "P1", "MustContainKeywords": ["ollama"]}
    project.write("data/cases.json", [{"UserMessage": "It is down.", **checks}])
    project.configure(Llm={"ApiKey": "ollama", "ResponseFormat": "json_schema"})
    server.script = lambda _: RIGHT_REPLIES[kind]
    assert project.run().passed == {"triage_v1": 1, "triage_v2": 1}


def test_a_short_key_that_is_no_plain_word_is_hidden_in_an_answer_too(project, server):
    project.configure(Llm={"ApiKey": "sk-1234"})
    server.script = lambda _: "Got sk-1234"
    assert "sk-1234" not in project.run().out
