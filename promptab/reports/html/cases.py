"""Each case as the page's script reads it. Empty parts are left out."""

import json

from promptab.decision.summary import Summary
from promptab.reports import case_text, wording
from promptab.reports.html.limits import fitted
from promptab.reports.html.sides import Row
from promptab.text import displayable, excerpt

# The facts that a case gives to the model. A search passes over what it expects.
_INPUTS = ("Variable ", "Column ", "Sources", "Source ")


def case_entry(row: Row, summary: Summary, limit: int) -> Row:
    turns, facts = case_text.earlier_turns(row), case_text.case_facts(row, summary)
    whole = [row["message"], *turns, *[text for _, text in facts]]
    texts = fitted(whole, limit)
    message, *rest = map(displayable, texts)
    entry = {
        "id": displayable(row["case_id"]),
        "message": message,
        "label": not message and displayable(excerpt(_in_place_of_message(row), 200)),
        "history": rest[: len(turns)],
        "facts": [
            (displayable(name), text, name.startswith(_INPUTS))
            for (name, _), text in zip(facts, rest[len(turns) :], strict=True)
        ],
        "tags": [displayable(tag.lower()) for tag in row["tags"]],
        "critical": row["critical"],
        "cut": texts != whole
        and f"This case is cut at {limit:,} characters. cases.parquet holds all of it.",
    }
    return {name: part for name, part in entry.items() if part}


def _in_place_of_message(row: Row) -> str:
    """What lists show for a case with no message: its variables and columns, or its last turn."""
    details = json.loads(row["details"])
    given = details.get("variables", {}) | details.get("other", {})
    texts = [f"{name}: {excerpt(wording.value_text(v))}" for name, v in given.items() if v != ""]
    return "; ".join(texts or case_text.earlier_turns(row)[-1:])
