"""Checks on features and labels as users hand them over."""

import inspect
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.backend import Array, adopt, namespace, on_host, row_slices, to_host
from shotcast.core.errors import InputError, count, listing
from shotcast.core.limits import check_limit
from shotcast.data.tags import as_tags

_LARGEST = 1e70  # fourth moments of anything larger overflow a double


def check_options(given: Iterable[str], *kinds: Any) -> None:
    """Refuse a keyword that is a field of none of these dataclasses."""
    known = [item.name for kind in kinds for item in fields(kind)]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"There is no option {listing(map(repr, unknown))}. The options are {', '.join(known)}.")


def show_options(function: Any, *kinds: Any) -> None:
    """Have `help` and completion show the fields of these dataclasses in place of the function's `**options`."""
    signature = inspect.signature(function)
    own = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
    options = [each for kind in kinds for name, each in inspect.signature(kind).parameters.items() if name not in own]
    function.__signature__ = signature.replace(parameters=[*own.values(), *options])


def check_memory(what: str, needed: int) -> None:
    """Refuse what this machine, container or process could not hold."""
    limits = [needed]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    with suppress(MemoryError):
        if min(limits) >= needed and np.empty(needed, np.uint8).size == needed:  # reserved, and never touched
            return
    raise InputError(
        f"{what} needs {needed / 1e9:,.1f} GB, which is more memory than there is. Give a sample of the rows."
    )


def as_features(values: Any) -> Array:
    """A finite, floating-point rows x dimensions array, without a copy where the input already is one."""
    if hasattr(values, "toarray"):
        raise InputError("The features are a sparse matrix. Make them dense first, with .toarray().")
    try:
        if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
            values = [to_host(row) for row in values]
        features = adopt(values)
        if on_host(features) and features.dtype == object:
            features = np.array(features.tolist(), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("The features are not a table of numbers. Give every row the same length.") from error
    if features.ndim != 2 or 0 in features.shape:
        raise InputError(
            f"The features have shape {tuple(features.shape)}, not (rows, dimensions). "
            "Give one vector for each example: pool or flatten any further axes."
        )
    check_limit("rows", features.shape[0])
    check_limit("dimensions", features.shape[1])
    if on_host(features):
        features = _as_floats(features)
    _check_finite(features)
    return features


def _as_floats(features: np.ndarray) -> np.ndarray:
    if features.dtype.kind not in "fiub":
        raise InputError(f"The features have type {features.dtype}. Give real numbers; text has to be embedded first.")
    if features.dtype not in (np.float16, np.float32, np.float64):
        return features.astype(np.float32 if features.dtype.itemsize <= 2 else np.float64)
    return features


def _check_finite(features: Array) -> None:
    xp = namespace(features)
    bad: list[int] = []
    for rows in row_slices(*features.shape):
        block = features[rows]
        fine = xp.abs(block) < _LARGEST if block.dtype == xp.float64 else xp.isfinite(block)
        if not xp.all(fine):
            bad += (rows.start + np.flatnonzero(~to_host(xp.all(fine, axis=1)))).tolist()
    if bad:
        raise InputError(
            f"The features hold NaN, infinity or a number past {_LARGEST:g} in {count(len(bad), 'row')} "
            f"(counting from 0): {listing(bad, 10)}. Remove those rows or embed them again."
        )


def as_names(what: str, values: Any, rows: int) -> np.ndarray:
    """One string or one integer for each row; or for labels that are tags, a TagSet."""
    tagged = as_tags(values) if what == "labels" else None
    values = tagged[0] if tagged else values
    plain = isinstance(values, list | tuple)  # NumPy would quietly turn a mixed list, NaN included, into text
    names = np.array(values, dtype=object) if plain else to_host(values)
    if names.ndim == 2 and names.shape[1] == 1:
        names = names[:, 0]
    if names.ndim != 1:
        raise InputError(f"The {what} have shape {names.shape}. Give one string or integer for each row.")
    if len(names) != rows:
        raise InputError(f"There are {rows:,} rows of features but {len(names):,} {what}. Give one for each row.")
    if tagged:
        return names
    if names.dtype.kind in "OT" or (names.dtype.kind == "U" and names.itemsize > 1024):
        names = _from_objects(what, names.tolist())
        if names.dtype == object and isinstance(names[0], str):
            return names
    if names.dtype.kind == "S":
        try:
            return np.char.decode(names, "utf-8")
        except UnicodeDecodeError as error:
            raise InputError(f"The {what} are bytes that are not UTF-8. Decode them to strings first.") from error
    if names.dtype.kind == "U":
        return names
    if names.dtype.kind not in "fiub":
        raise InputError(f"The {what} have type {names.dtype}. Give strings or integers.")
    with np.errstate(invalid="ignore"):
        whole = names.astype(np.int64)
    if (wrong := np.flatnonzero(whole != names)).size:
        if names.dtype.kind == "u":  # hashes used as ids
            return names.astype(str)
        raise _missing(what, wrong.tolist())
    return whole


def _from_objects(what: str, values: list[Any]) -> np.ndarray:
    if set(map(type, values)) not in ({str}, {int}):  # the usual cases need no closer look
        values = [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]
        wrong = [row for row, value in enumerate(values) if not isinstance(value, str | bytes | Real) or value != value]
        if wrong:
            raise _missing(what, wrong)
        if len({isinstance(value, Real) for value in values}) > 1:
            raise InputError(f"The {what} mix strings and numbers, so 7 and '7' would merge. Make them all strings.")
    lengths = [len(value) for value in values if isinstance(value, str)]
    # NumPy's own strings are all as wide as the widest.
    wasteful = len(lengths) == len(values) and max(lengths, default=0) * len(lengths) > 8 * sum(lengths) + 2**20
    return np.array(values, object if wasteful else None)


def as_text(name: object) -> str:
    """One spelling for 7, 7.0, "7" and "7.0", by which the names in two files are matched."""
    text = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdigit() else text


def of_one_kind(names: list[Any]) -> list[Any]:
    """As text, where strings and numbers are mixed."""
    return list(map(as_text, names)) if len({isinstance(name, str) for name in names}) > 1 else names


def _missing(what: str, rows: list[int]) -> InputError:
    return InputError(
        f"The {what} are missing, or neither strings nor whole numbers, in {count(len(rows), 'row')} "
        f"(counting from 0): {listing(rows, 10)}. Fill those in or remove the rows."
    )
