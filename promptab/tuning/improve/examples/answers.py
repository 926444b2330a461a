"""The answer that a case shows as an example. It must pass that case's checks."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from promptab.inputs.cases.expected_calls import choices_of, is_optional
from promptab.inputs.contract.shapes import Shape, canonical_text
from promptab.records.answer import Answer
from promptab.records.call import Result
from promptab.records.case import Case
from promptab.scoring.judge import JUDGE
from promptab.scoring.reading import final_part
from promptab.scoring.scorer import Scorer
from promptab.tuning.improve.search import Search, passed

# The case's expected values, its Reference, the model's passing answer, or that with ours put in.
Source = Literal["expected", "reference", "passing", "corrected"]
_YES = Answer('{"verdict": "yes"}')
_GROUP = re.compile(r"(?<!\\)\((?!\?[^P])(?:\\.|[^()\\]|\([^()]*\))*\)")
# These turn the rest of a simple pattern into a text that it matches.
_SIMPLIFIED = [
    (r"\(\?[a-z]+\)|(?<!\\)[$^]|\\[bAZ]", ""),
    (r"(\\s| )[*+?]?", " "),
    (r"\(\?:([^()|]*)[^()]*\)\??", r"\1"),
    (r"(\\.|\[[^\]]*\]|[^\\])[*?]\??", ""),
    (r"\\n", "\n"),
    (r"\\(.)", r"\1"),
]


class Written(NamedTuple):
    answer: Answer
    source: Source


class Answers:
    def __init__(self, search: Search) -> None:
        self._contract, self._parent = search.contract, search.parent
        self._scorer = Scorer(search.contract, search.project.settings.experiment.message_column)

    def write(self, case: Case, result: Result | None = None) -> Written | None:
        """Return the best passing answer, given the model's own if there is one. Takes no call."""
        return next(self._passing(case, result), None)

    def _passing(self, case: Case, result: Result | None) -> Iterator[Written]:
        contract = self._contract
        own = dict(result.score.parsed or {}) if result and result.score else {}
        calls = [_one_of(call) for call in case.expected_tool_calls or ()]
        given = {name: self._value(name, value) for name, value in case.expected.items()}
        reference = self._reference(case)
        # What the model adds to the expected values, such as its reasoning, is worth showing.
        adds = own.keys() - given.keys() or any(map(self._pattern, given))
        if (given or calls) and not (adds and not calls):
            yield from self._checked(case, given, calls, "expected")
        if reference:
            yield from self._checked(case, given | reference, calls, "reference", is_judged=True)
        if result and result.answer and result.score:
            answer = result.answer
            if passed(result):
                text = self._text(own) if own else "" if answer.tool_calls else answer.text
                text = text and final_part(text)
                yield Written(Answer(text, tool_calls=answer.tool_calls), "passing")
            elif own.keys() - given.keys():
                is_judged = all(failure.kind == "field" for failure in result.score.failures)
                is_judged = is_judged and contract.text_field not in given
                yield from self._checked(case, own | given, calls, "corrected", is_judged)
        if given:
            yield from self._checked(case, given, calls, "expected")

    def _checked(
        self,
        case: Case,
        fields: dict[str, Any],
        calls: list[Any],
        source: Source,
        is_judged: bool = False,
    ) -> Iterator[Written]:
        """Yield this answer if it passes. `is_judged` if a judge need not see its text again."""
        answer = Answer(self._text(fields), tool_calls=_json(calls) if calls else "")
        tools = case.tools or self._parent.tools or self._contract.tools
        reading = self._scorer.read(answer, case, tools, self._parent.extract)
        questions = self._scorer.questions(reading)
        is_settled = all(is_judged and question.section == JUDGE for question in questions)
        if is_settled and self._scorer.score(reading, dict.fromkeys(questions, _YES)).passed:
            yield Written(answer, source)

    def _text(self, fields: dict[str, Any]) -> str:
        if not fields:
            return ""
        if self._contract.is_plain_text:
            return _plain(*fields.values())
        return _json(
            {name: fields[name] for name in self._contract.fields if name in fields} | fields
        )

    def _reference(self, case: Case) -> dict[str, Any]:
        reference, field = case.column("Reference"), self._contract.text_field
        if isinstance(reference, dict) and not self._contract.is_plain_text:
            return reference
        return {field: _plain(reference)} if field and reference is not None else {}

    def _pattern(self, name: str) -> str | None:
        if self._parent.extract is not None and name in self._contract.extracted_fields:
            return self._parent.extract
        return self._contract.fields[name].rule.extract

    def _value(self, name: str, expected: Any) -> Any:
        """Return an expected value as an answer gives it."""
        shape: Shape = self._contract.fields[name]
        value = _one_of(expected)
        if shape.is_text_list and isinstance(value, list):
            items = list(map(_plain, value))
            value = _json(items) if re.search("[,;\n]", "".join(items)) else ", ".join(items)
        elif shape.types - {"null"} == {"string"} and value is not None:
            value = _plain(value)
        pattern = self._pattern(name)
        return _matching(pattern, _plain(value)) if pattern else value


def _one_of(expected: Any) -> Any:
    """Return the first of the right values, at every depth."""
    value = next(iter(choices_of(expected)), None)
    if isinstance(value, list):
        return [_one_of(item) for item in value if _has_value(item)]
    if isinstance(value, dict):
        return {key: _one_of(item) for key, item in value.items() if _has_value(item)}
    return value


def _has_value(expected: Any) -> bool:
    return bool(choices_of(expected)) or not is_optional(expected)


def _matching(pattern: str, value: str) -> str:
    """Return a text from which the pattern may take this value, as `Answer: 7`."""
    around = _GROUP.sub("\0", pattern, count=1)
    for written, meant in _SIMPLIFIED:
        around = re.sub(written, meant, around)
    return around.strip().replace("\0", value)


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return value
    return _json(value) if isinstance(value, dict | list) else canonical_text(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_number)


def _number(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)
