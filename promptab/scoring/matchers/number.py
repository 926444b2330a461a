"""The matcher of numbers, by value and within a tolerance."""

from decimal import Decimal
from typing import Any

from promptab.inputs.contract.shapes import Shape, canonical_text
from promptab.inputs.contract.text_values import Amount, read_number
from promptab.scoring.check import Replies
from promptab.scoring.matchers.base import Matcher

# A fraction with this many digits came of binary arithmetic, and its last ones are noise.
_NOISY_DIGITS, _NOISE = 16, Decimal("1e-12")
# However large an amount is, a cent is no noise.
_MOST_NOISE = Decimal("0.005")


class Number(Matcher):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self._absolute = Decimal(str(shape.inherited("tolerance") or 0))
        self._relative = Decimal(str(shape.inherited("relative_tolerance") or 0))

    def credit(self, given: Any, expected: Any, replies: Replies) -> float:
        got, wanted = read_number(given), read_number(expected)
        if not (got and wanted):
            return float(canonical_text(given) == canonical_text(expected))
        return float(self._is_near(got, wanted))

    def credit_if_plain(self, given: Any, expected: Any) -> float:
        """Return the credit, or 0 if either value may be meant as something else than a number."""
        wanted = read_number(expected)
        got = wanted and read_number(given)
        if not (got and wanted) or got.is_like_code or wanted.is_like_code:
            return 0.0
        return float(self._is_near(got, wanted))

    def describe(self, given: Any, expected: Any) -> str:
        why = "" if read_number(given) else ", which is not a number"
        return super().describe(given, expected) + why

    def _is_near(self, got: Amount, wanted: Amount) -> bool:
        if _units_differ(got.unit, wanted.unit):
            return False
        size = abs(wanted.value)
        excess = abs(got.value - wanted.value) - max(self._absolute, self._relative * size)
        if excess <= 0:
            return True
        is_slight = excess <= min(_NOISE * (size or 1), _MOST_NOISE)
        return is_slight and (_is_noisy(got.value) or _is_noisy(wanted.value))


_SIGNS = {"USD": "$", "US$": "$", "EUR": "\u20ac", "GBP": "\u00a3", "INR": "\u20b9"}


def _units_differ(one: str, other: str) -> bool:
    """A currency may be left out. A percent sign may not, since it changes the value."""
    return bool((one and other) or "%" in (one, other)) and _SIGNS.get(one, one) != _SIGNS.get(
        other, other
    )


def _is_noisy(number: Decimal) -> bool:
    digits = number.normalize().as_tuple().digits
    return len(digits) >= _NOISY_DIGITS and number != number.to_integral_value()
