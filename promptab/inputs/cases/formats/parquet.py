"""The rows of a Parquet file."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from promptab.errors import InputError
from promptab.inputs.cases.dataset_file import DatasetFile, Row, numbered

ROWS_PER_BATCH = 16_384
# Few, where nothing tells how large they are until they are unpacked.
ROWS_PER_PROBE = 64
_SENT_AS_JSON = {"UserMessage", "History", "Variables", "Tools"}


def read(file: DatasetFile) -> Iterator[Row]:
    content = file.binary()
    try:
        parquet = pyarrow.parquet.ParquetFile(content)
        _check_size(file, parquet, content)
        batches = parquet.iter_batches(ROWS_PER_BATCH, use_threads=False)
        features = _features(parquet)
        yield from numbered(case for batch in batches for case in _cases(file, batch, features))
    except (pa.ArrowException, OSError, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"{file.name}: not a readable Parquet file. Export it again.") from error


def _features(parquet: Any) -> dict[str, Any]:
    """Return the description of each column that Hugging Face's `datasets` stores in a file."""
    try:
        return dict(json.loads(parquet.schema_arrow.metadata[b"huggingface"])["info"]["features"])
    except (LookupError, TypeError, ValueError, RecursionError):
        return {}


def _with_label_names(file: DatasetFile, path: str, feature: Any, value: Any) -> Any:
    """Replace the numbers of class labels with their names, where a name is what is expected."""
    if isinstance(feature, list) and feature:
        feature = feature[0]
    if not isinstance(feature, dict) or feature.get("_type") == "Value":
        return value
    if "_type" in feature and "feature" in feature:
        return _with_label_names(file, path, feature["feature"], value)
    if isinstance(value, dict):
        return {
            k: _with_label_names(file, f"{path}.{k}", feature.get(k), v) for k, v in value.items()
        }
    names = feature.get("names") if feature.get("_type") == "ClassLabel" else None
    if names is not None and not file.columns.takes_label_names(path):
        return value
    if isinstance(value, list):
        return [_with_label_names(file, path, feature, item) for item in value]
    if not (isinstance(names, list) and isinstance(value, int)):
        return value
    if value >= len(names):
        raise InputError(
            f"{file.name}, column {path}: has the label {value}, but the file names only "
            f"{len(names)} labels. Export it again."
        )
    # -1 marks a row with no label.
    return names[value] if value >= 0 else None


def _cases(file: DatasetFile, batch: Any, features: dict[str, Any]) -> Iterator[dict[str, Any]]:
    # pandas adds its index as a column.
    named = zip(batch.schema.names, batch.columns, strict=True)
    columns = {name: _cells(column) for name, column in named if not name.startswith("__index")}
    for name in columns:
        columns[name] = _with_label_names(file, name, features.get(name), columns[name])
        if file.columns.standard_name(name) in _SENT_AS_JSON:
            columns[name] = _as_written(columns[name])
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _as_written(value: Any) -> Any:
    """Undo what one type per column adds: null for the keys of other rows, and 5.0 for 5."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, dict):
        # A turn's content may be null in its own right.
        kept = "content" if "role" in value else None
        return {k: _as_written(v) for k, v in value.items() if v is not None or k == kept}
    return list(map(_as_written, value)) if isinstance(value, list) else value


def _cells(column: Any) -> list[Any]:
    if pa.types.is_floating(column.type):
        # As text, a 32-bit 0.1 stays 0.1. pandas marks a missing value as NaN.
        texts = column.cast(pa.string()).to_pylist()
        return [None if text in (None, "nan") else float(text) for text in texts]
    # Looking for maps takes several times as long.
    options = {"maps_as_pydicts": "strict"} if "map<" in str(column.type) else {}
    return list(column.to_pylist(**options))


def _check_size(file: DatasetFile, parquet: Any, content: Any) -> None:
    """A value is stored once however often it is repeated, so a tiny file can fill the memory."""
    metadata = parquet.metadata
    file.limit_cases(metadata.num_rows)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    file.limit_unpacked(sum(group.total_byte_size for group in groups))
    # This raises for a damaged column, where `group.column` would abort the process.
    parquet.scan_contents(batch_size=ROWS_PER_PROBE)
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    file.limit_unpacked(sum(8 * chunk.num_values for chunk in chunks))
    texts = {chunk.path_in_schema for chunk in chunks if "BYTE_ARRAY" in chunk.physical_type}
    spelled_out = {c.path_in_schema for c in chunks if any("DELTA" in e for e in c.encodings)}
    packed = pyarrow.parquet.ParquetFile(content, read_dictionary=list(texts - spelled_out))
    sizes = (
        _unpacked_size(batch.column(0))
        for path in sorted(texts)
        for batch in packed.iter_batches(
            ROWS_PER_PROBE if path in spelled_out else ROWS_PER_BATCH, columns=[path]
        )
    )
    for size in itertools.accumulate(sizes):
        file.limit_unpacked(size)


def _unpacked_size(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        lengths = pyarrow.compute.binary_length(array.dictionary).take(array.indices)
        return int(pyarrow.compute.sum(lengths).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_unpacked_size, array.flatten()))
    return _unpacked_size(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
