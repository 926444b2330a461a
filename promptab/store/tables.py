"""A run's Parquet tables. Their columns follow the contract's fields."""

import io
import itertools
import json
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
from pydantic_core import to_json

from promptab.decision.summary import Summary
from promptab.inputs.files import MEGABYTE
from promptab.inputs.prompts.values import for_template
from promptab.records.call import Result
from promptab.records.case import Dataset
from promptab.records.check_result import CheckResult, Kind
from promptab.text import storable

VERSION = "2"
ROWS_PER_GROUP, BYTES_PER_GROUP = 10_000, 16 * MEGABYTE
# Arrow's JSON reader refuses a row of about a megabyte.
LONG_ROW_BYTES = 900_000
TEXT, TEXTS, FLAG = pa.string(), pa.list_(pa.string()), pa.bool_()
COUNT, NUMBER = pa.int64(), pa.float64()

Row = dict[str, Any]

_RESULTS = {
    "run_id": TEXT,
    "variant_id": TEXT,
    "case_id": TEXT,
    "repeat": COUNT,
    "passed": FLAG,
    "response": TEXT,
    "latency_ms": NUMBER,
    "cached": FLAG,
    "notes": TEXT,
    "reasons": TEXTS,
    "structured": FLAG,
    "keyword_coverage": NUMBER,
    "safe": FLAG,
    "missed_keywords": TEXTS,
    "forbidden_found": TEXTS,
    "mode": TEXT,
    "model": TEXT,
    "ending": TEXT,
    "queued": FLAG,
    "prompt_tokens": COUNT,
    "completion_tokens": COUNT,
    "parsed": TEXT,
    "tool_calls": TEXT,
}
# For each kind of check, the columns that its results fill, and from which attribute.
_CHECK_COLUMNS: dict[Kind, dict[str, str]] = {
    "format": {"structured": "passed"},
    "field": {"answer_{}": "answered", "correct_{}": "passed", "credit_{}": "credit"},
    "keywords": {"keyword_coverage": "credit", "missed_keywords": "keywords"},
    "forbidden": {"forbidden_found": "keywords"},
    "rubric": {"score_{}": "credit", "reason_{}": "explanation"},
}
_STANDINGS = {
    "run_id": TEXT,
    "variant_id": TEXT,
    "rank": COUNT,
    "winner": FLAG,
    "role": TEXT,
    "mode": TEXT,
    "model": TEXT,
    "partial": FLAG,
    "cases": COUNT,
    **dict.fromkeys(["passed", "pass_rate", "pass_rate_low", "pass_rate_high"], NUMBER),
    **dict.fromkeys(["structured_output_rate", "keyword_coverage", "safety_pass_rate"], NUMBER),
    **{f"{kind}_latency_ms": NUMBER for kind in ("average", "unqueued", "p50", "p95")},
    "prompt_tokens": COUNT,
    "completion_tokens": COUNT,
    "cost": NUMBER,
}
_CASES = {
    "case_id": TEXT,
    "hash": TEXT,
    "message": TEXT,
    "must_contain": TEXTS,
    "forbidden": TEXTS,
    "tags": TEXTS,
    "critical": FLAG,
    "details": TEXT,
}
_DETAILS = ("history", "variables", "sources", "required_citations", "tools", "other")


def write_tables(
    folder: Path,
    summary: Summary,
    calls: Sequence[Result],
    dataset: Dataset,
    previous: Sequence[Row],
) -> None:
    expected = _each("expected", summary.fields, TEXT)
    scores = _each("score", summary.rubrics, NUMBER)
    compared = _each("answer", summary.fields, TEXT) | _each("correct", summary.fields, FLAG)
    compared |= _each("credit", summary.fields, NUMBER)
    results = _RESULTS | expected | compared | scores | _each("reason", summary.rubrics, TEXT)
    _write(folder / "results.parquet", results, _results(calls, summary))
    if previous:
        _write(folder / "previous.parquet", results, iter(previous))
    standings = _STANDINGS | _each("accuracy", summary.fields, NUMBER) | scores
    _write(folder / "summary.parquet", standings, _standings(summary))
    _write(folder / "cases.parquet", _CASES | expected, case_rows(dataset))


def read_rows(path: Path, columns: Sequence[str] | None = None) -> Iterator[Row]:
    with pyarrow.parquet.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield from file.read_row_group(group, columns).to_pylist()


def _each(prefix: str, names: Iterable[str], kind: Any) -> dict[str, Any]:
    return {f"{prefix}_{name}": kind for name in names}


def _write(path: Path, columns: dict[str, Any], rows: Iterator[Row]) -> None:
    schema = pa.schema(columns, metadata={"promptab_version": VERSION})
    with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for group in _row_groups(rows, schema):
            writer.write_table(group)


