"""Signs, in the rows themselves, that a figure on them may mislead. Each costs at most one pass over the rows."""

from __future__ import annotations

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from shotcast.core.backend import take_rows, to_host
from shotcast.core.caveats import Caveat
from shotcast.core.errors import count, listing
from shotcast.core.results import Label
from shotcast.data.near_copies import NEAR_COPIES, originals, share_with_near_copies

if TYPE_CHECKING:
    from shotcast.data.embeddings import Embeddings

_NO_LABEL = (
    r"-1(\.0)?|-100(\.0)?|-9{2,}(\.0)?|nan|none|null|nil|#?n/a|<?na>?|\\n|\?+|-+|unknown|unlabell?ed|missing|todo|tbd"
)


def signs(emb: Embeddings) -> list[Caveat]:
    found = [*lookalike_caveats(emb.classes), *placeholder_caveats(emb.classes), *compound_caveats(emb.classes)]
    first = originals(emb.features)
    found += duplicate_caveats(emb, first) + (near_copy_caveats(emb, first) or order_caveats(emb))
    return found + scale_caveats(emb)


def _quoted(names: Sequence[Label]) -> str:
    return listing(repr(name if len(str(name)) <= 60 else f"{str(name)[:60]}...") for name in names)


def lookalike_caveats(classes: Sequence[Label]) -> list[Caveat]:
    spellings = defaultdict(list)
    for name in classes:
        text = re.sub(r"\s|(?<=[^\W\d])[-_](?=[^\W\d])", "", str(name).casefold())
        spellings[re.sub(r"^\+?(-?\d+)(?:[.,]0*)?$", r"\1", text)].append(name)
    alike = [" / ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]
    text = "Some labels differ only in case or spaces, or in how they are written, and are treated as different classes"
    return [Caveat("alike_labels", f"{text}: {listing(alike)}.")] if alike else []


def placeholder_caveats(classes: Sequence[Label]) -> list[Caveat]:
    """Values that usually stand for no label. -1 beside 1 alone is a class, and so is NA among codes such as EU."""
    names = [str(name) for name in classes]
    coded = any(re.fullmatch(r"[A-Z]{2,4}|0\d+", name) for name in names if name != "NA")
    odd = [name for name in names if re.fullmatch(_NO_LABEL, name.strip().casefold()) and not (coded and name == "NA")]
    if not odd or {name.lstrip("+").removesuffix(".0") for name in names} == {"-1", "1"}:
        return []
    text = f"{_quoted(odd)} counts as a class. If it stands for no label, give --no-label={shlex.quote(odd[0])}"
    return [Caveat("placeholder_label", f"{text} (no_label in Python).")]


def compound_caveats(classes: Sequence[Label]) -> list[Caveat]:
    """Labels whose parts are all classes, or are set off as in a list and all occur in other labels."""
    names = {str(name) for name in classes}
    listed = {name: {part.strip(" '\"") for part in re.split(r"[;,|+]", name.strip("[](){}"))} for name in names}
    times = Counter(part for parts in listed.values() for part in parts)
    found = [
        name
        for name, parts in sorted(listed.items())
        if (len(parts) > 1 and (all(times[part] > 1 for part in parts) or (re.search("[;|]", name) and parts & names)))
        or (len(words := set(re.split(r"[\s/&]+", name))) > 1 and words <= names)
    ]
    text = (
        f"Some cells seem to hold several labels, and each mixture counts as a class of its own: {_quoted(found)}. "
        "Keep one label a row, or make a yes-or-no column for each label."
    )
    return [Caveat("several_labels", text)] if found else []


def duplicate_caveats(emb: Embeddings, first: np.ndarray) -> list[Caveat]:
    conflicts = emb.codes != emb.codes[first]
    apart = first != np.arange(len(emb)) if emb.groups is None else emb.groups != emb.groups[first]
    if not (repeats := np.flatnonzero(apart | conflicts).tolist()):
        return []
    other_label = f", {conflicts.sum():,} of them under another label" if conflicts.any() else ""
    text = (
        f"Duplicates of an earlier row: {count(len(repeats), 'row')} ({listing(repeats)}){other_label}. "
        "A copy among the labelled examples makes its twin look easy; remove duplicates, or give them one group."
    )
    return [Caveat("duplicates", text)]


def near_copy_caveats(emb: Embeddings, first: np.ndarray) -> list[Caveat]:
    share, pair = share_with_near_copies(emb.features, emb.codes, emb.groups, first)
    if pair is None:
        return []
    text = (
        f"About {share:.0%} of the rows have near-copies, such as rows {pair[0]:,} and {pair[1]:,} (counting from 0), "
        f"which flatters every accuracy. Give --group the column that they share, or --group {NEAR_COPIES}."
    )
    return [Caveat("near_copies", text)]


def _classmates(emb: Embeddings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample of rows; for each, the next row of its class; and any other row of its class."""
    rng = np.random.default_rng(0)
    order = np.argsort(emb.codes, kind="stable")
    places = np.flatnonzero(np.diff(emb.codes[order]) == 0)
    places = rng.choice(places, min(len(places), 1024, max(32, (1 << 22) // emb.dimensions)), replace=False)
    codes = emb.codes[order[places]]
    starts, sizes = (np.cumsum(emb.counts) - emb.counts)[codes], emb.counts[codes]
    return order[places], order[places + 1], order[starts + (places - starts + rng.integers(1, sizes)) % sizes]


def _squared_gaps(emb: Embeddings, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    ours, theirs = (to_host(take_rows(emb.features, each)).astype(np.float64) for each in (rows, others))
    return (ours - theirs) ** 2


def order_caveats(emb: Embeddings) -> list[Caveat]:
    """Among independent rows, the next row of a class is no nearer than any other, however the classes are sorted."""
    rows, nexts, others = _classmates(emb)
    near, far = (_squared_gaps(emb, rows, each).sum(axis=1) for each in (nexts, others))
    if emb.groups is not None:
        near = np.where(emb.groups[rows] == emb.groups[nexts], far, near)
    wins, losses = np.sum(near < far), np.sum(near > far)
    # A sign test at four standard errors, and an effect that is large enough to matter.
    if wins - losses <= 4 * np.sqrt(wins + losses) or np.mean(near < 0.6 * far) <= 0.5:
        return []
    text = (
        "Neighbouring rows are much more alike than other rows of their class, as in a recording or a log, which "
        "flatters every accuracy. Give --group a column that names each session or stretch of time."
    )
    return [Caveat("neighbours_alike", text)]


def scale_caveats(emb: Embeddings) -> list[Caveat]:
    """Distances ignore the other columns where a few vary far more within a class, as in a table of mixed units."""
    rows, _, others = _classmates(emb)
    if len(rows) < 8:
        return []
    variances = _squared_gaps(emb, rows, others).mean(axis=0)
    order = np.argsort(-variances)[: np.count_nonzero(variances)]
    ranked = variances[order]
    if len(ranked) < 2:
        return []
    shares = np.cumsum(ranked) / ranked.sum()
    # Those above a cliff that leaves a third of the columns below it, or else a handful far above the median.
    cliffs = np.flatnonzero(ranked[:-1] > 100 * ranked[1:])
    loud = max(cliffs[cliffs < 2 * len(ranked) // 3] + 1, default=min(5, np.sum(ranked > 100 * np.median(ranked))))
    if not loud or (shares[0] <= 0.5 and shares[loud - 1] <= 0.9):
        return []
    named = emb.columns is not None and len(emb.columns) == emb.dimensions
    which = listing(repr(emb.columns[place]) if named and emb.columns else place for place in sorted(order[:loud]))
    text = (
        f"Feature{'s' * bool(loud > 1)} {which}{' (counting from 0)' * (not named)} hold{'s' * bool(loud == 1)} "
        f"{shares[loud - 1]:.0%} of the variance within classes, so the heads all but ignore the rest. "
        "If the columns are in different units or scales, standardise them first."
    )
    return [Caveat("loud_columns", text)]
