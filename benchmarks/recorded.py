"""Replay recorded answers through promptab, and compare each score with its source's own.

    python -m benchmarks.recorded FOLDER

FOLDER holds gsm8k.jsonl, bbh.jsonl and nq301.jsonl. Each line has a `question`, its label, the
`recorded` answer of each model or prompt, and the source's `right` or `f1` for each.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import promptab
from tests.support.server import Server, completion

# The label's column, the match rule, and the front matter of some prompts.
SETTINGS = {
    "gsm8k": (
        "solution",
        {"Extract": "A: *(.*)", "ExtractExpected": "A: *(.*)", "As": "number"},
        {},
    ),
    "bbh": ("target", {}, {"cot": "extract: 'the answer is (.*)'"}),
    "nq301": ("answers", {"As": "words"}, {}),
}


def replay(source: str, rows: list[dict[str, Any]], server: Server, root: Path) -> None:
    label, rule, front_matter = SETTINGS[source]
    (root / "prompts").mkdir()
    for name in rows[0]["recorded"]:
        header = f"---\n{front_matter[name]}\n---\n" if name in front_matter else ""
        (root / "prompts" / f"{name}.txt").write_text(header + name)
    # A question may be there twice, with two answers.
    cases = [
        {"Id": n, "UserMessage": f"{n} {row['question']}", "ExpectedAnswer": row[label]}
        for n, row in enumerate(rows)
    ]
    (root / "cases.json").write_text(json.dumps(cases))
    settings = {
        "Experiment": {"DatasetPath": "cases.json"},
        "Contract": {"Format": "text", "Match": {"answer": rule}},
        "Llm": {"BaseUrl": server.url, "ModelId": "standin"},
    }
    (root / "appsettings.json").write_text(json.dumps(settings))

    def recorded(body: dict[str, Any]) -> object:
        name, question = (message["content"] for message in body["messages"])
        return completion(rows[int(question.split()[0])]["recorded"][name])

    server.script = recorded
    results = list(promptab.evaluate(root).rows("results"))
    for name in rows[0]["recorded"]:
        credits = {
            int(r["case_id"]): r["credit_answer"] for r in results if r["variant_id"] == name
        }
        known = [(row.get("right") or row["f1"])[name] for row in rows]
        differ = [n for n, credit in credits.items() if abs(credit - known[n]) > 1e-5]
        total = sum(credits.values())
        print(
            f"{rows[0].get('task', source)}, {name}: {total:g} of {len(credits)} "
            f"({total / len(credits):.2%}); cases that differ from the source: {differ or 'none'}"
        )


def main(folder: Path) -> None:
    server = Server()
    for source in SETTINGS:
        with (folder / f"{source}.jsonl").open(encoding="utf-8") as lines:
            rows = list(map(json.loads, lines))
        for task in dict.fromkeys(row.get("task") for row in rows):
            with tempfile.TemporaryDirectory() as root:
                replay(source, [row for row in rows if row.get("task") == task], server, Path(root))
    server.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
