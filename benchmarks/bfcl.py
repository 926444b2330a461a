"""Scores right and wrong tool calls on BFCL's cases, through a loopback stand-in.

python -m benchmarks.bfcl FOLDER

FOLDER holds bfcl.jsonl: a line per case with `id`, `question`, `tools` and the `allowed` calls.
Each argument lists its allowed values, in nested objects too, and "" marks it optional.
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import promptab
from tests.support.project import Project
from tests.support.server import Server, completion

Calls = list[dict[str, Any]]


def label(allowed: Any) -> Any:
    if isinstance(allowed, list):
        return list(map(label, allowed))
    if not isinstance(allowed, dict):
        return allowed
    return {
        key: {"AnyOf": [label(v) for v in values if v != ""], "Optional": "" in values}
        for key, values in allowed.items()
    }


def case_of(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "Id": row["id"],
        "UserMessage": row["question"],
        "Tools": row["tools"],
        "ExpectedToolCalls": [c | {"arguments": label(c["arguments"])} for c in row["allowed"]],
    }


def example(allowed: Any, choose: Callable[[list[Any]], Any]) -> Any:
    if isinstance(allowed, list):
        return [example(item, choose) for item in allowed]
    if not isinstance(allowed, dict):
        return allowed
    chosen = {key: choose(values) for key, values in allowed.items()}
    return {key: example(value, choose) for key, value in chosen.items() if value != ""}


def wrong(value: Any) -> Any:
    """Return a value of the same type that no label allows, where the type has one."""
    if isinstance(value, list):
        return [wrong(value[0]), *value[1:]] if value else ["wrong"]
    if isinstance(value, dict):
        return {key: wrong(item) for key, item in value.items()} or {"wrong": 1}
    return "wrong" if isinstance(value, str | bool) else value + 12345


def answer(kind: str, row: dict[str, Any]) -> Calls:
    dice = random.Random(f"{kind} {row['id']}")
    choose = {"first": lambda v: v[0], "last": lambda v: v[-1]}.get(kind, dice.choice)
    calls = [c | {"arguments": example(c["arguments"], choose)} for c in row["allowed"]]
    dice.shuffle(calls)
    if kind == "wrong_tool":
        calls[0]["name"] += "_other"
    elif kind == "dropped_call":
        calls.pop()
    elif kind == "extra_call":
        calls.append(calls[0])
    elif kind == "wrong_argument":
        arguments = calls[0]["arguments"]
        key = dice.choice(list(arguments) or ["unknown"])
        arguments[key] = wrong(arguments.get(key, ""))
    return calls


def reply(calls: Calls) -> Any:
    if not calls:
        return completion("I need no tool for this.")
    sent = [{"function": call | {"arguments": json.dumps(call["arguments"])}} for call in calls]
    return completion(None, "tool_calls", tool_calls=sent)


def main(folder: Path) -> None:
    lines = (folder / "bfcl.jsonl").read_text("utf-8").splitlines()
    rows = {row["id"]: row for row in map(json.loads, lines)}
    server = Server()
    server.script = lambda body: reply(answer(*_asked(body, rows)))
    with TemporaryDirectory() as root:
        project = Project(Path(root), server.url)
        project.write("cases.json", [case_of(row) | {"Key": key} for key, row in rows.items()])
        right = ["first", "last", "random"]
        for kind in [*right, "wrong_tool", "dropped_call", "extra_call", "wrong_argument"]:
            project.write(f"prompts/{kind}.txt", kind + " {{ Key }}")
        project.configure(
            Experiment={"DatasetPath": "cases.json"},
            Llm={"Provider": "compatible", "BaseUrl": server.url},
        )
        run = promptab.evaluate(project.root)
        results = run.rows("results", "variant_id", "reasons")
        counts = Counter((r["variant_id"], ", ".join(r["reasons"]) or "passed") for r in results)
    server.close()
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{kind:16}{outcome:16}{count}")
    print(*run.summary.remarks, sep="\n")


def _asked(body: dict[str, Any], rows: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    kind, key = body["messages"][0]["content"].split()
    return kind, rows[key]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
