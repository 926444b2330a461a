"""The answer that a case shows as an example. It must pass that case's checks."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from promptab.inputs.cases.expected_calls import choices_of
from promptab.inputs.contract.shapes import canonical_text
from promptab.records.answer import Answer
from promptab.records.call import Result, passed
from promptab.records.case import Case
from promptab.scoring.judge import JUDGE
from promptab.scoring.reading import Unreadable, final_part
from promptab.scoring.scorer import Scorer
from promptab.tuning.improve.search import Search

# The case's expected values, its Reference, the model's passing answer, or that with ours put in.
Source = Literal["expected", "reference", "passing", "corrected"]
# An answer with more characters than this beside the expected values says something of its own.
MOST_PADDING = 12
_YES = Answer('{"verdict": "yes"}')
# One piece of a pattern, and how often it repeats.
_PIECE = re.compile(
    r"""(?: (?P<silent> \(\?[a-z]+\) | \\[bAZ] | [$^] )
          | \(\?: (?P<first> [^()|]* ) (?:\|[^()]*)? \)
          | (?P<group> \( (?:\\.|[^()\\]|\([^()]*\))* \) )
          | \[ (?P<listed> \\?. ) [^\]]* \]
          | (?P<single> \\?. )
        ) (?P<repeat> [*+?]? ) \??""",
    re.VERBOSE,
)


class Written(NamedTuple):
    answer: Answer
    source: Source


class Answers:
    """Writes answers in the form that the parent is asked for, and scores them."""

    def __init__(self, search: Search) -> None:
        self._contract, self._parent = search.contract, search.parent
        self._scorer = Scorer(search.contract, search.project.settings.experiment.message_column)

    def write(self, case: Case, result: Result | None = None) -> Written | None:
        """Return the best passing answer, given the model's own if there is one. Takes no call."""
        return next(self._passing(case, result), None)

    def _passing(self, case: Case, result: Result | None) -> Iterator[Written]:
        score = result.score if result else None
        parsed = score.parsed if score and score.parsed else {}
        own = {name: parsed[name] for name in self._contract.fields if name in parsed}
        given = {name: self._value(name, value) for name, value in case.expected.items()}
        reference = self._reference(case)
        # A bare answer would teach the model to leave out its reasoning, or the other fields.
        if (
            len(self._text(own)) <= len(self._text(given)) + MOST_PADDING
            or case.expected_tool_calls
        ):
            yield from self._checked(case, given, "expected")
        if reference:
            yield from self._checked(case, given | reference, "reference", is_judged=True)
        if result and result.answer and passed(result):
            yield from self._checked(case, own, "passing", is_judged=True)
            with suppress(Unreadable):
                text = result.answer.text and final_part(result.answer.text)
                yield Written(result.answer._replace(text=text), "passing")
        if score and own.keys() - given.keys():
            is_judged = all(failure.kind == "field" for failure in score.failures)
            is_judged = bool(reference) or (is_judged and self._contract.text_field not in given)
            yield from self._checked(case, own | given | reference, "corrected", is_judged)
        if own:
            yield from self._checked(case, given, "expected")

    def _checked(
        self, case: Case, fields: dict[str, Any], source: Source, is_judged: bool = False
    ) -> Iterator[Written]:
        """Yield this answer if it passes. `is_judged` if no judge needs to see its text."""
        calls = _one_of(list(case.expected_tool_calls or ()))
        if not (fields or calls):
            return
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
        shape = self._contract.fields[name]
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
        return [_one_of(item) for item in value if choices_of(item)]
    if isinstance(value, dict):
        return {key: _one_of(item) for key, item in value.items() if choices_of(item)}
    return value


def _matching(pattern: str, value: str) -> str:
    """Return a text from which the pattern may take this value, as `Answer: 7`."""

    def text_for(piece: re.Match[str]) -> str:
        if piece["group"]:
            return value
        character = piece["listed"] or piece["single"] or ""
        if character in (" ", r"\s") or piece[0].startswith(".*"):
            return " "
        if piece["repeat"] in ("*", "?"):
            return ""
        if piece["first"]:
            return _PIECE.sub(text_for, piece["first"])
        return "\n" if character == r"\n" else character[-1:]

    return _PIECE.sub(text_for, pattern).strip()


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return value
    return _json(value) if isinstance(value, dict | list) else canonical_text(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_number)


def _number(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)
