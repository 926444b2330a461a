"""The tool calls that a case expects, read from its cell."""

from typing import Any

from promptab.inputs.cells import as_nested
from promptab.inputs.documents import typed


def read_expected_calls(cell: object) -> tuple[dict[str, Any], ...]:
    calls = typed(as_nested(cell))
    if not (isinstance(calls, list) and all(isinstance(call, dict) for call in calls)):
        raise ValueError('should be a list, like [{"name": "book", "arguments": {"seats": 2}}]')
    return tuple(calls)
