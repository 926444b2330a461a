"""The calls that cases expect, checked against the tools that their requests offer."""

from collections.abc import Iterator, Sequence

from promptab.inputs.cases.expected_calls import choices_of
from promptab.inputs.tool_schemas import schema_of
from promptab.records.case import Case, Tool
from promptab.text import listing, nearest

_NEAR = 0.7


def tools_not_offered(cases: Sequence[Case], shared: Sequence[Tool], prompt: str) -> Iterator[str]:
    """Name the cases that no answer could pass. `shared` serves those without own tools."""
    faults: dict[str, list[str]] = {}
    for case in cases:
        offered = [tool["function"]["name"] for tool in case.tools or shared]
        if not offered:
            fault = (
                f"ExpectedToolCalls is given, but {prompt} offers no tool. Add tools to the "
                "prompt, to Contract.Tools or to the case's Tools"
            )
            faults.setdefault(fault, []).append(case.id)
        for name in dict.fromkeys(name for name, _ in _expected(case) if offered):
            if name not in offered:
                near = nearest(name, offered, _NEAR)
                remedy = f"Did you mean {near}?" if near else "Add it, or correct the name"
                where = "in its Tools" if case.tools else f"offered by {prompt}"
                fault = f"ExpectedToolCalls names {name}, which is not {where}. {remedy}"
                faults.setdefault(fault, []).append(case.id)
    for fault, ids in faults.items():
        yield f"case {listing(ids, 5)}: {fault}{'' if fault.endswith('?') else '.'}"


def label_flaws(cases: Sequence[Case], shared: Sequence[Tool]) -> Iterator[str]:
    """Name the schemas that do not compile, and the expected arguments that break their schema."""
    broken: dict[str, None] = {}
    misfits: dict[str, None] = {}
    for case in cases:
        for name, arguments in _expected(case):
            schema = schema_of(name, case.tools or shared)
            if schema and not schema.is_usable:
                broken[f"{name} in {case.id}" if case.tools else name] = None
            elif schema and (found := schema.label_misfits(arguments)):
                misfits[f"{case.id} ({found[0].argument or found[0].message})"] = None
    if broken:
        yield (
            "A tool's parameters are no usable JSON Schema, so its calls are compared with their "
            f"labels alone: {listing(list(broken))}."
        )
    if misfits:
        yield (
            "ExpectedToolCalls allows what the tool's schema does not, and the label wins: "
            f"{listing(list(misfits))}."
        )


def _expected(case: Case) -> list[tuple[str, dict[str, object]]]:
    calls = [choice for call in case.expected_tool_calls or () for choice in choices_of(call)]
    return [(call["name"], call["arguments"]) for call in calls]
