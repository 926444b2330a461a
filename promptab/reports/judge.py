"""How far the judge can be trusted."""

from collections.abc import Iterator

from promptab.decision.judge_check import Calibration, Corrected, JudgeCheck, Marks, judge_line
from promptab.decision.summary import Summary
from promptab.reports.blocks import Block, Heading, Paragraph, Table, Tone
from promptab.text import counted, excerpt, percent

MOST_DISAGREEMENTS = 30
_HOW_TO_CHECK = "`promptab calibrate --sample 100 --output marks.xlsx` draws answers to mark."


def findings(summary: Summary) -> Iterator[Paragraph]:
    if summary.judge and summary.winner:
        yield from _trust(summary.judge_check, is_mock=summary.mode == "mock")


def calibration_blocks(found: Calibration) -> Iterator[Block]:
    if found.marks:
        rows = [*found.marks_by_question, *[found.marks] * (len(found.marks_by_question) > 1)]
        header = ["Question", "Marks", "Agreement", "Kappa", "False passes", "False fails"]
        yield Heading("The judge against people's marks")
        yield Table(header, [_figures(marks) for marks in rows])
    if count := len(found.disagreements):
        cut = f" (the first {MOST_DISAGREEMENTS} of {count:,}; --json has all)"
        yield Heading(f"Disagreements{cut if count > MOST_DISAGREEMENTS else ''}")
        listed = [
            [
                d.case_id,
                *map(excerpt, [d.question, d.answer]),
                "yes" if d.mark else "no",
                excerpt(f"{'no' if d.mark else 'yes'}: {d.judge_reason}".rstrip(": "), 160),
            ]
            for d in found.disagreements[:MOST_DISAGREEMENTS]
        ]
        yield Table(["Case", "Question", "Answer", "People", "Judge"], listed, figures_from=5)
    yield from _trust(found)


def _trust(check: JudgeCheck | None, is_mock: bool = False) -> Iterator[Paragraph]:
    line, tone = judge_line(check), _tone(check)
    has_hint = tone == "caution" and not is_mock and not (check and check.marks)
    yield Paragraph(f"{line} {_HOW_TO_CHECK}" if has_hint else line, tone)
    if check is None:
        return
    yield from (Paragraph(_corrected(found)) for found in check.corrected)
    # Once new marks stand in for the old, only `calibrate` mentions those.
    if check.lapsed_marks and (isinstance(check, Calibration) or not check.corrected):
        lapsed = counted(check.lapsed_marks, "mark")
        why = "the judge, the question or the answer has changed"
        yield Paragraph(f"{lapsed} lapsed, since {why}.", "caution")
    if check.marks and not check.corrected:
        yield Paragraph(
            "There is no corrected pass rate, since the marks are no random sample of any "
            f"variant's present answers. {_HOW_TO_CHECK}"
        )


def _tone(check: JudgeCheck | None) -> Tone:
    if check and check.objection:
        return "bad"
    is_checked = check and check.status == "checked" and not check.unchecked_questions
    return "plain" if is_checked else "caution"


def _corrected(found: Corrected) -> str:
    low, high = map(percent, found.interval)
    sentence = (
        f"Corrected by people's marks on {counted(found.marked, 'answer')}, {found.variant} passes "
        f"{percent(found.pass_rate)} (95% interval {low} to {high}), where the judge says "
        f"{percent(found.judged_pass_rate)}."
    )
    if found.skipped:
        sentence += (
            f" The interval counts {counted(found.skipped, 'skipped answer')} both ways, so "
            "filling the blanks narrows it."
        )
    return sentence


def _figures(marks: Marks) -> list[str]:
    def share(part: int, whole: int) -> str:
        return f"{percent(part / whole)} ({part:,} of {whole:,})" if whole else "-"

    return [
        marks.question or "All",
        f"{marks.total:,}",
        percent(marks.agreed / marks.total),
        "-" if marks.kappa is None else f"{marks.kappa:.3f}",
        share(marks.false_passes, marks.bad),
        share(marks.false_fails, marks.good),
    ]
