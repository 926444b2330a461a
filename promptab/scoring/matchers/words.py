"""The matcher of short free answers: F1 of the words, as in SQuAD (Rajpurkar et al. 2016)."""

import re
import string
from collections import Counter
from typing import Any

from promptab.inputs.contract.shapes import canonical_text
from promptab.inputs.contract.text_values import label_key
from promptab.scoring.check import Replies
from promptab.scoring.matchers.base import Matcher

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


class Words(Matcher):
    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        given, expected = canonical_text(given), canonical_text(expected)
        got, wanted = _words(given), _words(expected)
        if not (got and wanted):
            # Such as the letter A, which counts as an article.
            return float(label_key(given) == label_key(expected))
        common = set(got).intersection(wanted)
        shared = len(common)
        if common and len(set(wanted)) < len(wanted):
            shared = (Counter(got) & Counter(wanted)).total()
        return 2 * shared / (len(got) + len(wanted))


def _words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", _PUNCTUATION.sub("", text.lower())).split()
