"""What an edit did: one sentence, the cases that it broke, and the prompt's diff."""

import shlex
from collections.abc import Iterator, Mapping

from promptab.decision.summary import Comparison, Previous, Summary
from promptab.reports import wording
from promptab.reports.blocks import Block, Bullets, Diff, Heading, Paragraph, Tone
from promptab.reports.diff import excerpt_of_change
from promptab.reports.prompt_diff import baseline_of, diff_lines
from promptab.store.runs import Run
from promptab.text import counted, excerpt, listing, percent

MOST_BROKEN_CASES, MOST_DIFF_LINES = 50, 200
LONGEST_BRIEF_LINE = 76

# Why an answer failed, by variant and case.
Notes = Mapping[tuple[str, str], str]
NO_NOTES: Notes = {}


def changes(summary: Summary) -> list[Comparison]:
    """The edits, in place or in a copy, the worst first."""
    return sorted([*summary.edits, *summary.copies], key=lambda c: (c.difference, -c.broken))


def stopped_on(summary: Summary) -> list[Comparison]:
    """The counts against the champion of a race that stopped early, less those an edit repeats."""
    told = [(edit.variant, edit.broken_cases) for edit in summary.edits]
    found = [c for c in summary.comparisons if (c.variant, c.broken_cases) not in told]
    return sorted(found, key=lambda c: c.difference) if summary.partial else []


def tone(comparison: Comparison) -> Tone:
    if comparison.difference < 0 or comparison.verdict == "worse":
        return "bad"
    return "caution" if comparison.all_broken else "good" if comparison.fixed else "plain"


def sentence(comparison: Comparison, summary: Summary) -> str:
    c = comparison
    whose = "This commit's" if summary.trigger == "commit" else "Your"
    subject = f"{whose} edit to {c.variant}"
    if c in summary.copies:
        subject = f"Against {c.baseline}, the new prompt {c.variant}"
    broke = counted(c.broken, "case") if c.broken else "no case"
    effect = f"{subject} broke {broke} and fixed {f'{c.fixed:,}' if c.fixed else 'none'}"
    if c.broken_examples:
        effect += f" (it also broke {counted(len(c.broken_examples), 'example case')})"
    if summary.partial:
        return f"{effect}, of the {c.cases:,} compared before the race stopped."
    among = f" on the {counted(c.cases, 'case')} compared" if c.cases < summary.cases else ""
    before, after = map(percent, _pass_rates(c, summary))
    if not (c.broken or c.fixed):
        return f"{effect}: still {after}{among}."
    return f"{effect}: {before} to {after}{among}. {_certainty(c, summary)}"


def step_after_edit(summary: Summary) -> str | None:
    edit = harmful_edit(summary)
    return f"{_how_to_blame(edit)} Fix or undo it, and run again." if edit else None


def harmful_edit(summary: Summary) -> Comparison | None:
    """The worst edit that is shown worse, or that lost cases in a run that failed."""
    if summary.trial or wording.judge_failed(summary):
        return None
    for c in changes(summary):
        is_harmful = c.verdict == "worse" or (c.difference < 0 and summary.status == "failed")
        if is_harmful and c.broken and _previous(c, summary):
            return c
    return None


def headlines(summary: Summary, most: int | None = None) -> Iterator[Paragraph]:
    found = changes(summary)
    yield from (Paragraph(sentence(c, summary), tone(c)) for c in found[:most])
    if most and found[most:]:
        yield Paragraph(f"Also edited: {listing([c.variant for c in found[most:]], 5)}.")


def details(summary: Summary, notes: Notes) -> Iterator[Block]:
    for c in changes(summary) + stopped_on(summary):
        previous = _previous(c, summary)
        since = f"its run {previous.run_id}" if previous else c.baseline
        yield Heading(f"What changed in {c.variant} since {since}")
        yield Paragraph(wording.comparison_sentence(c), wording.VERDICT_TONES[c.verdict])
        yield from _remarks(c, summary)
        if lines := [*wording.comparison_details(c, summary)]:
            yield Bullets(lines)
        yield from changed_cases(c, notes)
        yield full_diff(c, summary)
        yield from _pointer(c, summary)


def in_brief(comparison: Comparison, summary: Summary, notes: Notes, most: int) -> Iterator[Block]:
    """The first broken cases and changed lines, about `most` of each."""
    if broken := _broken_cases(comparison, notes, most):
        yield Bullets([excerpt(line, LONGEST_BRIEF_LINE) for line in broken])
    lines = [line for line in _diff(comparison, summary) if line[0] != " " and line[1:].strip()]
    if lines:
        yield Diff([_shortened(line, lines) for line in _cut(lines, most + 1).lines])
    yield from _remarks(comparison, summary)
    if not step_after_edit(summary):
        yield from _pointer(comparison, summary)


