"""Recognizing promptfoo's assertions in a cell, which as plain text no answer would match."""

import re

from promptab.text import excerpt

_ASSERTION = re.compile(
    r"(?:not-)?(?:"
    r"(?:i?contains(?:-any|-all)?|equals|starts-with|regex|similar|levenshtein|llm-rubric"
    r"|factuality|model-graded-\w+|answer-relevance|context-\w+|rouge-n|g-eval)(?:\([\d.]+\))?:"
    r"|(?:is|contains)-(?:json|sql|xml|html|refusal)(?::|$)"
    r"|(?:javascript|python|fn|eval):.*(?:\boutput\b|file://))"
)


def refuse_assertion(cell: object, if_meant: str) -> None:
    """Raise ValueError if a cell is an assertion. `if_meant` is how to write it as plain text."""
    if isinstance(cell, str) and (found := _ASSERTION.match(cell.lstrip())):
        raise ValueError(
            f"holds another tool's assertion ({excerpt(found[0], 40)}), which promptab does not "
            "run. Put the bare text in MustContainKeywords, ForbiddenKeywords, Criteria or an "
            f"Expected column. If this is the very text, write it as {if_meant}"
        )
