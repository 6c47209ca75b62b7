"""Stored embeddings: safetensors, with a version and no pickle."""

from dataclasses import replace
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
from shotcast.data.embeddings import Embeddings, Provenance, Rounds, Unlabelled
from shotcast.data.rows import UNLABELLED, Rows

_PER_ROW = ("ids", "groups", "examples")


def _with_roles(details: dict[str, Any]) -> dict[str, Any]:
    """In version 1 every row is labelled and random. Its later files also name their columns and kinds of caveat."""
    return {"roles": None, "rounds": {}, "unlabelled": None, "columns": None, "caveat_kinds": None} | details


EMBEDDINGS = Format("shotcast-embeddings", [_with_roles])


def read_provenance(stored: dict[str, Any]) -> Provenance:
    return replace(Provenance(**stored), source_classes=tuple(stored["source_classes"]))


def _per_row(rows: Embeddings | Unlabelled | None) -> dict[str, Any]:
    return {name: plain(getattr(rows, name, None)) for name in _PER_ROW}


def write_embeddings(emb: Embeddings | Unlabelled, path: str | PathLike[str]) -> None:
    """The labelled rows come first in `features`, and have `codes`. Any further rows are unlabelled."""
    labelled, pool = (emb, emb.unlabelled) if isinstance(emb, Embeddings) else (None, emb)
    roles = labelled.roles.tolist() if labelled and (labelled.roles != "random").any() else None
    details = _per_row(labelled) | {
        "classes": labelled.classes if labelled else (),
        "roles": roles,
        "rounds": plain(labelled.rounds) if labelled else {},
        "unlabelled": pool and _per_row(pool),
        "columns": emb.columns,
        "caveats": emb.given_caveats,
        "caveat_kinds": [(caveat.kind, caveat.about) for caveat in emb.given_caveats],
        "provenance": plain(emb.provenance),
    }
    parts = [to_host(rows.features) for rows in (labelled, pool) if rows]
    codes = np.asarray(labelled.codes if labelled else (), np.uint32)
    arrays = {"features": np.concatenate(parts) if len(parts) > 1 else parts[0], "codes": codes}
    try:
        # An older release has to refuse roles, or it would fit on test rows. The rest it reads rightly.
        write_versioned(path, EMBEDDINGS, arrays, details, None if roles or pool else 1)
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
        kinds = details["caveat_kinds"] or [("note", "rows")] * len(details["caveats"])
        roles = column(details["roles"] or ["random"] * len(codes), [UNLABELLED] * rest)
        labels = np.array(details["classes"], object)[codes]
        return Rows(
            features,
            column(labels.tolist() or None, None),
            ids,
            groups,
            None if examples is None else examples.tolist(),
            read_provenance(details["provenance"]),
            tuple(Caveat(kind, text, about) for text, (kind, about) in zip(details["caveats"], kinds, strict=True)),
            roles=roles if details["roles"] or pool else None,
            rounds=Rounds(**details["rounds"]),
            columns=details["columns"] and tuple(details["columns"]),
        )
