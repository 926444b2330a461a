"""Small experiments, for the tests of inputs and scoring."""

import promptab
from promptab.scaffold.files import EXAMPLE

CASE = {"Id": "A", "UserMessage": "It is down.", "ExpectedPriority": "P1"}

WANTED = CASE | {"MustContainKeywords": ["status page"], "ForbiddenKeywords": ["password"]}

ASKED = {"Id": "A", "UserMessage": "Refund 12.50 for order 7"}

ORDER = {
    "type": "object",
    "properties": {
        "intent": {"$ref": "#/$defs/intent"},
        "amount": {"anyOf": [{"type": "number", "minimum": 0}, {"type": "null"}]},
        "is_urgent": {"type": "boolean"},
        "topics": {"type": "array", "items": {"$ref": "#/$defs/intent"}},
        "address": {"type": "object", "properties": {"floor": {"type": "integer"}}},
        "code": {"type": "string"},
    },
    "additionalProperties": False,
    "$defs": {"intent": {"enum": ["Refund", "Cancel"]}},
}

SHIPPED = [str(EXAMPLE / "rubrics" / name) for name in ("refusal.yaml", "citation.yaml")]


def use_cases(project, content, kind="json", **experiment):
    """Make the project one of these cases, with one prompt unless it has its own."""
    if not (project.root / "prompts").exists():
        project.write("prompts/a.txt", "Triage.")
    project.write(f"cases.{kind}", content)
    project.configure(
        Experiment={"DatasetPath": f"cases.{kind}", **experiment},
        Llm={"BaseUrl": project.url, "ModelId": "standin"},
        Gate={"MinPassRate": 0},
    )


def refusal(project):
    """The message with which `run` and `check` both refuse the project."""
    done, checked = project.run(), project.cli("check")
    assert (done.code, done.out) == (2, ""), done.err
    assert checked == done
    return done.err


def scored(project, server, reply, case=WANTED):
    """The stored result of one case, to which the server gives this reply."""
    use_cases(project, [case])
    server.script = lambda body: reply
    (row,) = promptab.evaluate(project.root, fresh=True).rows("results")
    return row


def use_schema(project, schema, **contract):
    project.write("schema.json", schema)
    project.configure(Contract={"Schema": "schema.json", **contract})
