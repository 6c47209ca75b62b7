"""Stored embeddings: safetensors, with a version and no pickle."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.backend import to_host
from shotcast.core.caveats import Caveat
from shotcast.core.containers import read_versioned, write_versioned
from shotcast.core.errors import InputError
from shotcast.core.result_files import plain
from shotcast.core.versions import Format
from shotcast.data.checks import of_one_kind
from shotcast.data.dataset import ROLES, Dataset
from shotcast.data.places import CLASS_NAME, LINE
from shotcast.data.provenance import read_provenance
from shotcast.data.rounds import Rounds
from shotcast.data.rows import UNLABELLED, Rows
from shotcast.data.tags import TagSet

_PER_ROW = ("ids", "groups", "examples")


def _with_roles(details: dict[str, Any]) -> dict[str, Any]:
    """In version 1 every row is labelled and random. Its later files also name their columns and kinds of caveat."""
    return {"roles": None, "rounds": {}, "unlabelled": None, "columns": None, "caveat_kinds": None} | details


def _with_repeats(details: dict[str, Any]) -> dict[str, Any]:
    kinds = details["caveat_kinds"] or [("note", "rows")] * len(details["caveats"])
    return details | {"repeats": False, "tests_inferred": False, "caveat_kinds": kinds}


EMBEDDINGS = Format("shotcast-embeddings", [_with_roles, _with_repeats])


def _per_row(data: Dataset, rows: np.ndarray) -> dict[str, Any]:
    examples = [data.examples[row] for row in rows] if data.examples else []
    found: dict[str, Any] = {"examples": examples if any(examples) or len(examples) == len(data) else None}
    for key, names in (("ids", data.ids), ("groups", data.group_names)):
        given = [] if names is None else names[rows].tolist()
        filled = [f"{key[:-1]} {row}" if name is None else name for row, name in zip(rows, given, strict=False)]
        found[key] = plain(of_one_kind(filled)) if any(name is not None for name in given) else None
    return found


def _lines(data: Dataset) -> np.ndarray | None:
    """Each row's line in the file that was embedded; 0 for a row from elsewhere, and -1 for a class's name."""
    if data.places is None:
        return None
    kinds, embedded = data.places["kind"], Path(data.provenance.data or "").name
    lines = np.where((kinds == LINE) & (data.places["file"] == embedded), data.places["number"], 0)
    lines[kinds == CLASS_NAME] = -1
    return lines if lines.any() else None


def write_dataset(data: Dataset, path: str | PathLike[str]) -> None:
    """The labelled rows come first in `features`, and have `codes`. Any further rows are unlabelled."""
    labelled, pool = np.flatnonzero(data.known), np.flatnonzero(~data.known)
    details = _per_row(data, labelled) | {
        "classes": plain(data.task.values),
        "roles": [ROLES[role] for role in data.roles[labelled]] if data.roles[labelled].any() else None,
        "rounds": plain(data.rounds),
        "repeats": data.repeats,
        "tests_inferred": data.tests_inferred,
        "unlabelled": _per_row(data, pool) if len(pool) else None,
        "columns": data.columns,
        "caveats": data.caveats,
        "caveat_kinds": [(caveat.kind, caveat.about) for caveat in data.caveats],
        "provenance": plain(data.provenance),
    }
    parts = [to_host(data.features.whole.view(rows)) for rows in (labelled, pool) if len(rows)]
    features = np.concatenate(parts) if len(parts) > 1 else parts[0]
    arrays = {"features": features, "codes": data.labels[labelled].astype("u4")}
    if (lines := _lines(data)) is not None:  # a reader that does not know this array passes over it
        arrays["lines"] = lines[np.append(labelled, pool)]
    if data.tuned_on is not None:
        arrays["tuned_on"] = data.tuned_on[np.append(labelled, pool)]
    try:
        write_versioned(path, EMBEDDINGS, arrays, details)
    except TypeError as error:
        raise InputError(f"Cannot write {path}: {error}. Keep the provenance's settings to JSON values.") from error


def read_embeddings(path: Path) -> Rows:
    with read_versioned(path, EMBEDDINGS) as (arrays, details):
        features, codes, pool = arrays["features"], arrays["codes"], details["unlabelled"] or {}
        rest = len(features) - len(codes) if pool else 0

        def column(ours: Any, theirs: Any) -> np.ndarray | None:
            if ours is None and theirs is None:
                return None
            return np.array((ours or [None] * len(codes)) + (theirs or [None] * rest), object)

        ids, groups, examples = (column(details[name], pool.get(name)) for name in _PER_ROW)
        kinds, values = details["caveat_kinds"], details["classes"]
        roles = column(details["roles"] or ["random"] * len(codes), [UNLABELLED] * rest)
        labels = np.array([TagSet.of(**each) if isinstance(each, dict) else each for each in values], object)[codes]
        return Rows(
            features,
            column(labels.tolist() or None, None),
            ids,
            groups,
            None if examples is None else examples.tolist(),
            read_provenance(details["provenance"]),
            tuple(Caveat(kind, text, about) for text, (kind, about) in zip(details["caveats"], kinds, strict=True)),
            lines=arrays["lines"].tolist() if "lines" in arrays else None,
            roles=roles if details["roles"] or pool else None,
            rounds=Rounds(**details["rounds"]),
            repeats=details["repeats"],
            tests_inferred=details["tests_inferred"],
            columns=details["columns"] and tuple(details["columns"]),
            tuned_on=arrays["tuned_on"].astype(bool) if "tuned_on" in arrays else None,
        )
