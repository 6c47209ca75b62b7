"""More labelled rows, after those in hand."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from shotcast.core.backend import to_host
from shotcast.data.checks import as_text
from shotcast.data.embeddings import Embeddings, Rounds, Unlabelled


def extended(
    emb: Embeddings | None,
    more: Unlabelled,
    labels: Sequence[Any],
    roles: Sequence[str],
    unlabelled: Unlabelled | None,
    rounds: Rounds,
    caveats: Iterable[str],
) -> Embeddings:
    """`emb`'s rows, then `more`. Ids and groups that only one side has are made up for the other."""
    parts: list[Any] = [more] if emb is None else [emb, more]
    examples = [rows.examples or [""] * len(rows) for rows in parts]
    return Embeddings(
        np.concatenate([to_host(rows.features) for rows in parts]),
        _one_kind([*(emb.labels.tolist() if emb else ()), *labels]),
        _names([rows.ids for rows in parts], parts, distinct=True),
        _names([rows.groups for rows in parts], parts, distinct=False),
        roles=[*(emb.roles.tolist() if emb else ()), *roles],
        unlabelled=unlabelled,
        rounds=rounds,
        examples=[text for some in examples for text in some] if parts[0].examples else None,
        columns=parts[0].columns,
        provenance=parts[0].provenance,
        caveats=(*parts[0].given_caveats, *caveats),
    )


def _one_kind(values: list[Any]) -> list[Any]:
    return list(map(as_text, values)) if len({isinstance(value, str) for value in values}) > 1 else values


def _names(columns: list[np.ndarray | None], parts: list[Any], distinct: bool) -> list[Any] | None:
    if all(column is None for column in columns):
        return None
    names: list[Any] = []
    for column, rows in zip(columns, parts, strict=True):
        own = [f"row {len(names) + row}" for row in range(len(rows))] if column is None else column.tolist()
        clash = distinct and not set(map(as_text, names)).isdisjoint(map(as_text, own))
        names += [f"added {as_text(name)}" for name in own] if clash else own
    return _one_kind(names)
