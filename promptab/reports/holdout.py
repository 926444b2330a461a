"""What is held out, or how many versions the cases have seen."""

from collections.abc import Iterator

from promptab.decision.summary import Summary
from promptab.reports.blocks import Paragraph


def findings(summary: Summary) -> Iterator[Paragraph]:
    yield from ()
