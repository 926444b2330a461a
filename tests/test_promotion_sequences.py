"""Random sequences of what users do, checked against outcomes that are known without a run.

No step passes --force, --reason or --allow-forbidden. SEQUENCES=1000 tries more of them.
"""

import os
import random
from typing import NamedTuple

import pytest
from scipy.stats import binomtest

from tests.support.known import RECORD, Known, numbered, ranges, set_up

SEQUENCES = int(os.environ.get("SEQUENCES", 8))
STEPS = 40
CASES = 40
MISSES = ["", "", "miss=0-2", "miss=2-5", "miss=0-8", "miss=5-20", "miss=22-38", "leak=39-40"]
LOSSES = [set(), {7}, set(range(10, 14)), set(range(10, 20)), set(range(24, 33))]


class Prompt(NamedTuple):
    text: str
    model: str | None = None
    max_tokens: int | None = None

    @property
    def source(self):
        keys = [f"{key}: {value}\n" for key, value in self._asdict().items() if value][1:]
        return f"---\n{''.join(keys)}---\n{self.text}\n" if keys else f"{self.text}\n"


class Request(NamedTuple):
    """All that is sent, and the cases that it is sent for."""

    text: str
    model: str
    max_tokens: int | None
    cases: frozenset


class Reign(NamedTuple):
    name: str
    prompt: Prompt
    request: Request
    weights: int | None
    failed: set


def is_worse(failed, failed_before, cases):
    broken, fixed = len((failed - failed_before) & cases), len((failed_before - failed) & cases)
    return broken > fixed and binomtest(fixed, fixed + broken).pvalue <= 0.05


