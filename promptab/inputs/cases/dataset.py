"""Rows become cases here, whatever format they came in, with every fault named at once."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from promptab.errors import InputError, Problems
from promptab.inputs.cases.columns import Column, Columns, expected_column, how_to_map
from promptab.inputs.cases.dataset_file import DatasetFile, Row, numbered
from promptab.inputs.cases.formats import NULL_IS_BLANK, read_rows
from promptab.inputs.cases.label_columns import label_columns
from promptab.inputs.cases.nested_keys import paths_in
from promptab.inputs.cases.references import FileReferences
from promptab.inputs.cells import as_text
from promptab.inputs.contract.contract import Contract
from promptab.inputs.project import Project
from promptab.inputs.settings.schema import ExperimentSettings
from promptab.records.case import Case, Dataset, is_expectation
from promptab.text import counted, fold_label, listing, squash, storable, suggestion

MOST_PLACES_SHOWN = 20
# The column of each of a row's keys, and whether the message is among them.
_Layout = tuple[list[Column | None], bool]


class _Parsed(NamedTuple):
    place: str
    case: Case
    # By the name of the column.
    faults: dict[str, str]
    has_message_cell: bool


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would spend a third of a large load on cases that all stay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def load_dataset(project: Project, contract: Contract, rows: list[Any] | None = None) -> Dataset:
    """Read the project's cases, or `rows` in place of its file."""
    settings, references = project.settings.experiment, FileReferences(project)
    columns = Columns(contract, settings.columns, references)
    file = DatasetFile(project.files, project.dataset_path, columns, Problems())
    file.limit_cases(len(rows or ()))
    dataset = _Reader(file, contract, settings).read(
        read_rows(file) if rows is None else numbered(rows)
    )
    dataset.files = references.paths
    return dataset


