"""Rows become cases here, whatever format they came in, with every fault named at once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from promptab.errors import InputError, Problems
from promptab.inputs.cases.columns import Column, Columns, expected_column
from promptab.inputs.cases.grid import Row, Table
from promptab.inputs.cases.tables import read_rows
from promptab.inputs.cells import as_text, is_blank
from promptab.inputs.contract.contract import Contract
from promptab.inputs.project import Project
from promptab.inputs.settings.schema import ExperimentSettings
from promptab.records.case import Case, Dataset
from promptab.text import counted, digest, fold_label, listing, squash, storable, suggestion

MOST_PLACES_SHOWN = 20
# A row's place, its case, and its faults.
_Parsed = tuple[str, Case, list[str]]


def load_dataset(project: Project, contract: Contract) -> Dataset:
    settings, problems = project.settings.experiment, Problems()
    mapped = {squash(ours): theirs for ours, theirs in settings.columns.items()}
    message_column = mapped.get("usermessage", "UserMessage")
    table = Table(project.files, project.dataset_path, message_column, problems)
    return _Reader(table.name, contract, settings, problems).read(read_rows(table))


class _Reader:
    def __init__(
        self, file: str, contract: Contract, settings: ExperimentSettings, problems: Problems
    ) -> None:
        self._file = file
        self._contract = contract
        self._settings = settings
        self._problems = problems
        self._columns = Columns(contract, settings.columns)
        self._layouts: dict[tuple[str, ...], list[Column | None]] = {}
        self._found: dict[str, Column | None] = {}
        self._places_of: dict[str, list[str]] = defaultdict(list)

    def read(self, rows: Iterable[Row]) -> Dataset:
        cases, excluded, empty = [], [], []
        unwanted = set(self._settings.exclude_cases)
        places: dict[str, str] = {}
        for place, case, faults in self._identified(self._parsed(rows)):
            if (first := places.setdefault(case.id, place)) != place:
                self._report(place, f"has the Id {case.id}, and so has {first}. Change one")
            has_message = bool(case.message.strip())
            if case.id in unwanted or (not has_message and self._settings.skip_empty_messages):
                excluded.append(case.id)
                continue
            if has_message:
                cases.append(case)
            else:
                empty.append(f"{place} ({case.id})")
            for fault in faults or (self._contradictions(case) if has_message else ()):
                self._report(f"{place} ({case.id})", fault)

        self._problems.extend(self._faults())
        if places:
            self._check_settings(places.keys(), empty)
        if not cases and not self._problems:
            self._problems.append(f"{self._file}: holds no case to run. Add at least one.")
        self._problems.raise_any()
        return Dataset(cases, excluded)

    def _identified(self, parsed: Iterable[_Parsed]) -> Iterator[_Parsed]:
        """Made ids wait for the last row, so that equal messages are numbered in no file order."""
        waiting: list[_Parsed] = []
        alike = defaultdict(list)
        for row in parsed:
            if not row[1].id:
                alike[f"m-{digest(row[1].question)[:10]}"].append(row[1])
            if alike:
                waiting.append(row)
            else:
                yield row
        for made, cases in alike.items():
            for number, case in enumerate(sorted(cases, key=Case.hash) if cases[1:] else cases, 1):
                case.id = made if number == 1 else f"{made}-{number}"
        yield from waiting

    def _parsed(self, rows: Iterable[Row]) -> Iterator[_Parsed]:
        try:
            for place, row in rows:
                if isinstance(row, dict):
                    yield place, *self._parse(place, row)
                else:
                    self._report(place, "should be a set of keys and values")
        except InputError as error:
            raise InputError(*self._problems, *self._faults(), *error.problems) from error

    def _parse(self, place: str, row: dict[str, Any]) -> tuple[Case, list[str]]:
        case, faults = Case(), []
        for column, cell in zip(self._layout(place, tuple(row)), row.values(), strict=True):
            if column and (column.keeps_blanks or not is_blank(cell)):
                try:
                    column.fill(case, cell)
                except ValueError as error:
                    faults.append(f"{column.name} {error}")
        return case, faults

    def _layout(self, place: str, keys: tuple[str, ...]) -> list[Column | None]:
        if keys not in self._layouts:
            layout = self._layouts[keys] = [self._column(place, key) for key in keys]
            names = Counter(squash(column.name) for column in layout if column)
            for key, column in zip(keys, layout, strict=True):
                if column and names.pop(squash(column.name), 0) > 1:
                    self._report(place, f'"{key}" is given twice, in two spellings. Keep one')
        return self._layouts[keys]

    def _column(self, place: str, key: str) -> Column | None:
        if key not in self._found:
            try:
                self._found[key] = self._columns.find(as_text(key))
            except ValueError as error:
                self._found[key] = None
                self._report(place, str(error))
        return self._found[key]

    def _contradictions(self, case: Case) -> Iterator[str]:
        contract = self._contract
        has_keywords = case.must_contain or case.forbidden
        if case.must_contain and not contract.text_field:
            yield "has MustContainKeywords, but no field to seek them in. Set Contract.TextField"
        checks = {c.check for rubric in contract.rubrics for c in rubric.criteria_for(case)}
        if case.should_refuse is not None and not checks & {"refuses_when_expected", "judge"}:
            yield "has ShouldRefuse, which no rubric checks. Add one to Contract.Rubrics"
        if case.required_citations and "cites_required" not in checks:
            yield "has RequiredCitations, which no rubric checks. Add Sources and their rubric"
        for name in case.required_citations:
            if case.sources and fold_label(name) not in map(fold_label, case.sources):
                yield f"requires {name}, which is not in Sources. {suggestion(name, case.sources)}"
        is_checked = case.expected or has_keywords or checks or contract.checks
        # A misspelled column is the cause, and is reported once rather than on every row.
        if not is_checked and None not in self._found.values():
            names = [expected_column(field) for field in contract.fields]
            yield (
                f"expects nothing. Give it keywords or one of {listing(names, 3)}, or map a column "
                f'of yours in Experiment.Columns: {{"{names[0]}": "its name"}}'
            )

    def _check_settings(self, ids: Iterable[str], empty: list[str]) -> None:
        keys = [storable(str(key)) for key in self._found]
        for ours, theirs in self._settings.columns.items():
            if squash(theirs) not in map(squash, keys):
                fault = f'has no column "{theirs}". {suggestion(theirs, keys)}'
                self._problems.append(f"Experiment.Columns.{ours}: {self._file} {fault}")
        if len({squash(name) for name in self._settings.columns.values()}) < len(
            self._settings.columns
        ):
            self._problems.append("Experiment.Columns: maps one column twice. Keep one.")
        for unknown in sorted(set(self._settings.exclude_cases).difference(ids)):
            self._problems.append(
                f"Experiment.ExcludeCases: {self._file} has no case {unknown}. Correct the id."
            )
        if not any(column and column.name == "UserMessage" for column in self._found.values()):
            self._problems.append(
                f"{self._file}: no case has a UserMessage; the keys are {listing(keys)}. "
                "Rename the key of the messages, or map it in Experiment.Columns."
            )
        elif empty:
            self._problems.append(
                f"{self._file}: {counted(len(empty), 'case')} with an empty message: "
                f"{listing(empty, 5)}. Fill them in, or set Experiment.SkipEmptyMessages to true."
            )

    def _report(self, place: str, fault: str) -> None:
        self._places_of[fault].append(place)

    def _faults(self) -> Iterator[str]:
        """Each once, so that one that is on every row does not bury the others."""
        for fault, places in self._places_of.items():
            stop = "" if fault[-1] in "?." else "."
            yield f"{self._file}, {listing(places, MOST_PLACES_SHOWN)}: {fault}{stop}"
