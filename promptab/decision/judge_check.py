"""What is known of a judge's verdicts."""

from promptab.decision.record import Record


class JudgeCheck(Record):
    # Why the judge's verdicts are no evidence, if they are none.
    objection: str | None = None
