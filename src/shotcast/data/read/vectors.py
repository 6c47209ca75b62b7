"""Numbers out of a table: a vector in each cell of one column, or one column for each dimension."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from shotcast.core.errors import InputError
from shotcast.core.limits import check_limit
from shotcast.data.checks import check_memory
from shotcast.data.read.table import WRAPPING, Table


def read_numbers(table: Table, columns: list[str], skip: set[int]) -> np.ndarray:
    """What is no number is refused, but in the rows `skip`, where it is NaN."""
    import pyarrow as pa

    check_limit("dimensions", len(columns))
    decimal_comma = _decimal_comma(table, columns)
    single = all(str(getattr(next(table.chunks(name)), "type", "")) == "float" for name in columns)
    features = np.empty(
        (table.rows or len(table.cells(columns[0])), len(columns)), np.float32 if single else np.float64
    )
    for index, name in enumerate(columns):
        with suppress(pa.ArrowException):
            if not decimal_comma:
                chunks = [pa.array(chunk).cast(pa.float64(), safe=False) for chunk in table.chunks(name)]
                features[:, index] = pa.chunked_array(chunks).to_numpy()
                continue
        features[:, index] = list(_spelled_numbers(table, name, decimal_comma, skip))
    return features


def _decimal_comma(table: Table, columns: list[str]) -> bool:
    """Whether some comma can only be a decimal one. In 1,234 it could also mark the thousands."""
    cells = (cell.strip() for name in columns for cell in table.head(name) if isinstance(cell, str))
    return any(
        cell.count(",") == 1 and "." not in cell and not re.fullmatch(r"\D?[1-9]\d{,2},\d{3}", cell) for cell in cells
    )


def _spelled_numbers(table: Table, name: str, decimal_comma: bool, skip: set[int]) -> Iterator[float]:
    for row, cell in enumerate(table.cells(name).tolist()):
        text = "" if cell is None else str(cell).strip().replace("\u2212", "-")
        try:
            if "_" in text or (decimal_comma and "." in text):
                raise ValueError(text)
            yield float(text.replace(",", ".") if decimal_comma else text) if text else np.nan
        except ValueError:
            if row not in skip:
                raise InputError(
                    f"{table.path}, {table.where([row])}: {cell!r} in {name!r} is not a plain number. Write numbers "
                    "with one kind of decimal mark and no thousands separators, or leave the column out with --column."
                ) from None
            yield np.nan


def _parse_vector(cell: str) -> np.ndarray:
    if "..." in cell:
        raise ValueError("it was printed with '...' in place of most of its numbers; save vector.tolist() instead")
    if sum(map(cell.count, "[({")) != sum(map(cell.count, "])}")):
        raise ValueError("its bracket is not closed, so it was cut short")
    with suppress(ValueError):  # the usual form, several times faster
        if "." in cell:
            return np.array(cell.strip("[] ").replace(",", " ").split(), np.float64)
    text = WRAPPING.sub("", cell).replace("\u2212", "-").strip()
    if "." not in text and re.search(r"\d,\d", text) and re.search(r"[\s;|]", text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    return np.array(re.sub("[,;|]", " ", text).split(), np.float64)


def _blocks(table: Table, name: str, skip: set[int]) -> Iterator[tuple[int, np.ndarray]]:
    """A column of vectors in blocks of rows, each with its first row. Rows with no vector are passed over."""
    start = 0
    for chunk in table.chunks(name):
        even = hasattr(chunk, "value_lengths") and not chunk.null_count and len(chunk.value_lengths().unique()) == 1
        flat = chunk.flatten().to_numpy(zero_copy_only=False) if even else np.empty(0)
        if flat.size and flat.dtype.kind in "fiu":
            yield start, flat.reshape(len(chunk), -1)
        else:
            for row, cell in enumerate(chunk.to_pylist(), start):
                try:
                    vector = _parse_vector(cell) if isinstance(cell, str) else np.array(cell or [], np.float64)
                    if vector.squeeze().ndim > 1:
                        raise ValueError("it is a list of vectors; pool them into one")
                    if vector.size:
                        yield row, vector.reshape(1, -1)
                except (TypeError, ValueError) as error:
                    if row not in skip:
                        cause = f"{name!r} is not a vector of numbers ({error})"
                        raise InputError(f"{table.path}, {table.where([row])}: {cause}.") from error
        start += len(chunk)


def read_vectors(table: Table, name: str, skip: set[int]) -> np.ndarray:
    first = next(table.chunks(name))
    if isinstance(first, np.ndarray):
        if first.ndim != 2:
            raise InputError(
                f"{name!r} in {table.path} has shape {first.shape}, not (rows, dimensions). "
                "Give one vector for each example: pool or flatten any further axes."
            )
        return first
    labelled = (block for row, block in _blocks(table, name, skip) if not skip.issuperset(range(row, row + len(block))))
    model = next(labelled, np.empty((1, 1)))
    width = model.shape[1]
    check_limit("dimensions", width)
    check_memory(f"{name!r} in {table.path}", table.rows * width * model.itemsize)
    features = np.full((table.rows, width), np.nan, model.dtype if model.dtype.kind == "f" else float)
    for row, block in _blocks(table, name, skip):
        if block.shape[1] == width:
            features[row : row + len(block)] = block
        elif not skip.issuperset(range(row, row + len(block))):
            raise InputError(
                f"{table.path}, {table.where([row])}: {name!r} has {block.shape[1]:,} numbers, where earlier rows "
                f"have {width:,}. Give every row a vector of the same length."
            )
    return features