class _Reader:
    def __init__(self, file: DatasetFile, contract: Contract, settings: ExperimentSettings) -> None:
        self._file = file.name
        self._has_nulls = file.path.suffix.lower() not in NULL_IS_BLANK
        self._contract = contract
        self._settings = settings
        self._problems = file.problems
        self._columns = file.columns
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        self._found: dict[str, Column | None] = {}
        self._first_row: dict[str, Any] = {}
        self._places_of: dict[str, list[str]] = defaultdict(list)

    def read(self, rows: Iterable[Row]) -> Dataset:
        parsed = list(self._parsed(rows))
        skips_empty = self._settings.skip_empty_messages
        # Asked to skip empty messages, a set that has messages skips a case without the key too.
        needs_message = skips_empty and any(row.has_message_cell for row in parsed)
        _make_ids(parsed, needs_message)
        cases, excluded, empty, unchecked = [], [], [], []
        unwanted = set(self._settings.exclude_cases)
        places: dict[str, str] = {}
        for row in parsed:
            place, case = row.place, row.case
            if (first := places.setdefault(case.id, place)) != place:
                self._report(place, f"has the Id {case.id}, and so has {first}. Change one")
            is_empty = not case.message.strip() and _is_empty(row, needs_message)
            if case.id in unwanted or (is_empty and skips_empty):
                excluded.append(case.id)
                continue
            if is_empty:
                empty.append(f"{place} ({case.id})")
            else:
                cases.append(case)
                if not (case.expected or row.faults or self._is_checked(case)):
                    unchecked.append(f"{place} ({case.id})")
            for fault in row.faults.values() or (() if is_empty else self._contradictions(case)):
                self._report(f"{place} ({case.id})", fault)

        labels = self._unscored_labels(cases)
        # A rubric or a label shows that the cases were meant to be scored.
        expects_nothing = len(unchecked) == len(cases) and not (labels or self._contract.rubrics)
        # A misspelled column is the cause, and is reported once rather than on every row.
        if unchecked and not expects_nothing and None not in self._found.values():
            self._places_of[self._how_to_expect(labels, cases[0])] = unchecked
        self._problems.extend(self._faults())
        if places:
            self._check_settings(places.keys(), empty)
        if not cases and not self._problems:
            self._problems.append(f"{self._file}: holds no case to run. Add at least one.")
        self._problems.raise_any()
        own, expectations = [], []
        for written, column in self._found.items():
            if column and (is_expectation(as_text(written)) or is_expectation(column.name)):
                expectations.append(as_text(written))
            elif column and column.is_own:
                own.append(as_text(written))
        return Dataset(
            cases,
            excluded,
            tuple(own),
            tuple(expectations),
            unscored_labels=labels,
            expects_nothing=expects_nothing,
        )

    def _parsed(self, rows: Iterable[Row]) -> Iterator[_Parsed]:
        lift = self._columns.nested.lifted if self._columns.nested else None
        try:
            for place, row in rows:
                if isinstance(row, list) and self._columns.positions:
                    row = {str(position): cell for position, cell in enumerate(row, 1)}
                if isinstance(row, dict):
                    self._first_row = self._first_row or row
                    yield self._parse(place, lift(row) if lift else row)
                else:
                    self._report(place, "should be a set of keys and values")
        except InputError as error:
            raise InputError(*self._problems, *self._faults(), *error.problems) from error

    def _parse(self, place: str, row: dict[str, Any]) -> _Parsed:
        case, faults = Case(), {}
        layout, has_message_cell = self._layout(place, tuple(row))
        for column, cell in zip(layout, row.values(), strict=True):
            # `is_blank`, without a call for each cell.
            is_filled = cell.strip() if isinstance(cell, str) else cell is not None
            if column and (
                is_filled
                or column.is_own
                or (cell is None and column.takes_null and self._has_nulls)
            ):
                try:
                    column.fill(case, cell)
                except ValueError as error:
                    faults[column.name] = f"{column.name} {error}"
        return _Parsed(place, case, faults, has_message_cell)

    def _layout(self, place: str, keys: tuple[str, ...]) -> _Layout:
        if keys not in self._layouts:
            layout = [self._column(place, key) for key in keys]
            names = Counter(squash(column.name) for column in layout if column)
            self._layouts[keys] = layout, "usermessage" in names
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
        if case.must_contain and not contract.text_field:
            yield "has MustContainKeywords, but no field to seek them in. Set Contract.TextField"
        if case.should_refuse is None and not case.required_citations:
            return
        checks = {c.check for rubric in contract.rubrics for c in rubric.criteria_for(case)}
        if case.should_refuse is not None and not checks & {"refuses_when_expected", "judge"}:
            yield "has ShouldRefuse, which no rubric checks. Add one to Contract.Rubrics"
        if case.required_citations and "cites_required" not in checks:
            yield "has RequiredCitations, which no rubric checks. Add Sources and their rubric"
        for name in case.required_citations:
            if case.sources and fold_label(name) not in map(fold_label, case.sources):
                yield f"requires {name}, which is not in Sources. {suggestion(name, case.sources)}"

    def _is_checked(self, case: Case) -> bool:
        """Whether a case with no expected field says anything else of its answer."""
        return bool(
            case.must_contain
            or case.forbidden
            or case.expected_tool_calls is not None
            or self._contract.checks
            or any(rubric.criteria_for(case) for rubric in self._contract.rubrics)
            or case.column("Criteria")
        )

    def _unscored_labels(self, cases: list[Case]) -> dict[str, str]:
        mapped, nested = set(map(squash, self._settings.columns)), self._columns.nested
        own = [column.name for column in self._found.values() if column and column.is_own]
        own = [name for name in own if squash(name) not in mapped and not nested.is_parent(name)]
        fields = list(self._contract.fields)
        filled = [
            name
            for name in label_columns(own, fields)
            if any(case.other.get(name, "").strip() for case in cases)
        ]
        unscored = [f for f in fields if filled and not any(f in case.labels for case in cases)]
        return label_columns(filled, unscored)

    def _how_to_expect(self, labels: dict[str, str], case: Case) -> str:
        if labels:
            column, field = next(iter(labels.items()))
            return (
                f"expects nothing, though {column} looks like a label. {how_to_map(column, field)}"
            )
        names = [expected_column(field) for field in self._contract.fields]
        own = f". Yours are {listing(list(case.other))}" if case.other else ""
        if self._columns.positions:
            own += ". Remove any title row, since a file mapped by position has only cases"
        return (
            f"expects nothing. Give it keywords or one of {listing(names, 3)}, or map a column "
            f'of yours in Experiment.Columns: {{"{names[0]}": "its name"}}{own}'
        )

    def _check_settings(self, ids: Iterable[str], empty: list[str]) -> None:
        keys = [storable(str(key)) for key in self._found]
        for ours, theirs in self._settings.columns.items():
            if squash(theirs) not in map(squash, keys):
                known = {*keys, *map(storable, paths_in(self._first_row))}
                hint = suggestion(theirs, known)
                if theirs.isdigit():
                    hint += " In a file with no header, map every column by its position, from 1."
                fault = f'has no column "{theirs}". {hint}'
                self._problems.append(f"Experiment.Columns.{ours}: {self._file} {fault}")
        if len({squash(name) for name in self._settings.columns.values()}) < len(
            self._settings.columns
        ):
            self._problems.append("Experiment.Columns: maps one column twice. Keep one.")
        for unknown in sorted(set(self._settings.exclude_cases).difference(ids)):
            self._problems.append(
                f"Experiment.ExcludeCases: {self._file} has no case {unknown}. Correct the id."
            )
        if empty:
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


def _is_empty(row: _Parsed, needs_message: bool) -> bool:
    """Whether a row without a message should have one, and gives the model nothing to answer."""
    if not (row.has_message_cell or needs_message):
        return False
    turns = row.case.turns
    awaits_answer = turns and (
        turns[-1]["role"] == "tool"
        or (turns[-1]["role"] == "user" and turns[-1]["content"].strip())
    )
    return not awaits_answer and "UserMessage" not in row.faults


def _make_ids(parsed: list[_Parsed], needs_message: bool) -> None:
    """Give an id to each case that has none. Equal questions are numbered in no file order."""
    alike = defaultdict(list)
    for row in parsed:
        if not row.case.id:
            with_columns = not row.case.message and not _is_empty(row, needs_message)
            alike[row.case.made_id(with_columns)].append(row.case)
    for made, cases in alike.items():
        for number, case in enumerate(sorted(cases, key=Case.hash) if cases[1:] else cases, 1):
            case.id = made if number == 1 else f"{made}-{number}"
