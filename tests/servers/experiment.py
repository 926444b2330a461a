"""A small experiment for a real model, and ways to read its outcome."""

import re

import pandas

PROMPT = "Say what the support ticket is about."
SHORT = {
    "short-login": {"UserMessage": "Nobody can sign in."},
    "short-invoice": {"UserMessage": "I was billed twice."},
}
# About 230 tokens in 2,900 bytes: a guess from the length would refuse it.
MANY_BYTES = {"many-bytes": {"UserMessage": "environmental responsibilities information " * 68}}

_EXCHANGE = [
    {"role": "user", "content": "The export of my chart failed again, and I need it by noon."},
    {"role": "assistant", "content": "Please try once more, and tell me what the page says."},
]
# Each has more than 512 tokens, and fewer than 1,024.
TOO_LONG = {
    "long-log": {
        "UserMessage": "\n".join(f"10:{n}:07 ERROR worker {n} timed out" for n in range(10, 44))
    },
    "long-japanese": {"UserMessage": "請求書の金額が間違っています。確認してください。" * 16},
    "long-table": {"UserMessage": "\n".join(f"{n},{n * 37},{n}.25,EUR" for n in range(100, 132))},
    "long-history": {"History": _EXCHANGE * 16, "UserMessage": "What now?"},
}

ALL_SENT = {"sent": len(SHORT), "cached": 0}
ALL_CACHED = {"sent": 0, "cached": len(SHORT)}


def write_experiment(project, **llm):
    """Write one prompt and the short cases, with `llm` as the server's settings."""
    project.write("prompts/v1.txt", PROMPT)
    write_cases(project, SHORT)
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Contract={"Format": "text"},
        Llm={"MaxTokens": 4} | llm,
        Gate={"MinPassRate": 0},
    )


def write_cases(project, cases):
    rows = [{"Id": name, "ExpectedAnswer": "billing"} | case for name, case in cases.items()]
    project.write("cases.json", rows)


def summary(done):
    """The summary of a run that must have passed."""
    assert done.code == 0, done.err
    return done.json


def calls(done):
    return summary(done)["calls"]


def results(done):
    return pandas.read_parquet(summary(done)["results_path"])


def error(done):
    """The message, on one line, of a run that must have ended with exit 2."""
    assert done.code == 2, done.out + done.err
    return " ".join(done.err.split())


def overflowed(done):
    """The ids of the cases that a run names as too long for the context window."""
    message = error(done)
    assert "context window" in message
    return set(re.findall(r"[\w-]+", message)) & {*SHORT, *MANY_BYTES, *TOO_LONG}
