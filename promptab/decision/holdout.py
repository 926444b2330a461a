"""How far the cases have been tuned to, and what is held out."""

from promptab.decision.record import Record


class Exposure(Record):
    versions_tried: int
