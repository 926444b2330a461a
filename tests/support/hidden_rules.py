"""A simulated model that routes messages, with rules to find, and a scripted proposer for it.

Each message is about one topic, and each topic belongs to one team. The model knows some topics,
and routes the others wrongly until its instructions hold a rule for them. The true pass rate of
any instructions can be computed. Both are as at temperature 0: the request's text decides.
"""

import csv
import json
import random
import re
from collections import Counter
from typing import NamedTuple

from tests.support.standin import unit_hash

TEAMS = ("billing", "shipping", "accounts", "security", "legal", "sales")
PROMPT = f"Route the message to one of these teams: {', '.join(TEAMS)}. Answer with its name."
RULE = re.compile(r"Messages about (topic\d+) go to (\w+)\.")
DOUBT = re.compile(r"When in doubt, answer (\w+)\.")
TOPIC = re.compile(r"topic\d+")
USELESS = ("Read with care.", "Be precise.", "Think first.", "You are an expert.", "Stay calm.")
KNOWN_TOPICS = 12
# Each line on doubt takes over this share of the answers, and each line adds this much to slips.
DOUBTED, SLIPS_PER_LINE = 0.12, 0.001
# The proposer's chances. For each failure that it is shown: the right rule, or a wrong one.
RIGHT_RULE, WRONG_RULE = 0.6, 0.1
# For each proposal: a useless line, a harmful one, a line forgotten, and a message copied.
ADDS_USELESS, ADDS_HARMFUL, FORGETS, COPIES = 0.3, 0.15, 0.1, 0.05


class Workload(NamedTuple):
    cases: int
    # The share of messages on each topic that the model does not know.
    hidden: tuple[float, ...]
    # The share of answers that go wrong whatever the rules.
    slips: float
    # The share of requests whose luck changes with the prompt. The others' belongs to the case.
    unsteady: float


def _long_tail(topics, share):
    return tuple(share / n / sum(1 / k for k in range(1, topics + 1)) for n in range(1, topics + 1))


WORKLOADS = {
    "few rules": Workload(300, (0.06,) * 8, slips=0.05, unsteady=0.15),
    "long tail": Workload(600, _long_tail(30, 0.5), slips=0.12, unsteady=0.5),
}


class World:
    def __init__(self, workload, seed):
        self.workload, self.seed, self.calls = workload, str(seed), Counter()
        dice, known = random.Random(seed), (1 - sum(workload.hidden)) / KNOWN_TOPICS
        shares = [*workload.hidden, *[known] * KNOWN_TOPICS]
        self.shares = {f"topic{number}": share for number, share in enumerate(shares)}
        self.team = {topic: dice.choice(TEAMS) for topic in self.shares}
        self.belief = self.team | {
            topic: _another(self.team[topic]) for topic in [*self.shares][: len(workload.hidden)]
        }
        topics = dice.choices([*self.shares], shares, k=workload.cases)
        # Each is a message and its team.
        self.cases = [
            (f"Customer {dice.getrandbits(40):x} has a question on {t}, ticket {n}.", self.team[t])
            for n, t in enumerate(topics)
        ]

    def quality(self, instructions):
        """The chance that a new message is routed rightly."""
        routes, doubts = self._routes(instructions), DOUBT.findall(instructions)
        total = 0.0
        for topic, share in self.shares.items():
            right = float(routes[topic] == self.team[topic])
            for team in doubts:
                right += DOUBTED * ((team == self.team[topic]) - right)
            total += share * right
        return total * (1 - self._slips(instructions))

    def answer(self, messages):
        self.calls["target"] += 1
        instructions, message = messages[0]["content"], messages[-1]["content"]
        is_unsteady = unit_hash(self.seed, "mix", instructions, message) < self.workload.unsteady
        if unit_hash(self.seed, instructions * is_unsteady, message) < self._slips(instructions):
            return "unsure"
        team = self._routes(instructions)[TOPIC.findall(message)[-1]]
        for number, doubt in enumerate(DOUBT.findall(instructions)):
            team = doubt if unit_hash(self.seed, str(number), message) < DOUBTED else team
        return team

    def propose(self, request):
        """Edit the instructions in a request's first fenced block, from the examples after it."""
        self.calls["optimizer"] += 1
        dice = random.Random(f"{self.seed} {request}")
        lines = request.split("```")[1].strip().splitlines()
        for example in request.split("# Example ")[1:]:
            asked, answered, feedback = re.split(r"\n## .*\n", example.split("```")[0])[1:4]
            wanted = [team for team in TEAMS if team in feedback and team not in answered]
            if not wanted:
                continue
            topic, luck = TOPIC.findall(asked)[-1], dice.random()
            if luck < RIGHT_RULE + WRONG_RULE:
                team = wanted[0] if luck < RIGHT_RULE else _another(wanted[0])
                lines = [line for line in lines if f"about {topic} go" not in line]
                lines.append(f"Messages about {topic} go to {team}.")
            if dice.random() < COPIES / 3:
                lines.append(f'For "{asked.strip()}" answer {wanted[0]}.')
        if dice.random() < ADDS_USELESS:
            lines.append(dice.choice(USELESS))
        if dice.random() < ADDS_HARMFUL:
            lines.append(f"When in doubt, answer {dice.choice(TEAMS)}.")
        if dice.random() < FORGETS and len(lines) > 1:
            del lines[dice.randrange(1, len(lines))]
        return "```\n{}\n```".format("\n".join(lines))

    def write(self, folder, **sections):
        """Write a project with these cases. `sections` name its models."""
        (folder / "prompts").mkdir(parents=True, exist_ok=True)
        (folder / "prompts/route.txt").write_text(PROMPT)
        with (folder / "cases.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["UserMessage", "ExpectedAnswer"], *self.cases])
        settings = {"Experiment": {"DatasetPath": "cases.csv"}, "Contract": {"Format": "text"}}
        (folder / "appsettings.json").write_text(json.dumps(settings | sections))

    def _routes(self, instructions):
        return self.belief | dict(RULE.findall(instructions))

    def _slips(self, instructions):
        return self.workload.slips + SLIPS_PER_LINE * instructions.strip().count("\n")


# The world that `_FUNCTIONS` ask.
served = None
_FUNCTIONS = """from tests.support import hidden_rules

async def answer(messages):
    return hidden_rules.served.answer(messages)

async def propose(messages):
    return hidden_rules.served.propose(messages[-1]["content"])
"""


def serve_as_functions(world, folder):
    """Write a project whose two models are this world's, for commands in this process."""
    global served
    served = world
    llm, optimizer = ({"Function": f"models.py:{f}", "Version": "1"} for f in ("answer", "propose"))
    world.write(folder, Llm=llm, Optimizer=optimizer)
    (folder / "models.py").write_text(_FUNCTIONS)


def _another(team):
    return TEAMS[TEAMS.index(team) - 1]
