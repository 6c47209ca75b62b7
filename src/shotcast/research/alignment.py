"""Putting several encoders' embeddings of the same examples into one row order."""

import numpy as np

from shotcast.core.errors import InputError, count, listing
from shotcast.data.dataset import first_alike
from shotcast.data.embeddings import Embeddings


def align(candidates: dict[str, Embeddings]) -> dict[str, Embeddings]:
    """Rows are matched by id where both sides have ids, and by position otherwise."""
    first = next((name for name, found in candidates.items() if found.ids is not None), next(iter(candidates)))
    aligned = {name: _reordered(found, name, candidates[first], first) for name, found in candidates.items()}
    groupings = {name: first_alike(found.groups) for name, found in aligned.items() if found.groups is not None}
    for name, grouping in groupings.items():
        leader = next(iter(groupings))
        if not np.array_equal(grouping, groupings[leader]):
            raise InputError(f"{leader} and {name} group their rows differently. Give both the same group column.")
    return aligned


def _reordered(other: Embeddings, name: str, reference: Embeddings, first: str) -> Embeddings:
    if reference.ids is not None and other.ids is not None:
        wanted, ids = _texts(reference.ids), _texts(other.ids)
        odd = sorted(set(wanted.tolist()) ^ set(ids.tolist()))
        if odd:
            raise InputError(
                f"{first} and {name} hold different rows: {count(len(odd), 'id')} in only one of them "
                f"({listing(odd)}). Embed the same examples with each encoder."
            )
        if not np.array_equal(wanted, ids):
            other = other.take(np.argsort(ids)[np.argsort(np.argsort(wanted))])
    elif len(other) != len(reference):
        raise InputError(
            f"{first} has {len(reference):,} rows and {name} has {len(other):,}. "
            "Embed the same examples with each encoder."
        )
    wrong = np.flatnonzero(_texts(reference.labels) != _texts(other.labels))
    if wrong.size:
        raise InputError(
            f"{first} and {name} give different labels to {count(wrong.size, 'row')} ({listing(wrong)}). "
            "Keep the same examples in the same order, or give the rows ids."
        )
    if not np.array_equal(reference.roles, other.roles):
        raise InputError(f"{first} and {name} give their rows different roles. Give both the same role column.")
    return other


def _texts(names: np.ndarray) -> np.ndarray:
    """Of any width, so that one long name does not widen every row."""
    return names.astype(np.dtypes.StringDType())
