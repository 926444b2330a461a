"""The rules of `Contract.Match`, which say how a field is compared with its expected value."""

from pydantic import Field

from promptab.inputs.settings.sections import Rate, Section


class MatchRule(Section):
    min: Rate = Field(1, description="The credit at which the field passes.")
