"""Parquet, Arrow, JSON Lines and JSON as tables. The fields of a nested record become columns too."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shotcast.core.errors import InputError
from shotcast.core.files import Text, damaged, reading
from shotcast.core.limits import check_limit
from shotcast.data.read import label_studio, names
from shotcast.data.read.table import Table, is_missing

_CHUNK_ROWS = 1024


def _short_names(dotted: list[str]) -> dict[str, str]:
    """`label` for `metadata.label`, unless that would be ambiguous. Parts are joined by NUL until here."""
    ends = {name: name.rpartition("\0")[2] for name in dotted}
    times = Counter(ends.values())
    return {name: end if times[end] == 1 else name.replace("\0", ".") for name, end in ends.items()}


def read_columnar(path: Path, kind: str) -> Table:
    with reading(path, pa.ArrowException, UnicodeError):
        with pa.memory_map(str(path)) as mapped:  # which keeps no file open, of a thousand shards
            content = mapped.read_buffer()
        if kind == "parquet":
            source = path if len(content) > 1 << 24 else content
            file = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
            schema, rows = file.schema_arrow, file.metadata.num_rows
        else:
            whole = (pa.ipc.open_file if content[:6] == b"ARROW1" else pa.ipc.open_stream)(content).read_all()
            schema, rows = whole.schema, len(whole)
    check_limit("rows", rows)
    classes = {}
    with suppress(LookupError, TypeError, ValueError, AttributeError):  # where Hugging Face keeps the names of classes
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        features = {name: about[0] if isinstance(about, list) else about for name, about in features.items()}
        features = {name: about.get("feature", about) for name, about in features.items()}
        classes = {name: pa.array(about["names"]) for name, about in features.items() if "names" in about}

    def chunks(name: str) -> Iterator[pa.Array]:
        outer, _, inner = name.partition("\0")
        seen = 0
        with reading(path, pa.ArrowException):
            batches = file.iter_batches(_CHUNK_ROWS, columns=[outer]) if kind == "parquet" else None
            for chunk in whole[outer].chunks if batches is None else (batch.column(0) for batch in batches):
                chunk = chunk.flatten()[chunk.type.get_field_index(inner)] if inner else chunk
                chunk.validate(full=True)
                seen += len(chunk)
                if seen > rows:
                    break
                chunk = _named(chunk, classes[name]) if name in classes else chunk
                yield chunk.storage if isinstance(chunk, pa.ExtensionArray) else chunk
        if seen != rows:
            raise damaged(path, f"it claims {rows:,} rows, which {outer!r} does not have")

    found: list[str] = []
    for field in schema:
        nested = pa.types.is_struct(field.type) and field.type.get_field_index("bytes") < 0
        found += [f"{field.name}\0{inner.name}" for inner in field.type] if nested else [field.name]
    return Table(path, {short: partial(chunks, name) for name, short in _short_names(found).items()}, rows=rows)


def _named(numbers: pa.Array, classes: pa.Array) -> pa.Array:
    """Class numbers, or lists of them, as names. -1 stands for no label."""
    if pa.types.is_list(numbers.type):
        offsets = pa.array(numbers.offsets.to_numpy())
        return pa.ListArray.from_arrays(offsets, _named(numbers.values, classes), mask=numbers.is_null())
    return (
        classes.take(pc.if_else(pc.less(numbers, 0), None, numbers)) if pa.types.is_integer(numbers.type) else numbers
    )


def _is_record(value: Any) -> bool:
    """An object, or a list such as [text, label]. A vector is neither."""
    pair = isinstance(value, list) and len(value) > 1 and isinstance(value[0], list) != isinstance(value[-1], list)
    return isinstance(value, dict) or pair or (isinstance(value, list) and len(value) > 1 and str in map(type, value))


def _flat(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(record, dict):
        record = {f"column {index}": cell for index, cell in enumerate(record if _is_record(record) else [record], 1)}
    for name, value in record.items():
        if isinstance(value, dict) and value.keys() == {"choices"}:  # as Label Studio writes several
            value = value["choices"]
        if isinstance(value, list) and value and isinstance(value[0], float):
            with suppress(TypeError, ValueError, OverflowError):  # a quarter of the memory of the list
                value = np.array(value, np.float64)
        yield from _flat(value, f"{prefix}{name}\0") if isinstance(value, dict) else [(f"{prefix}{name}", value)]


def _parse(path: Path, text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{path}, line {line:,}: not JSON ({getattr(error, 'msg', error)}), or the file is cut short. "
            "Give one whole JSON object on each line."
        ) from error


def _like_headings(keys: Collection[str]) -> tuple[bool, bool, int]:
    """Columns, as against rows, have the usual names, or are not just numbered, or else are the fewer."""
    return any(names.plain_name(key) in names.KNOWN for key in keys), not all(map(str.isdigit, keys)), -len(keys)


def _records(path: Path, whole: Any, splits: list[str]) -> list[Any]:
    """The records of a list, an object of columns, what pandas writes, or lists under keys, which fill `splits`."""
    if not isinstance(whole, dict) or not whole:
        return whole if isinstance(whole, list) else [whole]
    parts = list(whole.values())
    if all(isinstance(whole.get(key), list) for key in ("columns", "data")):
        with reading(path, TypeError, ValueError):
            return [dict(zip(map(str, whole["columns"]), row, strict=True)) for row in whole["data"]]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if _like_headings(parts[0]) > _like_headings(whole):
            return [{"index": key} | record for key, record in whole.items()]
        return [{"index": key} | {name: part[key] for name, part in whole.items()} for key in parts[0]]
    lists = {key: part for key, part in whole.items() if isinstance(part, list) and part and _is_record(part[0])}
    if len(lists) < len(parts) and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(whole, row, strict=True)) for row in zip(*parts, strict=True)]
    if len(lists) > 1:
        if not all(map(names.splits, lists)):
            raise InputError(f"{path} has rows under {names.quoted(lists)}. Save one of them as a file of its own.")
        splits += [names.split_of(key) for key, part in lists.items() for _ in part]
    return list(chain(*lists.values())) or [whole]


def as_chunks(values: Any) -> list[pa.Array]:
    """A list, or a column of a DataFrame."""
    try:
        column = pa.array(values)
        return column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    except (pa.ArrowException, OverflowError, UnicodeError):  # mixed types are read as text, as in a CSV
        texts = (value.tolist() if isinstance(value, np.ndarray) else value for value in values)
        cells = [None if is_missing(text) else str(text).encode(errors="replace") for text in texts]
        return [pa.array(cells, pa.large_string())]


def read_json(text: Text) -> Table:
    path, splits = text.path, list[str]()
    filled = ((number, line.strip()) for number, line in enumerate(text, 1) if line.strip())
    first = list(islice(filled, 2))
    records: Iterator[tuple[Any, Any]]
    if len(first) == 2 and not first[0][1].endswith(("[", "{", ",")):
        records = ((number, _parse(path, line, number)) for number, line in chain(first, filled))
    else:
        records = ((None, record) for record in _records(path, _parse(path, "".join(text), 1), splits))
    columns: dict[str, list[Any]] = {}
    lines: list[Any] = []
    for line, record in records:
        for row in label_studio.flattened(record):
            for name, value in _flat(row):
                column = columns.setdefault(name, [])
                column += [None] * (len(lines) - len(column)) + [value]
            lines.append(line)
    readers: dict[str, Any] = {}
    for name, short in _short_names(list(columns)).items():
        values = columns.pop(name)
        readers[short] = partial(list, as_chunks(values + [None] * (len(lines) - len(values))))
    rows = len(lines) if readers else 0
    return Table(path, readers, "field", lines if any(lines) else None, text.caveats, rows, splits=splits)
