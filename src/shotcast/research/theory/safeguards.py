"""The conditions of a certificate that the embeddings themselves can show to be broken."""

import numpy as np

from shotcast.core.backend import beside, namespace
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing
from shotcast.data.embeddings import Embeddings
from shotcast.learning.learner import Learner
from shotcast.research.episodes.design import on_copies
from shotcast.research.geometry.moments import class_moments

_COLUMNS = 16
"""A mean that matches on this many features is no coincidence."""


class NoGuaranteeError(InputError):
    """The message says which guarantee the data cannot support, and why."""


def no_guarantee(over: str, refusal: InputError) -> Caveat:
    opening = "" if isinstance(refusal, NoGuaranteeError) else f"There is no guarantee for {over.replace('_', ' ')}. "
    return Caveat(Kind.NO_GUARANTEE, f"{opening}{refusal}")


def check_source_classes(emb: Embeddings, over: str) -> list[Caveat]:
    seen = emb.seen_classes
    if seen and over == "new_classes":
        raise NoGuaranteeError(
            f"There is no guarantee for new classes: the encoder was trained on {listing(seen)}. "
            "Keep only classes that it never saw."
        )
    if obstacle := emb.split.why_no_fair_draw():
        raise NoGuaranteeError(f"There is no guarantee for {over.replace('_', ' ')}: {obstacle}")
    if not seen:
        return []
    text = f"The encoder was trained on {listing(seen)}. If it saw these very rows too, the guarantee does not hold."
    return [Caveat(Kind.SEEN_CLASSES, text)]


def check_none_dropped(emb: Embeddings, shots: int) -> None:
    """A class that the encoder collapses looks like copies of one row. To leave it out is to pick the easy classes."""
    lost = np.flatnonzero((emb.counts > shots) & (emb.units.counts <= shots))
    if len(lost) and on_copies(emb):
        raise NoGuaranteeError(
            f"There is no guarantee for new classes: it would leave out {listing(emb.classes[code] for code in lost)}, "
            f"with too few distinct rows for {count(shots, 'shot')}.{on_copies(emb)}"
        )


def check_centring(emb: Embeddings, learner: Learner) -> list[Caveat]:
    """Refuse a centre that was fitted on the evaluated rows, whether it is given or was taken away beforehand."""
    transform = learner.transform
    columns = np.unique(np.linspace(0, emb.dimensions - 1, _COLUMNS).astype(np.intp))
    moments = class_moments(emb.features[:, beside(columns, emb.features)], emb.codes, len(emb.classes))
    means = np.array([moments.counts @ moments.means / len(emb), moments.means.mean(axis=0)])
    spread = np.sqrt(
        (moments.squares.sum() + moments.counts @ ((moments.means - means[0]) ** 2).sum(axis=1)) / len(emb)
    )
    rounding = float(namespace(emb.features).finfo(emb.features.dtype).eps) / 2

    def is_the_mean(vector: np.ndarray) -> bool:
        gaps = np.linalg.norm(means - vector, axis=1)
        return bool(spread > 0 and gaps.min() <= 3e-4 * spread + rounding * np.linalg.norm(vector))

    if transform.center is not None and is_the_mean(transform.center[columns]):
        raise InputError(
            "center is the mean of the evaluated rows, which breaks the guarantee. "
            "Give the mean of other data, such as the encoder's training set, or leave center out."
        )
    if not is_the_mean(np.zeros(len(columns))):
        return []
    if transform.normalize or not learner.head.rule.ignores_offset:
        raise InputError(
            "The features average to zero, so they were centred on these very rows, which breaks the guarantee. "
            "Give the encoder's raw features."
        )
    text = (
        "The features average to zero, so something was fitted on these very rows. Centring alone is harmless with "
        "this head; after scaling, PCA or LDA on these rows, the guarantee does not hold."
    )
    return [Caveat(Kind.CENTRED_FEATURES, text)]
