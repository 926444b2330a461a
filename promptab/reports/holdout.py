"""What is held out, or how many versions the cases have seen."""

from collections.abc import Iterator

from promptab.decision.holdout import HoldoutState
from promptab.decision.summary import Summary
from promptab.reports.blocks import Paragraph
from promptab.text import counted

# From this many on, reports warn of luck.
MANY_VERSIONS = 5
HOW_TO_RENEW = (
    "To renew it, add new cases and run `promptab confirm --renew`. If the holdout is a file, "
    "replace its cases with new ones instead."
)


def findings(summary: Summary) -> Iterator[Paragraph]:
    exposure = summary.exposure
    if exposure is None or summary.trial:
        return
    if holdout := exposure.holdout:
        is_sound = holdout.is_open and not holdout.set_aside
        yield Paragraph(" ".join(holdout_sentences(holdout)), "plain" if is_sound else "caution")
    # The comparisons allow for the variants of this run, and for no others.
    elif (
        summary.winner and summary.mode == "live" and exposure.versions_tried > len(summary.prompts)
    ):
        yield Paragraph(versions_sentence(exposure.versions_tried))


def versions_sentence(tried: int) -> str:
    count = f"{tried:,} versions have been tried on these cases"
    if tried < MANY_VERSIONS:
        return f"{count}."
    return (
        f"{count}, so the best may owe some of its lead to luck: check it on new cases, with "
        "Experiment.Holdout."
    )


def holdout_sentences(holdout: HoldoutState) -> Iterator[str]:
    if not holdout.cases:
        yield "No case is held out yet. Add new cases, and a share of them will be."
        return
    held = f"The holdout of {counted(holdout.cases, 'case')}"
    if holdout.is_spent:
        yield f"{held} is spent, since it has said yes. {HOW_TO_RENEW}"
    elif not holdout.tries_left:
        yield f"{held} has no try left. {HOW_TO_RENEW}"
    elif not holdout.is_open:
        yield f"{held} is no evidence, since earlier runs have shown those cases. {HOW_TO_RENEW}"
    else:
        yield f"{held} has {tries_left(holdout.tries_left, holdout.tries)} for `promptab confirm`."
        if holdout.set_aside:
            yield set_aside_sentence(holdout.set_aside)


def tries_left(left: int, tries: int) -> str:
    return f"{left:,} of {tries:,} {'try' if tries == 1 else 'tries'} left"


def set_aside_sentence(cases: int) -> str:
    return (
        f"It leaves out {counted(cases, 'case')} that a run, `improve` or the prompt has "
        "used, or whose group or request a run has."
    )
