"""A run as JUnit XML: a suite for the gate, and one per variant with a test per case."""

from collections import defaultdict
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from promptab.decision.summary import Summary
from promptab.reports import edits, grid, sections, terminal, wording
from promptab.reports.facts import model_description
from promptab.reports.next_step import next_step
from promptab.reports.tradeoffs import tradeoffs_of
from promptab.store.comparison import compare_runs
from promptab.store.runs import Run
from promptab.text import printable

LONGEST_ANSWER = 2000
_COLUMNS = ("variant_id", "case_id", "passed", "notes", "response", "latency_ms")


def as_junit(run: Run) -> str:
    summary = run.summary
    marks = ", trial" * summary.trial + ", stopped early" * summary.partial
    root = Element("testsuites", name=f"promptab {run.id} ({summary.mode}{marks})")
    gate = _suite(root, run, "gate")
    test = SubElement(gate, "testcase", classname="gate", name="promotion gate", time="0")
    if not (run.passed or (summary.trial and summary.status == "unscored")):
        kind = "failure" if summary.status == "failed" else "error"
        _fault(test, kind, summary.verdict, next_step(summary))
    said = [summary.verdict, *(headline.text for headline in edits.headlines(summary))]
    said += [*(found.text for found in sections.evidence(summary)), *wording.notices(summary)]
    if since := summary.since_promotion:
        said += map(wording.comparison_sentence, since.comparisons)
    if details := [*edits.details(summary, edits.notes_of(run))]:
        said += ["", terminal.as_text(details)]
    SubElement(test, "system-out").text = printable("\n".join(said))

    rows: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for row in run.rows("results", *_COLUMNS):
        rows[row["variant_id"]][row["case_id"]].append(row)
    for variant, cases in rows.items():
        suite = _suite(root, run, variant)
        if grid.has_grid(summary):
            _add_properties(suite, summary, variant)
        for case_id, repeats in cases.items():
            _add_case(suite, variant, case_id, repeats, summary.status == "unscored")
    return _document(root)


def two_runs_as_junit(later: Run, earlier: Run) -> str:
    """A suite for each variant, with a test for its comparison and for each case that changed."""
    root = Element("testsuites", name=f"promptab {later.id} against {earlier.id}")
    comparisons = compare_runs(later, earlier)
    notes, runs = edits.notes_of(later, comparisons), (later.summary, earlier.summary)
    for c in comparisons:
        suite, sentence = _suite(root, later, c.variant), wording.comparison_sentence(c)
        names = {"classname": printable(c.variant), "time": "0"}
        test = SubElement(suite, "testcase", names, name=printable(f"against {c.baseline}"))
        if c.verdict == "worse":
            _fault(test, "failure", sentence, "")
        said = [sentence, *wording.two_runs_cautions(*runs), *edits.full_diff(c, *runs).lines]
        SubElement(test, "system-out").text = printable("\n".join(said))
        for case in [*c.broken_cases, *c.fixed_cases]:
            test = SubElement(suite, "testcase", names, name=printable(case))
            if (c.variant, case) in notes:
                _fault(test, "failure", notes[c.variant, case], "")
    return _document(root)


def _document(root: Element) -> str:
    for element in (*root, root):
        tests = list(element.iter("testcase"))
        element.set("tests", str(len(tests)))
        element.set("failures", str(len(list(element.iter("failure")))))
        element.set("errors", str(len(list(element.iter("error")))))
        if element is not root:
            element.set("skipped", str(len(list(element.iter("skipped")))))
        element.set("time", f"{sum(float(test.attrib['time']) for test in tests):.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _suite(root: Element, run: Run, name: str) -> Element:
    started = f"{run.summary.started_at:%Y-%m-%dT%H:%M:%S}"
    return SubElement(root, "testsuite", name=printable(name), timestamp=started)


def _add_properties(suite: Element, summary: Summary, variant_id: str) -> None:
    variant = summary.prompt(variant_id)
    known = {
        "prompt": variant.prompt_id,
        "model": grid.model_name(variant.model),
        "answered_by": model_description(summary, variant.model),
    }
    if row := next((r for r in tradeoffs_of(summary) if r.standing.id == variant_id), None):
        known |= {
            "pass_rate": str(row.standing.pass_rate),
            "cost_per_1000_calls": "unknown" if row.cost is None else str(row.cost),
            "latency_ms": str(row.latency),
        }
    properties = SubElement(suite, "properties")
    for name, value in known.items():
        SubElement(properties, "property", name=name, value=printable(value))


def _add_case(
    suite: Element, variant: str, case_id: str, repeats: list[dict[str, Any]], expects_nothing: bool
) -> None:
    seconds = f"{sum(row['latency_ms'] or 0 for row in repeats) / 1000:.3f}"
    names = {"classname": printable(variant), "name": printable(case_id)}
    test = SubElement(suite, "testcase", names, time=seconds)
    if expects_nothing:
        SubElement(test, "skipped", message="Nothing is expected.")
        answers = "\n".join((row["response"] or "")[:LONGEST_ANSWER] for row in repeats)
        SubElement(test, "system-out").text = printable(answers)
    elif unscored := [row for row in repeats if row["passed"] is None]:
        _fault(test, "error", unscored[0]["notes"], "")
    elif failed := [row for row in repeats if not row["passed"]]:
        share = f" ({len(failed)} of {len(repeats)} repeats)" if len(repeats) > 1 else ""
        message = failed[0]["notes"].replace("\n", "; ") + share
        _fault(test, "failure", message, failed[0]["response"][:LONGEST_ANSWER])


def _fault(test: Element, kind: str, message: str, body: str) -> None:
    SubElement(test, kind, message=printable(message), type=kind).text = printable(body)
