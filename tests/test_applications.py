"""A function as the model: whose answers it may reuse, and what its failures cost."""

import asyncio
import functools
import os
import sqlite3
import subprocess
import sys
import threading
from dataclasses import dataclass, field

import pytest

import promptab

EXPERIMENT = {
    "prompts": {"v1": "Answer."},
    "cases": [{"UserMessage": "Which?", "ExpectedAnswer": "a"}],
    "settings": {"Contract": {"Format": "text"}},
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluate(function, **choices):
    return promptab.evaluate(**EXPERIMENT | choices, model=promptab.Application(function, "1"))


async def constant(messages, text="a", **unused):
    return text


def closure(text):
    async def answer(messages):
        return text

    return answer


def with_default(text):
    async def answer(messages, text=text):
        return text

    return answer


def lambda_of_a_global(text):
    return eval("lambda messages: constant(messages, text)", {"constant": constant, "text": text})


def of_a_local_class(text):
    class Local:
        async def __call__(self, messages):
            return text

    return Local()


@dataclass
class Bot:
    text: str
    lock: object = field(default_factory=threading.Lock)

    async def __call__(self, messages):
        return self.text


BUILDERS = {
    "partial": lambda text: functools.partial(constant, text=text),
    "closure": closure,
    "default": with_default,
    "wrapped": lambda text: functools.wraps(constant)(closure(text)),
    "lambda": lambda text: eval(f"lambda messages: constant(messages, {text!r})"),
    "global": lambda_of_a_global,
    "object": Bot,
    "method": lambda text: Bot(text).__call__,
    "local class": of_a_local_class,
}


@pytest.mark.parametrize("kind", BUILDERS)
def test_functions_share_answers_only_if_built_alike(kind):
    runs = [evaluate(BUILDERS[kind](text)) for text in "aba"]
    assert [(run.passed, run.summary.calls.sent) for run in runs] == [(1, 1), (0, 1), (1, 0)]


def test_an_object_that_was_changed_is_asked_again():
    bot = Bot("a")
    assert evaluate(bot).passed
    bot.text = "b"
    assert not evaluate(bot).passed


def test_state_that_cannot_be_read_is_never_taken_for_the_same():
    first, second = (functools.partial(constant, db=sqlite3.connect(":memory:")) for _ in "12")
    assert [evaluate(f).summary.calls.sent for f in (first, second, first)] == [1, 1, 0]


def test_a_function_keeps_its_answers_while_it_fills_a_list():
    seen = []

    async def answer(messages):
        seen.append(messages)
        return "a"

    assert [evaluate(answer).summary.calls.sent for _ in range(2)] == [1, 0]


def test_a_named_function_keeps_its_released_identity():
    model = asyncio.run(promptab.Application(constant, "1").identify(None))
    assert (model.name, model.identity) == ("constant", f"{__name__} 1")


def test_another_process_reuses_a_partials_answers_and_no_bound_value_is_stored(tmp_path):
    script = f"""
import functools, httpx, promptab
async def ask(messages, **bound):
    return "a"
bound = functools.partial(ask, key="sk-maple", tools=set("abcdef"), client=httpx.AsyncClient())
print(promptab.evaluate(**{EXPERIMENT}, model=promptab.Application(bound, "1")).summary.calls.sent)
"""
    command = [sys.executable, "-c", script]
    sent = [subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"]
    assert list(map(int, sent)) == [1, 0]
    assert not any(b"maple" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


MANY = [{"Id": f"C-{n:02}", "UserMessage": str(n), "ExpectedAnswer": "a"} for n in range(60)]


@pytest.mark.parametrize("error", [ValueError, asyncio.CancelledError, None])
def test_cases_that_fail_or_hang_are_named_and_the_rest_are_answered(error):
    async def answer(messages):
        if messages[-1]["content"] in ("0", "31"):
            if error:
                raise error
            await asyncio.Event().wait()
        return "a"

    model = promptab.Application(answer, concurrency=1, timeout_seconds=1)
    run = promptab.evaluate(**EXPERIMENT | {"cases": MANY}, model=model)
    assert [row["case_id"] for row in run.rows("results") if not row["passed"]] == ["C-00", "C-31"]
    assert run.summary.status == "incomplete" and "C-00" in run.verdict and "C-31" in run.verdict


@pytest.mark.parametrize(("every", "calls"), [(1, 12), (2, 60)])
def test_only_a_dozen_failures_in_a_row_stop_the_run(every, calls):
    seen = []

    async def answer(messages):
        seen.append(messages)
        if len(seen) % every == 0:
            raise ConnectionError("the index is down")
        return "a"

    model = promptab.Application(answer, concurrency=1)
    run = promptab.evaluate(**EXPERIMENT | {"cases": MANY}, model=model)
    assert len(seen) == calls and "the index is down" in run.verdict