class User:
    """Each public method is a step. It keeps its own account of what would ship."""

    def __init__(self, project, server, monkeypatch, seed):
        self.project, self.environment, self.dice = project, monkeypatch, random.Random(seed)
        self.known = Known(server)
        # The twin's server says nothing of its weights.
        self.known.sizes["twin"] = None
        set_up(project, CASES)
        self.model, self.max_tokens = "big", None
        self.cases, self.excluded = set(range(CASES)), set()
        self.prompts, self.reigns, self.log = {}, [], []
        # What each request really failed when it was last run, and each model's weights then.
        self.evaluated, self.weights_seen = {}, {}
        self.is_cache_stale = False
        self._write("v1", Prompt("Triage."))

    def edit(self):
        text = f"Triage {self.dice.randrange(2)}. {self.dice.choice(MISSES)}".strip()
        name = self.dice.choice(["v1", "v1", "v2", "v3"])
        if name in self.prompts and self.dice.random() < 0.2:
            text = self.prompts[name].text
        model = self.dice.choice([None] * 6 + list(self.known.loses))
        self._write(name, Prompt(text, model, self.dice.choice([None, None, 500])))

    def change_model(self):
        self.model = self.dice.choice(list(self.known.loses))
        self.project.configure(Llm={"ModelId": self.model})
        self.log.append(self.model)

    def swap_weights(self):
        model = self.dice.choice(list(self.known.loses))
        self.known.loses[model] = self.dice.choice(LOSSES)
        if self.known.sizes[model]:
            self.known.sizes[model] += 1
        else:
            self.is_cache_stale = True
        self.log.append(f"{model} loses {self.known.loses[model]}")

    def override_setting(self):
        self.max_tokens = None if self.max_tokens else 10
        self.environment.setenv("PROMPTAB_Llm__MaxTokens", str(self.max_tokens or "null"))
        self.log.append(self.max_tokens)

    def exclude_cases(self):
        self.excluded = set() if self.excluded else ranges("miss", self.dice.choice(MISSES))
        self.project.configure(Experiment={"ExcludeCases": [f"T{n}" for n in self.excluded]})
        self.log.append(self.excluded)

    def add_cases(self):
        self.cases.add(len(self.cases))
        self.project.write("cases.json", numbered(self.cases))

    def run(self):
        # Only a fresh run can see that a model with no identity has changed.
        if self.is_cache_stale:
            for path in self.project.root.glob(".promptab/answers.sqlite*"):
                path.unlink()
            self.is_cache_stale = False
        done = self.project.run()
        assert done.code in (0, 1), done.err
        for prompt in [*self.prompts.values(), *(reign.prompt for reign in self.reigns[-1:])]:
            request = self._request(prompt)
            self.evaluated[request] = self._failed(request)
        for setup in done.json["setups"].values():
            self.weights_seen[setup["model"]] = self.known.sizes[setup["model"]]
        if self.reigns and done.code == 0:
            champion = self.reigns[-1]
            for name in (champion.name, done.json["winner"]):
                request = self._request(self.prompts[name])
                assert not is_worse(
                    self._failed(request), champion.failed, request.cases & champion.request.cases
                ), "the gate passed a worse prompt"
        if "Nothing to do" in self.project.cli("report").out:
            assert self.project.cli("verify").code == 0, "nothing to do, but verify fails"

    def promote(self):
        name = self.dice.choice(list(self.prompts))
        entries = len(self._history())
        done = self.project.cli("promote", "--variant", name)
        self.log.append(f"{name}: {done.out or done.err}")
        assert done.code in (0, 1, 2), done.err
        if len(self._history()) == entries:
            return
        request = self._request(self.prompts[name])
        assert request in self.evaluated, "promoted what was never evaluated"
        assert not ranges("leak", request.text) & request.cases, "promoted a leak"
        failed, weights = self.evaluated[request], self.weights_seen[request.model]
        if self.reigns:
            before = self.reigns[-1]
            assert before.request.cases <= request.cases, "dropped the champion's cases"
            assert not is_worse(failed, before.failed, before.request.cases), "a worse champion"
            if self._history()[-1]["basis"] == "renewed":
                is_same = (before.request[:3], before.weights) == (request[:3], weights)
                assert is_same, "renewed something else"
                self.reigns.pop()
        self.reigns.append(Reign(name, self.prompts[name], request, weights, failed))

    def run_and_promote(self):
        self.run()
        self.promote()

    def roll_back(self):
        self.project.commit()
        done = self.project.cli("rollback")
        assert done.code == (0 if len(self.reigns) > 1 else 1), done.err
        if done.code == 0:
            self.reigns.pop()
            name, prompt, *_ = self.reigns[-1]
            assert self.project.read(f"prompts/{name}.txt") == prompt.source
            self.prompts[name] = prompt

    def verify(self):
        is_true = False
        if self.reigns:
            name, _, request, weights, _ = self.reigns[-1]
            ships = self._request(self.prompts[name])
            is_true = (ships, self.weights_seen[request.model]) == (request, weights)
        done = self.project.cli("verify")
        assert done.code == 0 or not is_true, f"verify failed for nothing: {done.err}"
        assert done.code == 1 or is_true, "verify passed what was not evaluated"

    def _write(self, name, prompt):
        self.prompts[name] = prompt
        self.project.write(f"prompts/{name}.txt", prompt.source)
        self.log.append(f"{name}: {prompt}")

    def _request(self, prompt):
        model, max_tokens = prompt.model or self.model, prompt.max_tokens or self.max_tokens
        return Request(prompt.text, model, max_tokens, frozenset(self.cases - self.excluded))

    def _failed(self, request):
        return (self.known.wrong(*request[:3]) | ranges("leak", request.text)) & request.cases

    def _history(self):
        return self.project.read(RECORD)["history"] if (self.project.root / RECORD).exists() else []


WEIGHTS = {
    User.edit: 6,
    User.change_model: 2,
    User.swap_weights: 1.5,
    User.override_setting: 2,
    User.exclude_cases: 1.5,
    User.add_cases: 0.5,
    User.run: 2,
    User.promote: 3,
    User.run_and_promote: 6,
    User.roll_back: 1,
}


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_no_sequence_ships_a_worse_or_an_unevaluated_prompt(project, server, monkeypatch, seed):
    user = User(project, server, monkeypatch, seed)
    try:
        for step in user.dice.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            user.log.append(f"* {step.__name__}")
            step(user)
            user.verify()
    finally:
        print(*user.log, sep="\n")
