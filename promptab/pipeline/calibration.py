"""Drawing a sheet for people to mark, and reading it back. Neither sends a call."""

import random
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from promptab.decision.judge_check import Calibration, Disagreement, JudgeCheck
from promptab.errors import InputError, storing
from promptab.inputs.files import shown
from promptab.inputs.marked_sheet import read_marks
from promptab.inputs.project import Project, open_project
from promptab.pipeline.evaluation import Options
from promptab.pipeline.examples import split_results
from promptab.pipeline.judge_check import check_judge
from promptab.pipeline.loading import load_experiment
from promptab.pipeline.marks import Marking, marks_hash, population_hash
from promptab.pipeline.plan import plan
from promptab.pipeline.runner import Runner
from promptab.records.call import Result, grouped
from promptab.reports.sheet import SUFFIXES, as_cell, record_of, sheet_of
from promptab.store.marks import MarksFile, Row, Sheet, marks_path, read_sheets
from promptab.store.records import exclusive, write_record
from promptab.store.runs import Run, find_full_run
from promptab.text import storable, suggestion

MOST_SAMPLED = 10_000


class Drawn(NamedTuple):
    variant: str
    answers: int
    rows: int


class _Replay(NamedTuple):
    runner: Runner
    # Of the variants for which the cache has every answer and verdict, less their example cases.
    results: list[Result]
    marking: Marking


def write_sample(
    config: str | Path | None,
    size: int,
    output: Path,
    variant: str | None = None,
    seed: int | None = None,
) -> Drawn:
    """Write a sheet of answers that have no marks yet. By default they are the last winner's."""
    if not 0 < size <= MOST_SAMPLED:
        raise InputError(f"--sample should be from 1 to {MOST_SAMPLED:,} answers.")
    if (suffix := output.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{shown(output)}: should end in {' or '.join(SUFFIXES)}.")
    if output.exists():
        raise InputError(f"{shown(output)}: exists, and may hold marks. Choose another --output.")
    project, run = _as_last_run(config)
    with exclusive(project, "marks"), _replayed(project) as (_, results, marking):
        names = list(dict.fromkeys(result.variant.id for result in results))
        if (name := variant or run.winner or names[0]) not in names:
            raise InputError(
                f"{name} is no variant whose answers are all stored as it now stands. "
                f"{suggestion(name, names)} `promptab run` stores them."
            )
        answers = marking.answers(name)
        done = marking.sample(answers)
        if not (left := sorted(place for place in answers if not done.get(place))):
            raise InputError(f"{name} has no judged answer left to mark. Try another --variant.")
        drawn = random.Random(seed).sample(left, min(size, len(left)))
        questions = {key: q for place in drawn for key, q in answers[place].questions.items()}
        # The letter keeps a spreadsheet from reading an id as a number or a date.
        prefix = f"s{secrets.token_hex(3)}"
        ids = {f"{prefix}-{number}": key for number, key in enumerate(questions, 1)}
        content = sheet_of({row: questions[key] for row, key in ids.items()}, suffix)
        sheet = Sheet(
            judge=marking.judge_hash,
            population=population_hash(answers),
            answers=drawn,
            rows={row: Row(question=key) for row, key in ids.items()},
        )
        with storing(output):
            output.parent.mkdir(parents=True, exist_ok=True)
            write_record(MarksFile(sheets=[*read_sheets(project), sheet]), marks_path(project))
            with output.open("xb") as file:
                file.write(content)
    return Drawn(name, len(drawn), len(ids))


def calibrate(config: str | Path | None, sheet: Path | None = None) -> Calibration:
    """Store a sheet's marks, if one is given, and check the judge against all that are stored."""
    if sheet:
        _store_marks(open_project(config, live=False), sheet)
    try:
        return _calibration(_as_last_run(config)[0])
    except InputError as error:
        raise InputError(f"The marks are stored. {error}") if sheet else error from None


def current_check(project: Project, run: Run) -> JudgeCheck | None:
    """A run's check of its judge, with any marks that have come since."""
    stored = run.summary.judge_check
    if not run.summary.judge or marks_hash(read_sheets(project)) == (stored and stored.marks_hash):
        return stored
    return JudgeCheck.model_validate(dict(_calibration(project)))


def _store_marks(project: Project, path: Path) -> None:
    """A blank keeps an earlier mark, so that several people can each mark a copy."""
    with exclusive(project, "marks"):
        sheets = read_sheets(project)
        marks = read_marks(path, {name for sheet in sheets for name in sheet.rows})
        for sheet in sheets:
            for name in sheet.rows.keys() & marks.keys():
                sheet.rows[name] = Row(question=sheet.rows[name].question, mark=marks[name])
        write_record(MarksFile(sheets=sheets), marks_path(project))


def _calibration(project: Project) -> Calibration:
    with _replayed(project) as (runner, results, marking):
        check = check_judge(runner.experiment, runner, results)
        assert check
        disagreements = [
            Disagreement(
                case_id=case_id,
                question=judged.text,
                answer=storable(as_cell(record_of(judged)["answer"])),
                mark=mark,
                judge_reason=verdict.reason,
            )
            for case_id, judged, mark, verdict in marking.marked
            if mark != verdict.is_yes
        ]
    return Calibration(**dict(check), disagreements=disagreements)


def _as_last_run(config: str | Path | None) -> tuple[Project, Run]:
    """Open the project on the mock if its last run was."""
    run = find_full_run(open_project(config, live=False))
    return open_project(config, live=run.summary.mode == "live"), run


@contextmanager
def _replayed(project: Project) -> Iterator[_Replay]:
    """Score the project's variants from the cache, which has each verdict on each question."""
    if not project.settings.judge:
        raise InputError(f"{shown(project.config)}: has no Judge section, so nothing to calibrate.")
    experiment, results = load_experiment(project), []
    with Runner(experiment, Options(offline=not project.is_mock)) as runner:
        for calls in grouped(plan(experiment, runner).calls, lambda c: c.variant.id).values():
            scored = list(runner.run(calls))
            if all(result.score for result in scored):
                results += scored
            runner.failure = None
        if not (results and runner.judge and runner.judge.target):
            raise InputError(
                "No verdicts are stored for the prompts, cases and judge as they now stand. "
                "Run `promptab run`, and then `promptab calibrate`."
            )
        results = split_results(experiment, results)[0]
        yield _Replay(runner, results, Marking(experiment, runner, results, read_sheets(project)))
