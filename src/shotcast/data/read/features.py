"""Which columns are the features: those that describe the examples, and neither count them nor give labels away."""

import re
from collections.abc import Collection
from itertools import compress

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.data.read import names
from shotcast.data.read.columns import Annotations
from shotcast.data.read.names import like, quoted
from shotcast.data.read.table import NoContentError, Table
from shotcast.data.read.vectors import read_numbers, read_vectors
from shotcast.data.rows import Layout, Rows

# Dates and telephone numbers are runs of digits too, but have neither brackets nor fractions.
_PRINTED_VECTOR = re.compile(r"[\[({]|\d[.,]\d.*[\s,;|].*\d[.,]\d|(\d[\s,;|]+-?){7}", re.DOTALL)
_DECORATED_NUMBER = r"\W{,2}\d[\d.,]*\W{,2}[^\W\d]{,3}"  # $3, (0.5), 12 kg
_SENTENCE = r"(?s).*[^\W\d] \w+ [^\W\d].*"


def feature_columns(table: Table, layout: Layout) -> list[str] | None:
    """The columns that were asked for, or else the one column of vectors. None leaves it to the numbers."""
    asked, usual = table.asked(layout), table.called(names.FEATURES)
    if asked and (table.noun == "array" or not set(map(table.kind, asked)) <= {"text", "image"}):
        return asked
    if table.noun == "array" and len(usual) == 1:
        table.cells(usual[0])  # damage to the features is reported before anything else
        return usual
    found = [name for name in usual if table.kind(name) == "vector"]
    if table.noun == "line" or (asked and (layout.column or not found)):
        raise _no_features(table)
    found = found or [name for name in table.columns if _holds_vectors(table, name)]
    if len(found) > 1:
        raise table.which("features", "--column", found)
    if not found and table.noun == "array":
        for name in table.columns:
            table.cells(name)  # an array that cannot be read is the likelier cause, and says so
        raise InputError(
            f"Found no rows x dimensions array in {table.path}, which holds {quoted(table.columns)}. "
            "Save one vector for each example under the name 'features'."
        )
    return found or None


def _holds_vectors(table: Table, name: str) -> bool:
    if table.kind(name) != "vector" or like(name, names.BOOKKEEPING, names.TOKENS, *names.ANY_LABEL):
        return False
    first = table.head(name)[0]
    if table.noun != "array" and table.called(names.TEXTS) and "." not in str(first):
        return False  # whole numbers beside a text are its tokens, or tags on them
    return not isinstance(first, str) or bool(_PRINTED_VECTOR.search(first))


def read_features(table: Table, columns: list[str] | None, found: Annotations) -> Rows:
    """Beside rows that have labels, those with none may hold anything."""
    labels = found.cells.get("labels")
    labels = labels if labels is not None and len(found.unlabelled) < len(labels) == table.rows else None
    skip = [] if labels is None else found.unlabelled
    used = set(found.used.values()) if found.table.path == table.path else {found.used.get("ids", "")}
    used |= found.further.keys()
    if columns is None:
        rows = _guessed(table, used, labels, skip)
    elif len(columns) == 1 and (table.noun == "array" or table.kind(columns[0]) == "vector"):
        rows = Rows(read_vectors(table, columns[0], set(skip)), columns=tuple(columns))
    elif used.issuperset(columns):
        raise _no_features(table)
    else:
        columns = [name for name in columns if name not in used]
        rows = Rows(read_numbers(table, columns, set(skip)), columns=tuple(columns))
    if table.noun == "array":  # Embeddings checks these, and names the rows as well as this could
        return rows
    bad = np.setdiff1d(np.flatnonzero(~np.isfinite(rows.values).all(axis=1)), skip).tolist()
    if bad:
        first = next(compress(rows.columns or (), ~np.isfinite(rows.values[bad[0]])), (rows.columns or "?")[0])
        raise InputError(
            f"{table.path} has a missing or infinite feature on {table.where(bad)}, first in {first!r}. "
            "Remove those rows or embed them again; if the file is cut short, copy it again."
        )
    return rows


