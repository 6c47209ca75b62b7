"""How good is the classifier that these rows give, where does it fail, and what would more labels buy?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import InputError, count, fraction
from shotcast.core.results import Interval, Label, Result
from shotcast.data.embeddings import Embeddings, Provenance, check_embeddings
from shotcast.learning.heads import Head
from shotcast.learning.learner import as_learner
from shotcast.measuring.figures import Band, ClassFigures, Measured, Mixup, bands, by_class, headline, measured, mixups
from shotcast.measuring.growth import Growth, RowsForecast, RowsNeeded, growth
from shotcast.measuring.outcomes import Evidence
from shotcast.measuring.promises import Acceptance, Guarantee
from shotcast.measuring.rivals import additions, auto_is_better
from shotcast.measuring.safeguards import safeguard


@dataclass(frozen=True)
class Doubt:
    """A row whose label the classifier contradicts with confidence."""

    row: int
    id: Label | None
    label: Label
    predicted: Label
    probability: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Validation(Result):
    """The figures are for random rows when left out, or where there are none, for test rows: see `measured.on`."""

    accuracy: float | None
    """None where there are no such rows, and a caveat says why."""
    interval: Interval | None
    balanced_accuracy: float | None
    balanced_interval: Interval | None
    measured: Measured | None
    """The same figures, with the kind and the number of the rows behind them."""
    classes: dict[Label, ClassFigures]
    confusions: tuple[Mixup, ...]
    """The twenty commonest."""
    suspects: np.ndarray = field(compare=False)
    """Every row but the test rows, the likeliest wrong label first."""
    doubts: tuple[Doubt, ...]
    """The first of them, up to twenty, to which another class is more likely than not."""
    test: Measured | None
    guarantee: Guarantee | None
    acceptance: Acceptance | None
    reliability: tuple[Band, ...]
    """Bins of equal count, by the probability of the predicted class."""
    surest: tuple[Band, ...]
    """Precision against the share of rows that are accepted. It is measured, and no promise."""
    added: dict[str, float]
    """The accuracy that "chosen" rows, such as class names, add to random ones, and that "unlabelled" ones then add."""
    growth: Growth | None
    ahead: RowsForecast | None
    """With 1,000 more random labels, or as many as a forecast was checked for."""
    needed: RowsNeeded | None
    """For `target`."""
    head: Head
    prevalence: str | Mapping[Any, float] | None
    delta: float
    centered: bool
    normalized: bool
    method: Literal["exact", "folds"]
    rows: dict[str, int]
    """How many there are of each role, and "unlabelled"."""
    provenance: Provenance
    caveats: tuple[str, ...]
    _embeddings: Embeddings = field(compare=False)

    def forecast(self, *, rows: int) -> RowsForecast:
        """The accuracy to expect with that many random labelled rows in all."""
        return self._growth().at(rows)

    def rows_needed(self, *, target: float) -> RowsNeeded:
        """The random labelled rows, in all, at which accuracy reaches `target`."""
        return self._growth().needed(fraction("target", target))

    def _growth(self) -> Growth:
        if self.growth is None:
            raise InputError(_NO_FORECAST)
        return self.growth

    def __repr__(self) -> str:
        figures = "not measured"
        if self.accuracy is not None:
            figures = f"accuracy {self.accuracy:.4f} {self.interval}, balanced_accuracy {self.balanced_accuracy:.4f}"
        return f"Validation({self.head} head, {figures}, {count(len(self.caveats), 'caveat')})"


_NO_FORECAST = "There is no forecast: that takes at least ten random rows, or groups, with two of some class."


def validate(
    embeddings: Embeddings,
    *,
    head: str | Head = "auto",
    prevalence: Any = None,
    target: float | None = None,
    min_precision: float | None = None,
    delta: float = 0.05,
    center: Any = None,
    normalize: bool = False,
) -> Validation:
    """Measure the classifier that `FewShotClassifier` fits on these rows with these options.

    `prevalence` is how common the classes will be in use: "equal", or a mapping of shares. Without it, every figure
    supposes the shares in the rows. `target` is an accuracy, and the result says how many rows it takes.
    """
    check_embeddings(embeddings)
    emb, delta = embeddings, fraction("delta", delta)
    target = None if target is None else fraction("target", target)
    min_precision = None if min_precision is None else fraction("min_precision", min_precision)
    learner = as_learner(head, emb.dimensions, center=center, normalize=normalize, prevalence=prevalence)
    evidence = Evidence(emb, learner.fit(emb))
    safeguards = safeguard(evidence, min_precision=min_precision, delta=delta)

    shown = evidence
    if safeguards.calibration and safeguards.calibration != evidence.fitted.scorer.calibration:
        shown = evidence.recalibrated(safeguards.calibration)
    figures, outcomes = safeguards.measured, headline(shown)
    reliability, surest = bands(shown, outcomes)
    curve = growth(evidence, figures) if figures and figures.on == "left_out" else None
    suspects, doubts = _suspects(evidence)  # not `shown`, which the test rows' labels have shaped
    classes = by_class(shown, outcomes)
    ahead = curve.at(curve.now.rows + min(1000, 9 * curve.now.rows)) if curve else None
    caveats: list[str] = [*emb.caveats, *auto_is_better(emb, learner), *safeguards.caveats]
    caveats += ahead.caveats if ahead else [Caveat("no_forecast", _NO_FORECAST, "forecast")]
    rows = {role: int((emb.roles == role).sum()) for role in ("random", "chosen", "test")}
    return Validation(
        accuracy=figures.accuracy if figures else None,
        interval=figures.interval if figures else None,
        balanced_accuracy=figures.balanced_accuracy if figures else None,
        balanced_interval=figures.balanced_interval if figures else None,
        measured=figures,
        classes=classes,
        confusions=mixups(shown, outcomes),
        suspects=suspects,
        doubts=doubts,
        test=measured(evidence, evidence.test),
        guarantee=safeguards.guarantee,
        acceptance=safeguards.acceptance,
        reliability=reliability,
        surest=surest,
        added=additions(evidence),
        growth=curve,
        ahead=ahead,
        needed=curve.needed(target) if curve and target else None,
        head=learner.head,
        prevalence=learner.prevalence,
        delta=delta,
        centered=center is not None,
        normalized=learner.transform.normalize,
        method=evidence.fitted.left_out.method,
        rows=rows | {"unlabelled": len(emb.unlabelled or ())},
        provenance=emb.provenance,
        caveats=gathered(*caveats),
        _embeddings=emb,
    )


def _suspects(evidence: Evidence) -> tuple[np.ndarray, tuple[Doubt, ...]]:
    """By how far the best other class leads a row's own. Rows past the left-out sample use the fitted scores."""
    emb, left_out = evidence.emb, evidence.left_out
    rest = evidence.outcomes(evidence.scores(np.setdiff1d(evidence.fitted.sample.rows, left_out.rows)))
    both = left_out.joined(rest)
    both = both.take(np.argsort(np.nan_to_num(both.lead, nan=0.0), kind="stable"))  # a class's only row shows nothing
    first = both.take(np.flatnonzero((both.lead < 0) & (both.confidence > 0.5))[:20])
    names = [None] * len(first) if emb.ids is None else emb.ids[first.rows].tolist()
    parts = zip(first.rows.tolist(), names, first.actual, first.predicted, first.confidence.tolist(), strict=True)
    return both.rows, tuple(Doubt(row, name, emb.classes[a], emb.classes[b], sure) for row, name, a, b, sure in parts)
