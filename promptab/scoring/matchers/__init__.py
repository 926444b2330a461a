"""The ways to compare a field with its expected value."""

from promptab.inputs.contract.shapes import Shape
from promptab.scoring.matchers.base import Matcher
from promptab.scoring.matchers.equal import Equal

# A field gets the first that suits it.
MATCHERS: list[type[Matcher]] = [
    Equal,
]


def matcher_for(shape: Shape) -> Matcher:
    return next(matcher for matcher in MATCHERS if matcher.suits(shape))()
