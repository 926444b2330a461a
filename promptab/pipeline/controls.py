"""Controls: a case's own `Reference` as its answer, which is right, and another case's."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice, repeat, zip_longest
from typing import Any, NamedTuple

from promptab.decision.judge_check import Agreement
from promptab.decision.judge_tests import PLAIN_QUESTION, control_finding
from promptab.inputs.contract.questions import Filled
from promptab.inputs.experiment import Experiment
from promptab.pipeline.judging import Grader
from promptab.records.answer import Answer
from promptab.records.case import Case
from promptab.scoring.check import Judged, Question, Reading
from promptab.scoring.judge import JUDGE, judge_question, read_verdict
from promptab.scoring.reading import text_of
from promptab.scoring.scorer import Scorer
from promptab.text import digest, fold

# Pairs for each question: those that are always asked, and all if they leave doubt.
FIRST_PAIRS, MOST_PAIRS = 5, 20
# Bounds on the search for pairs, in a large set.
MOST_CASES_TRIED, MOST_OTHERS_TRIED = 500, 30
_OPENINGS = {"yes": True, "true": True, "no": False, "false": False}
_PLAIN = "Does the answer say the same as the reference?"
_ON_CORRECTNESS = re.compile(
    r"(?is)\{\{[^}]*(reference|expected)|\bthe (reference|expected answer)\b"
    r"|\b(it|this|answer|reply|response|factually) (is )?(the )?(correct|right|accurate|true)\b"
)
# A wrong answer can meet such a question, although it names the reference.
_ON_SOMETHING_ELSE = re.compile(
    r"(?i)n't\b|\b(no|not|never|nothing|avoid|without|free|contradict|differ|cite|tone|style"
    r"|voice|format|language|length|long|short|concise|polite|formal)(s|er|ent)?\b(?<!or no)"
)


class Pair(NamedTuple):
    case_id: str
    right: Question
    wrong: Question


class Controls(NamedTuple):
    # By the question's name.
    pairs: dict[str, list[Pair]]
    # The questions that a right answer must pass and a wrong one must fail.
    on_correctness: set[str]


def find_controls(experiment: Experiment) -> Controls:
    """The same for the same cases, in any order, and mostly so when cases are added."""
    scorer = Scorer(experiment.contract, experiment.project.settings.experiment.message_column)
    field = experiment.contract.text_field or "answer"
    found: dict[tuple[str, bool], dict[tuple[Question, Question], Pair]] = {}
    for case, *references in _partners(experiment, scorer):
        readings = [_as_answer(reference, case, field) for reference in references]
        plain = [judge_question(Filled(_PLAIN, _PLAIN), case, {"answer": r.text}) for r in readings]
        asked = [((PLAIN_QUESTION, True), Pair(case.id, *plain))]
        for right, wrong in zip(*map(scorer.judged, readings), strict=True):
            pair = Pair(case.id, right.question, wrong.question)
            asked.append(((right.name, _is_on_correctness(right)), pair))
        for kind, pair in asked:
            found.setdefault(kind, {}).setdefault((pair.right, pair.wrong), pair)
    on_correctness = {name for name, is_on in found if is_on}
    # Of the cases' own criteria, those on correctness stand for all.
    pairs = {
        name: list(each.values())[:MOST_PAIRS]
        for (name, is_on), each in found.items()
        if is_on or name not in on_correctness
    }
    return Controls(pairs, on_correctness)


def most_controls(experiment: Experiment) -> int:
    """How many calls the controls can take."""
    if experiment.project.is_mock:
        return 0
    return sum(len(_expected(each)) for each in find_controls(experiment).pairs.values())


def ask_controls(controls: Controls, judge: Grader) -> list[Agreement]:
    """Put the project's own questions, and a plain one if none tells the controls apart."""
    own = {name: pairs for name, pairs in controls.pairs.items() if name != PLAIN_QUESTION}
    counts = _ask_until_clear(own, judge)
    findings = {c.question: control_finding(c) for c in counts}
    is_settled = any(
        found == "better" or (found == "no better" and name in controls.on_correctness)
        for name, found in findings.items()
    )
    if own and not is_settled:
        counts += _ask_until_clear({PLAIN_QUESTION: controls.pairs[PLAIN_QUESTION]}, judge)
    return counts


def leaves_doubt(first: Agreement) -> bool:
    """Whether the first verdicts are neither all right nor all the same."""
    return first.agreed < first.total and 0 < first.passes < first.total


