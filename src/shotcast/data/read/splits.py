"""Inputs that come in splits. The one named `test` is test rows, and the others are pooled."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shotcast.data.read import names
from shotcast.data.rows import Layout, Rows, classes_in


def shard_splits(paths: list[Path]) -> list[str]:
    """Each shard's split, or "". A folder `label=test` names none, and nor does `blood_test.csv` beside `scan.csv`."""
    texts = ["/".join(part for part in path.parts if "=" not in part or part.startswith("split=")) for path in paths]
    found = [names.split_of(text) for text in texts]
    if all(found):
        return found
    return [split if text.casefold().startswith(split) else "" for split, text in zip(found, texts, strict=True)]


def with_test_split(rows: Rows, splits: Sequence[str], blank: list[int], layout: Layout) -> Rows:
    """`splits` has each row's split, and `blank` the rows with no label, which are never test rows."""
    if rows.labels is None or len(set(splits)) < 2:
        return rows
    split = np.array(splits, object)
    labelled = np.ones(len(rows), bool)
    labelled[blank] = False
    named = [name for name in sorted(set(split[labelled])) if names.like(name, names.TEST)]
    test = labelled & np.isin(split, named)
    # Few-shot benchmarks split by class, and no classifier can be tested on classes that it never saw.
    shared = classes_in(rows.labels[test]) & classes_in(rows.labels[labelled & ~test])
    if shared and not layout.further and layout.test is None and layout.role is None:
        choices = (*rows.choices, f"test rows: the split {names.quoted(named)}")
        rows = replace(rows, roles=np.where(test, "test", "random"), tests_inferred=True, choices=choices)
        labelled &= ~test
    pooled = sorted(set(split[labelled]) - {""})
    return replace(rows, choices=(*rows.choices, f"pooled: {names.quoted(pooled)}")) if len(pooled) > 1 else rows
