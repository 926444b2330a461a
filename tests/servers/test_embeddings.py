"""`As: meaning` on all-MiniLM-L6-v2, behind llama.cpp and Ollama."""

import pytest

from tests.servers.experiment import error, results, summary
from tests.servers.programs import LlamaCpp, Ollama, installed, program
from tests.support.cases import use_cases

# An answer, what is expected, and their cosine.
PAIRS = [
    ("The new movie is so great", "The new movie is awesome", 0.8939),
    ("A woman watches TV", "A man is playing guitar", -0.0327),
    ("The dog plays in the garden", "The cat sits outside", 0.2838),
    ("Your money will be returned within five days.", "We refund you in 5 days.", 0.7079),
    ("We do not refund you in 5 days.", "We refund you in 5 days.", 0.9172),
]


@pytest.fixture(params=["llamacpp", "ollama"])
def embeddings(request, project, server):
    weights = installed("minilm.gguf")
    with program(LlamaCpp if request.param == "llamacpp" else Ollama) as embeddings:
        if request.param == "llamacpp":
            embeddings.start("--model", weights, "--embeddings")
        else:
            embeddings.start()
            embeddings.create("minilm", weights)
        server.script = lambda body: body["messages"][-1]["content"]
        project.configure(
            Contract={"Format": "text", "Match": {"answer": {"As": "meaning", "Min": 0.6}}},
            Embedding={"Provider": request.param, "BaseUrl": embeddings.url},
        )
        yield embeddings


def test_the_credit_is_the_cosine_and_a_text_too_long_is_named(project, embeddings):
    cases = [{"UserMessage": answer, "ExpectedAnswer": wanted} for answer, wanted, _ in PAIRS]
    use_cases(project, cases)
    credits = results(project.run()).set_index("response")["credit_answer"].to_dict()
    assert credits == pytest.approx({text: max(cosine, 0) for text, _, cosine in PAIRS}, abs=0.002)
    again = summary(project.run())
    assert (again["embedding_calls"]["sent"], again["embedding_calls"]["cached"]) == (0, 9)
    assert again["setups"]["a"]["embedding"]["is_exact"]

    long = {"Id": "long-one", "UserMessage": "refund, " * 300, "ExpectedAnswer": "A refund."}
    use_cases(project, [*cases, long])
    message = error(project.run())
    assert "long-one" in message and "too long to embed" in message
