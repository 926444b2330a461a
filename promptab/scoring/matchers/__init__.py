"""The ways to compare a single value with its expected value."""

from promptab.scoring.matchers.base import Matcher
from promptab.scoring.matchers.meaning import Meaning
from promptab.scoring.matchers.number import Number
from promptab.scoring.matchers.text import Date, Exact, Label, LabelOrNumber
from promptab.scoring.matchers.words import Words

# By `Shape.kind`.
MATCHERS: dict[str, type[Matcher]] = {
    "label": Label,
    "label_or_number": LabelOrNumber,
    "exact": Exact,
    "date": Date,
    "number": Number,
    "words": Words,
    "meaning": Meaning,
}
