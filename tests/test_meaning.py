"""`As: meaning`, on a stand-in for an embedding model."""

import json

import pytest

import promptab
from tests.support.cases import refusal, use_cases
from tests.support.server import Server, error

VECTORS = {"big": [2, 0], "large": [4, 3], "small": [-1, 0], "BIG": [0.3, 0]}


class Embeddings(Server):
    """`script(text)` may return a whole reply."""

    def __init__(self):
        super().__init__()
        self.texts = []
        self.has_weights(1)

    def has_weights(self, size):
        self.pages["/v1/models"] = {
            "data": [{"id": "chat"}, {"id": "embed", "meta": {"size": size}}]
        }

    async def route(self, method, path, body, head):
        if path != "/v1/embeddings":
            return await super().route(method, path, body, head)
        (text,) = json.loads(body)["input"]
        self.texts.append(text)
        return (self.script and self.script(text)) or embedded(VECTORS[text])


def embedded(vector, tokens=3):
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return 200, {"model": "embed", "data": [{"embedding": vector}], "usage": usage}, {}


def answering(project, *answers, **rule):
    """A case for each answer, all of which expect "big"."""
    cases = [{"Id": a[:5], "UserMessage": a, "ExpectedAnswer": "big"} for a in answers]
    use_cases(project, cases)
    project.configure(Contract={"Format": "text", "Match": {"answer": {"As": "meaning", **rule}}})


@pytest.fixture
def embeddings(project, server):
    embeddings = Embeddings()
    server.script = lambda body: body["messages"][-1]["content"]
    project.configure(
        Embedding={"Provider": "compatible", "BaseUrl": embeddings.url, "OutageSeconds": 0}
    )
    yield embeddings
    embeddings.close()


def test_the_credit_is_the_cosine_and_each_text_is_embedded_once(project, embeddings):
    answering(project, "big", "large", "small", "BIG", Min=0.8)
    project.configure(Experiment={"Repeats": 2})
    run = promptab.evaluate(project.root)
    scores = {row["case_id"]: (row["credit_answer"], row["passed"]) for row in run.rows("results")}
    assert scores == {"big": (1, 1), "large": (0.8, 1), "small": (0, 0), "BIG": (1, 1)}
    assert project.run().passed == project.run("--offline").passed == {"a": 3}
    assert sorted(embeddings.texts) == sorted(VECTORS)
    assert "4 cached; 12 tokens in" in project.cli("report", "--format", "markdown").out
    assert "answer: 80% credit" in project.cli("report", "--case", "large").out
    assert "80% credit" in project.cli("report", "--format", "html").out
    checked = project.cli("check").out
    assert "The embedding model would get up to 16 calls" in checked and "judge" not in checked


def test_without_a_min_the_note_asks_for_one(project, embeddings):
    answering(project, "large")
    (row,) = promptab.evaluate(project.root).rows("results")
    assert not row["passed"] and "As: meaning needs a Min" in row["notes"]


def test_meaning_needs_the_section(project):
    answering(project, "large")
    assert "Contract.Match.answer: As: meaning needs an embedding model" in refusal(project)


def test_the_mock_asks_no_server(project, embeddings):
    answering(project, "Is it big?")
    done, again = project.run("--mock"), project.run("--mock", "--fresh")
    assert 0 < done.json["variants"][0]["field_accuracy"]["answer"] < 1
    assert again.json["variants"][0]["field_accuracy"] == done.json["variants"][0]["field_accuracy"]
    assert embeddings.heads == embeddings.texts == []


@pytest.mark.parametrize("reply", [error(500, "down"), embedded([0, 0]), embedded("AAAA")])
def test_a_fault_is_never_a_score(project, server, embeddings, reply):
    answering(project, "large", Min=0.8)
    embeddings.script = lambda text: reply
    assert project.run().code == 3
    embeddings.script = None
    assert project.run().passed == {"a": 1}
    assert len(server.take()) == 1


def test_a_passing_fault_is_retried_and_the_budget_holds(project, embeddings):
    answering(project, "large", Min=0.8)
    project.configure(Budget={"MaxCalls": 2})
    faults = iter([error(503, "busy")])
    embeddings.script = lambda text: next(faults, None)
    assert "Budget.MaxCalls" in project.run().json["failure"]
    done = project.run()
    assert (done.passed, done.json["embedding_calls"]["sent"]) == ({"a": 1}, 1)


@pytest.mark.parametrize(
    "reply",
    [
        error(400, "This model's maximum context length is 8192 tokens"),
        error(500, "input (600 tokens) is too large to process"),
        embedded([1, 1], tokens=256),
    ],
)
def test_a_text_that_is_too_long_is_named(project, embeddings, reply):
    answering(project, "large", "wordy " * 300)
    embeddings.script = lambda text: reply if "wordy" in text else None
    done = project.run()
    message = " ".join(done.err.split())
    assert done.code == 2 and "1 case" in message and '"wordy wordy' in message


def test_a_server_without_embeddings_is_named(project, embeddings):
    answering(project, "large")
    embeddings.script = lambda text: error(501, "This server does not support embeddings")
    done = project.run()
    assert done.code == 2 and "Embedding.BaseUrl" in done.err


def test_the_embedding_model_is_part_of_the_evidence(project, embeddings):
    answering(project, "large", Min=0.8)
    project.run()
    assert project.cli("promote").code == project.cli("verify").code == 0
    embeddings.has_weights(2)
    done = project.run()
    assert done.json["embedding_calls"]["sent"] == 2
    assert "weights of the embedding model" in done.json["since_promotion"]["scoring_changes"][0]
    assert done.json["since_promotion"]["model_changes"] == []
    project.configure(Embedding={"ModelId": "other"})
    verified = project.cli("verify")
    said = " ".join((verified.out + verified.err).split())
    assert verified.code == 1
    assert "Embedding.ModelId" in said and "weights of the embedding model" in said