def _guessed(table: Table, used: Collection[str], labels: np.ndarray | None, skip: list[int]) -> Rows:
    """The features among columns of numbers, by their names first and then by what they hold."""
    used = {*used, *table.called(names.LABELS[0] + names.LABELS[1])}
    free = [name for name in table.columns if name not in used and _may_be_measured(table, name)]
    numeric = dict.fromkeys(name for name in free if table.kind(name) in ("number", "whole"))
    # A named series keeps its members that hold no numbers, so that a spoilt dimension is reported, not dropped.
    runs = [run for run in names.series(free) if numeric.keys() & run]
    runs = [[name for name in run if name in numeric or not like(name, names.MADE_UP)] for run in runs]
    answers = {name for run in runs if like(run[0], names.ANSWERS) and len(run) < len(numeric) for name in run}
    runs = [run for run in runs if run[0] not in answers]
    runs = [run for run in runs if like(run[0], names.EMBEDDING)] or runs
    series = [name for run in runs for name in run]
    columns = [name for name in numeric if name not in answers and _is_measured(table, name)]
    columns = series if len(series) > len(columns) / 2 else columns
    examples = table.called((*names.TEXTS, *names.IMAGES)) or "image" in map(table.kind, free)
    if not columns or (examples and not series):
        raise _no_features(table)

    features = read_numbers(table, columns, set(skip))
    whole = np.array([table.kind(name) == "whole" for name in columns])
    declared = {name for name in series if len(runs) == 1 and not like(name, names.MADE_UP, r"\d+")}
    keep = np.ones(len(columns), bool)
    for index in np.flatnonzero(whole & [name not in declared for name in columns]):
        odd_one_out = whole.mean() <= 0.5 or like(columns[index], names.ANSWERS)
        keep[index] = not _is_bookkeeping(features[:, index], labels, skip, odd_one_out)
    columns = list(compress(columns, keep))
    if not columns:
        raise _no_features(table)

    rows = Rows(features if keep.all() else features[:, keep], columns=tuple(columns))
    spelt = {name for name in free if table.kind(name) == "text" and table.mostly(name, _DECORATED_NUMBER)}
    if others := sorted((numeric.keys() | spelt) - set(columns)):
        note = f"These columns of numbers were not taken as features: {quoted(others)}. --column chooses the features."
        rows = rows.noting(Caveat(Kind.COLUMNS_LEFT_OUT, note))
    if not series and (texts := [name for name in free if table.mostly(name, _SENTENCE)]):
        note = f"The features are {quoted(columns)}. To embed {quoted(texts)} instead, give --encoder."
        rows = rows.noting(Caveat(Kind.COLUMNS_LEFT_OUT, note))
    if len(names.series(columns)) > 1:
        note = f"The features are {quoted(columns)}. If one series gives the labels away, choose with --column."
        rows = rows.noting(Caveat(Kind.SEVERAL_SERIES, note))
    return rows


def _is_measured(table: Table, name: str) -> bool:
    """`body_mass_index` is named like an index, but holds fractions."""
    return not like(name, names.BOOKKEEPING) or (like(name, names.MAYBE_MEASURED) and table.kind(name) == "number")


def _may_be_measured(table: Table, name: str) -> bool:
    """False only for what is plainly an index or an id, and so is left out with no caveat."""
    if not like(name, names.BOOKKEEPING) or like(name, names.MAYBE_MEASURED):
        return True
    cells = [float(cell) for cell in table.head(name) if re.fullmatch(r"[-+]?\d*\.?\d+", str(cell).strip())]
    return table.kind(name) == "number" and cells != sorted(cells)


def _no_features(table: Table) -> NoContentError:
    held = table.called((*names.TEXTS, *names.IMAGES))
    return NoContentError(
        f"Found no features in {table.path}, which holds {quoted(table.columns)}. "
        f"To embed {quoted(held) if held else 'its texts or images'}, give --encoder (shotcast.embed in Python); "
        "or name the features with --column."
    )


def _is_bookkeeping(column: np.ndarray, labels: np.ndarray | None, skip: list[int], odd_one_out: bool) -> bool:
    """Whether whole numbers count or identify the rows, or restate the labels."""
    values = np.delete(column, skip)
    distinct = np.unique(values)
    if len(values) < 4 or (values != np.round(values)).any():
        return False
    if len(distinct) == len(values):
        return bool(odd_one_out or np.ptp(distinct) < len(column))
    if not odd_one_out or labels is None or len(distinct) == 1:
        return False
    labels = np.delete(labels, skip)
    return len(set(zip(values, labels, strict=True))) == len(set(labels))
