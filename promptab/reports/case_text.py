"""A stored case and its answers, as lines of text."""

import json
from collections.abc import Mapping
from typing import Any

from promptab.decision.summary import Summary
from promptab.reports.wording import readable_label, titled, value_text
from promptab.text import percent


def earlier_turns(case: Mapping[str, Any]) -> list[str]:
    """A line for each turn in a stored case's history, with the tools that it calls."""
    lines = []
    for turn in json.loads(case["details"]).get("history", []):
        parts = [value_text(turn["content"])] if turn.get("content") else []
        parts += [f"calls {_tool_call(c.get('function', c))}" for c in turn.get("tool_calls") or ()]
        lines.append(f"{turn['role']}: " + "\n".join(parts))
    return lines


def case_facts(case: Mapping[str, Any], summary: Summary) -> list[tuple[str, str]]:
    """What a stored case expects, and whatever else it holds besides its messages."""
    pairs = [
        (f"expected {name}", readable_label(case[f"expected_{name}"])) for name in summary.fields
    ]
    pairs += [(name, "; ".join(case[name])) for name in ("must_contain", "forbidden", "tags")]
    pairs.append(("critical", "yes" if case["critical"] else ""))
    for name, detail in json.loads(case["details"]).items():
        if isinstance(detail, dict):
            kind = "column" if name == "other" else name.removesuffix("s")
            pairs += [(f"{kind} {key}", value_text(value)) for key, value in detail.items()]
        elif name == "expected_tool_calls":
            calls = [_tool_call(call) if "name" in call else value_text(call) for call in detail]
            pairs.append((name, "; ".join(calls) or "none"))
        elif name == "tools":
            pairs.append((name, "; ".join(str(t.get("function", t).get("name")) for t in detail)))
        elif isinstance(detail, bool):
            pairs.append((name, "yes" if detail else "no"))
        elif name != "history":
            pairs.append((name, "; ".join(detail)))
    return [(titled(name), value) for name, value in pairs if value]


def tool_calls(result: Mapping[str, Any]) -> list[str]:
    """Each tool call of a stored result, as `name(arguments)`."""
    return [_tool_call(call) for call in json.loads(result.get("tool_calls") or "[]")]


def reasons_given(row: Mapping[str, Any], summary: Summary) -> list[str]:
    """What judges and own checks said of a stored answer, less what its notes repeat."""
    given = ((name, row.get(f"reason_{name}") or "") for name in summary.rubrics)
    lines = ((name, line) for name, text in given for line in text.splitlines())
    return [f"{name}: {line}" for name, line in lines if line not in row["notes"]]


def partial_credit(row: Mapping[str, Any], field: str) -> str:
    """A stored field's credit. Empty if it is all or nothing, or the run is too old to have it."""
    credit = row.get(f"credit_{field}")
    return f"{percent(credit, 0)} credit" if credit and credit < 1 else ""


def _tool_call(call: Mapping[str, Any]) -> str:
    return f"{call.get('name')}({value_text(call.get('arguments', ''))})"