def changed_cases(comparison: Comparison, notes: Notes) -> Iterator[Block]:
    if comparison.broken:
        yield Paragraph("Broken:")
        yield Bullets(_broken_cases(comparison, notes, MOST_BROKEN_CASES))
    if comparison.fixed:
        yield Paragraph(f"Fixed: {listing(comparison.fixed_cases, MOST_BROKEN_CASES)}.")


def full_diff(comparison: Comparison, summary: Summary, earlier: Summary | None = None) -> Diff:
    lines = _diff(comparison, summary, earlier) or ["  The prompt and its settings are the same."]
    return _cut(lines, MOST_DIFF_LINES)


def notes_of(run: Run, comparisons: list[Comparison] | None = None) -> Notes:
    """The notes on the cases that these comparisons, by default the edits, found broken."""
    found = changes(run.summary) + stopped_on(run.summary) if comparisons is None else comparisons
    broken = {(c.variant, case) for c in found for case in c.broken_cases}
    notes: dict[tuple[str, str], str] = {}
    for row in run.rows("results", "variant_id", "case_id", "passed", "notes") if broken else ():
        if not row["passed"] and (key := (row["variant_id"], row["case_id"])) in broken:
            notes.setdefault(key, row["notes"].replace("\n", "; "))
    return notes


def _previous(comparison: Comparison, summary: Summary) -> Previous | None:
    return summary.previous.get(comparison.variant) if comparison in summary.edits else None


def _pass_rates(comparison: Comparison, summary: Summary) -> tuple[float, float]:
    if previous := _previous(comparison, summary):
        return previous.pass_rates
    before, after = summary.standing(comparison.baseline), summary.standing(comparison.variant)
    # Where a race dropped one, its cases are those compared. Rounded, so that zero stays zero.
    if after.cases < before.cases:
        return abs(round(after.pass_rate - comparison.difference, 9)), after.pass_rate
    return before.pass_rate, abs(round(before.pass_rate + comparison.difference, 9))


def _certainty(comparison: Comparison, summary: Summary) -> str:
    if comparison.p_adjusted is None:
        why = "these cases were picked" if summary.has_picked_cases else "the race cut it short"
        return f"It is not tested, since {why}."
    p = wording.p_value(comparison.p_adjusted)
    if comparison in summary.edits and comparison.p_adjusted != comparison.p_value:
        p += f", corrected for {len(summary.edits)} edits"
    if comparison.verdict == "inconclusive":
        way = "worse" if comparison.difference < 0 else "better"
        return f"That is too little to show it {way} ({p})."
    is_let_pass = comparison.verdict == "worse" and summary.status == "passed" and not summary.trial
    gate = ", which does not fail the gate" if is_let_pass else ""
    return f"It is shown {comparison.verdict} ({p}){gate}."


def _broken_cases(comparison: Comparison, notes: Notes, most: int) -> list[str]:
    cases, lines = comparison.broken_cases, []
    for case in cases[: most - 1] if len(cases) > most else cases:
        reasons = (reason for reason, ids in comparison.broken_by_check.items() if case in ids)
        why = notes.get((comparison.variant, case)) or "; ".join(reasons)
        lines.append(f"{case}: {excerpt(why, 200)}")
    rest = cases[len(lines) :]
    return lines + [f"Also broken: {listing(rest, 5)}"] * bool(rest)


def _remarks(comparison: Comparison, summary: Summary) -> Iterator[Paragraph]:
    if (previous := _previous(comparison, summary)) and previous.remarks:
        yield Paragraph(" ".join(previous.remarks), "caution")


def _pointer(comparison: Comparison, summary: Summary) -> Iterator[Paragraph]:
    if comparison.broken and _previous(comparison, summary):
        yield Paragraph(_how_to_blame(comparison))


def _how_to_blame(comparison: Comparison) -> str:
    command = f"`promptab blame {shlex.quote(comparison.variant)}`"
    return f"{command} finds the change that broke each case."


def _diff(comparison: Comparison, summary: Summary, earlier: Summary | None = None) -> list[str]:
    before = baseline_of(comparison, summary, earlier)
    return [*diff_lines(summary, before, summary.prompt(comparison.variant), earlier)]


def _cut(lines: list[str], most: int) -> Diff:
    if len(lines) <= most:
        return Diff(lines)
    return Diff([*lines[: most - 1], f"  … and {len(lines) - most + 1:,} more lines"])


def _shortened(line: str, lines: list[str]) -> str:
    others = [other[2:] for other in lines if {line[0], other[0]} == {"-", "+"}]
    return line[:2] + excerpt_of_change(line[2:], others, LONGEST_BRIEF_LINE)