def _ask_until_clear(pairs: dict[str, list[Pair]], judge: Grader) -> list[Agreement]:
    counts = _ask({name: each[:FIRST_PAIRS] for name, each in pairs.items()}, judge)
    doubted = [name for name in counts if leaves_doubt(counts[name])]
    return list((counts | _ask({name: pairs[name] for name in doubted}, judge)).values())


def _ask(pairs: dict[str, list[Pair]], judge: Grader) -> dict[str, Agreement]:
    every = [pair for each in pairs.values() for pair in each]
    judge.ask(((pair.right, pair.wrong), f"{pair.case_id} (a control)") for pair in every)
    judge.require_replies()

    def verdicts(each: Sequence[Pair]) -> Iterator[tuple[bool, bool]]:
        expected = _expected(each)
        for question, reply in judge.replies([*expected]).items():
            yield expected[question], read_verdict(reply).is_yes

    return {name: Agreement.of(verdicts(each), name) for name, each in pairs.items()}


def _expected(pairs: Sequence[Pair]) -> dict[Question, bool]:
    """Return the right verdict on each distinct control."""
    return {pair.wrong: False for pair in pairs} | {pair.right: True for pair in pairs}


def _partners(experiment: Experiment, scorer: Scorer) -> Iterator[tuple[Case, Any, Any]]:
    """Yield each judged case with its reference and a wrong one. If they are few, with more."""
    cases = [c for c in experiment.dataset.cases if text_of(c.column("Reference")).strip()]
    cases.sort(key=lambda case: digest(case.id))
    # Where nearly all references are alike, the next few cases may not hold another.
    distinct = list({fold(text_of(c.column("Reference"))): c for c in cases}.values())
    judged = (item for item in enumerate(cases, 1) if scorer.most_questions(item[1], JUDGE))
    by_id, rows = {case.id: case for case in cases}, []
    words = cache(lambda name: set(chain.from_iterable(_wordings(by_id[name]))))
    for place, case in islice(judged, MOST_CASES_TRIED):
        others = [*cases[place : place + MOST_OTHERS_TRIED], *distinct[:MOST_OTHERS_TRIED]]
        # The one with the fewest of its words is the least likely to be a paraphrase.
        others.sort(key=lambda other: _overlap(words(case.id), words(other.id)))
        rows.append(zip(repeat(case), filter(partial(_differs, case), others)))
    firsts = [pair for row in rows for pair in islice(row, 1)]
    later = chain.from_iterable(zip_longest(*rows)) if len(firsts) < MOST_PAIRS else ()
    for case, other in chain(firsts, filter(None, later)):
        yield case, case.column("Reference"), other.column("Reference")


def _overlap(one: set[str], other: set[str]) -> float:
    """Return the share of words in common, coarsely, so that small differences keep the order."""
    shared = len(one & other)
    return round(shared / (len(one) + len(other) - shared), 1) if shared else 0


def _differs(case: Case, other: Case) -> bool:
    """Whether the other's reference is surely no right answer to this case."""
    if (case.turns, case.values) == (other.turns, other.values):
        return False
    ours, theirs = _wordings(case), _wordings(other)
    return not any(_is_alike(one, another) for one in ours for another in theirs)


def _wordings(case: Case) -> list[list[str]]:
    """The words of each right answer that its reference lists."""
    reference = case.column("Reference")
    texts = map(text_of, reference if isinstance(reference, list) else [reference])
    return [re.findall(r"\w+", fold(text)) or [text] for text in texts if text.strip()]


def _is_alike(one: list[str], other: list[str]) -> bool:
    """One holds all the words of the other, or both open with yes, or both with no."""
    if one[0] in _OPENINGS and other[0] in _OPENINGS:
        return _OPENINGS[one[0]] == _OPENINGS[other[0]]
    return set(one) <= set(other) or set(other) <= set(one)


def _as_answer(reference: Any, case: Case, text_field: str) -> Reading:
    fields = reference if isinstance(reference, dict) else {text_field: reference}
    text = text_of(reference)
    return Reading(Answer(text), case, fields, text)


def _is_on_correctness(judged: Judged) -> bool:
    if judged.correctness is not None:
        return judged.correctness
    question = judged.template
    return bool(_ON_CORRECTNESS.search(question)) and not _ON_SOMETHING_ELSE.search(question)
