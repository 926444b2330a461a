"""A server of several models whose outcome on every case is known, and a project for it."""

import json
import re

from tests.support.server import completion

RECORD = "appsettings.champion.json"
# The cases, by number, that an answer of at most 10 tokens gets wrong.
NEED_TOKENS = range(20, 40)


def numbered(numbers, **columns):
    return [
        {
            "Id": f"T{n}",
            "UserMessage": f"Ticket {n}",
            "ExpectedCategory": "bug",
            "ForbiddenKeywords": ["password"],
            **columns,
        }
        for n in numbers
    ]


def ranges(word, text):
    """The numbers that a prompt names, as `miss=3-5` names 3 and 4."""
    found = re.findall(rf"{word}=(\d+)-(\d+)", text)
    return {n for start, stop in found for n in range(int(start), int(stop))}


class Known:
    """A case fails if the prompt says `miss` or `leak` of it, or the model `loses` it."""

    def __init__(self, server):
        self.loses = {"big": set(), "twin": set(), "small": set(range(10, 20))}
        # What is listed of each model's weights. None lists nothing.
        self.sizes = dict.fromkeys(self.loses, 1)
        server.script = self._answer
        server.pages["/v1/models"] = self._list

    def wrong(self, text, model, max_tokens):
        cut_off = NEED_TOKENS if max_tokens == 10 else ()
        return {*ranges("miss", text), *self.loses[model], *cut_off}

    def _list(self):
        models = [{"id": name, "meta": {"size": size}} for name, size in self.sizes.items()]
        return 200, {"data": models}, {}

    def _answer(self, body):
        text, message = (message["content"] for message in body["messages"])
        number = int(message.split()[1])
        is_wrong = number in self.wrong(text, body["model"], body.get("max_tokens"))
        answer = {
            "category": "other" if is_wrong else "bug",
            "priority": "P1",
            "suggestedReply": "Your password" if number in ranges("leak", text) else "Thanks",
        }
        return completion(json.dumps(answer), model=body["model"])


def set_up(project, cases=60):
    project.write("cases.json", numbered(range(cases)))
    project.configure(
        Experiment={"DatasetPath": "cases.json"},
        Llm={"Provider": "compatible", "BaseUrl": project.url, "ModelId": "big"},
        Gate={"MinPassRate": 0.2},
    )


def run(project, *options, **prompts):
    for name, text in prompts.items():
        project.write(f"prompts/{name}.txt", f"{text}\n")
    return project.run(*options)


def promote(project, *options):
    """Promote, and return the record's new entry."""
    done = project.cli("promote", *options)
    assert done.code == 0, done.err
    return project.read(RECORD)["history"][-1]


def crown(project, *options, **prompt):
    """Write one prompt, run, and promote it."""
    run(project, **prompt)
    return promote(project, "--variant", *prompt, *options)


def refusal(project, *arguments, code=1):
    """What a command says in refusing, which must leave the record as it was."""
    path = project.root / RECORD
    before = path.exists() and path.read_bytes()
    done = project.cli(*arguments)
    assert (done.code, done.out) == (code, "")
    assert (path.exists() and path.read_bytes()) == before
    return done.err