def _row_groups(rows: Iterator[Row], schema: Any) -> Iterator[Any]:
    """The rows in order, as tables of bounded size. A long row is a table of its own."""
    lines: list[bytes] = []
    size = 0
    for row in rows:
        line = to_json(row)
        is_long = len(line) > LONG_ROW_BYTES
        if lines and (is_long or len(lines) == ROWS_PER_GROUP or size > BYTES_PER_GROUP):
            yield _from_json(b"\n".join(lines), schema)
            lines, size = [], 0
        if is_long:
            yield _from_long_row(row, schema)
        else:
            lines.append(line)
            size += len(line)
    if lines:
        yield _from_json(b"\n".join(lines), schema)


def _from_json(lines: bytes, schema: Any) -> Any:
    """Parse JSON lines. `pyarrow.array` would take half a second to import pandas."""
    known = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    whole = pyarrow.json.ReadOptions(block_size=len(lines) + 1, use_threads=False)
    return pyarrow.json.read_json(io.BytesIO(lines), whole, known)


def _from_long_row(row: Row, schema: Any) -> Any:
    """A table of one row, whose texts bypass the JSON reader."""
    texts = {
        f.name: _text_column(row[f.name])
        for f in schema
        if f.type in (TEXT, TEXTS) and row.get(f.name) is not None
    }
    rest = _from_json(to_json({name: row[name] for name in row.keys() - texts}), schema)
    columns = [texts.get(name, rest[name]) for name in schema.names]
    return pa.Table.from_arrays(columns, schema=schema)


def _text_column(value: str | Sequence[str]) -> Any:
    """An array that holds one text, or one list of texts."""
    encoded = [text.encode() for text in ([value] if isinstance(value, str) else value)]
    offsets = array("i", itertools.accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    texts = pa.Array.from_buffers(TEXT, len(encoded), buffers)
    if isinstance(value, str):
        return texts
    bounds = pa.py_buffer(array("i", [0, len(encoded)]))
    return pa.Array.from_buffers(TEXTS, 1, [None, bounds], children=[texts])


def _results(calls: Sequence[Result], summary: Summary) -> Iterator[Row]:
    # Many answers have the very same check results.
    score_columns = lru_cache(maxsize=1024)(_score_columns)
    return (result_row(call, summary, score_columns) for call in calls)


def result_row(
    call: Result, summary: Summary, score_columns: Callable[..., Row] | None = None
) -> Row:
    row: Row = {
        "run_id": summary.run_id,
        "variant_id": call.variant.id,
        "case_id": call.case.id,
        "repeat": call.repeat,
        "cached": call.is_cached,
        "mode": summary.mode,
        "notes": "not scored" if call.answer else "no answer",
    }
    for name, label in call.case.labels.items():
        row[f"expected_{name}"] = label
    if answer := call.answer:
        row["response"], row["ending"], row["model"] = answer.text, answer.ending, answer.model
        row["latency_ms"], row["queued"] = answer.latency_ms, answer.queued
        row["prompt_tokens"] = answer.prompt_tokens
        row["completion_tokens"] = answer.completion_tokens
        if answer.tool_calls:
            row["tool_calls"] = storable(answer.tool_calls)
    if score := call.score:
        row |= (score_columns or _score_columns)(score.results)
        row["passed"], row["safe"], row["reasons"] = score.passed, score.is_safe, score.reasons
        if score.parsed is not None:
            row["parsed"] = to_json(score.parsed).decode()
    return row


def _score_columns(results: tuple[CheckResult, ...]) -> Row:
    row: Row = {"notes": "\n".join([result.note for result in results if result.note])}
    for result in results:
        for column, attribute in _CHECK_COLUMNS[result.kind].items():
            row[column.format(result.name)] = getattr(result, attribute)
    return row


def _standings(summary: Summary) -> Iterator[Row]:
    for rank, standing in enumerate(summary.variants, 1):
        low, high = standing.interval or (None, None)
        yield {
            **standing.model_dump(include=set(_STANDINGS)),
            "run_id": summary.run_id,
            "mode": summary.mode,
            "variant_id": standing.id,
            "rank": rank,
            "winner": standing.id == summary.winner,
            "pass_rate_low": low,
            "pass_rate_high": high,
            **{f"accuracy_{name}": rate for name, rate in standing.field_accuracy.items()},
            **{f"score_{name}": score for name, score in standing.rubric_scores.items()},
        }


def case_rows(dataset: Dataset) -> Iterator[Row]:
    for case in dataset.cases:
        details = {name: value for name in _DETAILS if (value := getattr(case, name))}
        if case.variables:
            # Numbers are read as the text that was typed, which JSON would put in quotes.
            details["variables"] = {
                name: value if isinstance(value, str) else for_template(value)
                for name, value in case.variables.items()
            }
        if case.should_refuse is not None:
            details["should_refuse"] = case.should_refuse
        if case.expected_tool_calls is not None:
            details["expected_tool_calls"] = case.expected_tool_calls
        yield {
            "case_id": case.id,
            "hash": dataset.hashes[case.id],
            "message": case.message,
            "must_contain": case.must_contain,
            "forbidden": case.forbidden,
            "tags": case.tags,
            "critical": case.critical,
            "details": json.dumps(details, ensure_ascii=False, default=str) if details else "{}",
            **{f"expected_{name}": label for name, label in case.labels.items()},
        }
