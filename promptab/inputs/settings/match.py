"""The rules of `Contract.Match`, which say how a field is compared with its expected value."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from promptab.inputs.patterns import check_extract
from promptab.inputs.settings.sections import Number, Rate, Section

Kind = Literal["label", "exact", "date", "number", "words", "set", "list", "meaning"]
# A space at either end is part of a pattern.
Extract = Annotated[str, StringConstraints(strip_whitespace=False), AfterValidator(check_extract)]


class MatchRule(Section):
    extract: Extract | None = Field(
        None, description="A pattern with one group. Its last match in the answer is compared."
    )
    extract_expected: Extract | None = Field(None, description="The same for the expected value.")
    kind: Kind | None = Field(
        None, alias="As", description="How to compare. Left out: the schema's type decides."
    )
    tolerance: Number | None = Field(None, description="How far a number may be off.")
    relative_tolerance: Rate | None = Field(
        None, description="The same as a share of the expected number."
    )
    min: Rate | None = Field(None, description="The credit at which the field passes. Left out: 1.")
