"""How good is one classifier, where does it fail, and what would more labels buy?"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import cast

import numpy as np

from shotcast.core.caveats import Caveat, Kind, gathered
from shotcast.core.errors import InputError, count, fraction
from shotcast.core.results import Interval, Label, Result
from shotcast.data.embeddings import Embeddings
from shotcast.data.provenance import Provenance
from shotcast.learning.heads import Head
from shotcast.learning.layers import layers_in
from shotcast.learning.weighing import Prevalence
from shotcast.measuring.additions import additions, left_out_score
from shotcast.measuring.advice import Advice
from shotcast.measuring.figures import Band, ClassFigures, Measured, Mixup, bands, by_class, measured, mixups
from shotcast.measuring.growth import Growth, RowsForecast, RowsNeeded, growth
from shotcast.measuring.outcomes import Evidence, FitEvidence
from shotcast.measuring.promises import Acceptance, Guarantee
from shotcast.measuring.safeguards import Safeguards
from shotcast.measuring.skew import Skew, skew_of
from shotcast.measuring.standing import advice_on_rounds
from shotcast.measuring.suspects import Doubt, doubts, ranked_suspects
from shotcast.measuring.thresholds import Threshold
from shotcast.measuring.tuning import Tuning

_NO_FORECAST = "There is no forecast: that takes at least ten random rows, or groups, with two of some class."


@dataclass(frozen=True)
class Options:
    """Those that the classifier was fitted with."""

    head: Head
    prevalence: Prevalence
    delta: float
    centered: bool
    normalized: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Validation(Result):
    """The figures are for random rows when left out, or where there are none, for test rows: see `measured.on`."""

    measured: Measured | None
    """None where there are no such rows, and a caveat says why."""
    classes: dict[Label, ClassFigures]
    confusions: tuple[Mixup, ...]
    """Every mistake, the commonest first."""
    doubts: tuple[Doubt, ...]
    test: Measured | None
    guarantee: Guarantee | None
    acceptance: Acceptance | None
    reliability: tuple[Band, ...]
    """Bins of equal count, by the probability of the predicted class."""
    surest: tuple[Band, ...]
    """Precision against the share of rows that are accepted. It is measured, and no promise."""
    thresholds: tuple[Threshold, ...]
    """For `min_recall`, and a `min_precision` that names classes."""
    skew: Skew | None
    """Where one class dominates."""
    layers: tuple[str, ...]
    """Those that have a say, where inner ones do."""
    tuning: Tuning | None
    growth: Growth | None
    target: float | None
    needed: RowsNeeded | None
    """For the target."""
    advice: Advice | None
    """Where the target is proved, or the rows came in rounds of sheets. A project's is in its status."""
    options: Options
    caveats: tuple[str, ...]
    _embeddings: Embeddings = field(compare=False)
    _added: Callable[[], dict[str, float]] = field(compare=False)
    _suspects: Callable[[], np.ndarray] = field(compare=False)

    json_properties = (
        "figure",
        "accuracy",
        "micro_f1",
        "macro_f1",
        "interval",
        "balanced_accuracy",
        "balanced_interval",
        "head",
        "ahead",
        "added",
        "suspects",
        "rows",
        "provenance",
    )

    @property
    def accuracy(self) -> float | None:
        return self.measured.accuracy if self.measured else None

    @property
    def figure(self) -> str:
        """What `interval`, the target and the forecasts are of: "accuracy", or for tags, "micro-F1"."""
        return self._embeddings.dataset.task.figure

    @property
    def micro_f1(self) -> float | None:
        return self.measured.micro_f1 if self.measured else None

    @property
    def macro_f1(self) -> float | None:
        return self.measured.macro_f1 if self.measured else None

    @property
    def interval(self) -> Interval | None:
        return self.measured.interval if self.measured else None

    @property
    def balanced_accuracy(self) -> float | None:
        return self.measured.balanced_accuracy if self.measured else None

    @property
    def balanced_interval(self) -> Interval | None:
        return self.measured.balanced_interval if self.measured else None

    @property
    def head(self) -> Head:
        return self.options.head

    @property
    def ahead(self) -> RowsForecast | None:
        """With 1,000 more random labels, or as many as a forecast was checked for."""
        return self.growth.ahead if self.growth else None

    @cached_property
    def added(self) -> dict[str, float]:
        """What "chosen" rows, such as class names, add to random ones; then "unlabelled" ones; then "layers"."""
        return self._added()

    @cached_property
    def suspects(self) -> np.ndarray:
        """All but test rows and class names, the likeliest wrong label first. Many are scored only when asked for."""
        return self._suspects()

    @property
    def rows(self) -> dict[str, int]:
        """How many there are of each role, and "unlabelled"."""
        return self._embeddings.dataset.sizes

    @property
    def provenance(self) -> Provenance:
        return self._embeddings.provenance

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
        if found := self.measured:
            figures = f"{self.figure} {found.score:.4f} {self.interval}, balanced_accuracy {self.balanced_accuracy:.4f}"
        return f"Validation({self.head} head, {figures}, {count(len(self.caveats), 'caveat')})"


def validation_of(evidence: Evidence, safeguards: Safeguards, options: Options, target: float | None) -> Validation:
    """The headline, the promises and the caveats are the very ones that the classifier carries."""
    figures, outcomes, left_out, split = safeguards.measured, evidence.headline, evidence.left_out, evidence.split
    reliability, surest = bands(evidence, outcomes)
    curve, added = None, cast(Callable[[], dict[str, float]], dict)
    if isinstance(evidence, FitEvidence) and figures and figures.on == "left_out":
        curve = growth(evidence, figures)
    if isinstance(evidence, FitEvidence) and len(evidence.random) and not (safeguards.tuning or evidence.scorer.cuts):
        added = partial(additions, split, evidence.fitted.learner, left_out_score(evidence), bool(evidence.scorer.mix))
    on_forecast = curve.ahead.caveats if curve else [Caveat(Kind.NO_FORECAST, _NO_FORECAST)]
    test, promise, advice = measured(evidence, evidence.test), safeguards.guarantee, None
    if target and promise and 1 - promise.error_bound >= target:
        advice = Advice(kind="proved", reason="met", target=target)
    elif target and split.data.rounds.last and not split.data.known.all():
        reserve = split.reserve(split.data.rounds.seed)
        advice = advice_on_rounds(split, reserve, figures, test, curve, target, options.delta)
    return Validation(
        measured=figures,
        classes=by_class(evidence, outcomes),
        confusions=mixups(evidence, outcomes),
        doubts=doubts(evidence),
        test=test,
        guarantee=promise,
        acceptance=safeguards.acceptance,
        reliability=reliability,
        surest=surest,
        thresholds=safeguards.thresholds,
        skew=skew_of(evidence, figures),
        layers=layers_in(evidence.scorer.mix, split.data.provenance.taps),
        tuning=safeguards.tuning,
        growth=curve,
        target=target,
        needed=curve.needed(target) if curve and target else None,
        advice=advice,
        options=options,
        caveats=gathered(*safeguards.caveats, *on_forecast),
        _embeddings=Embeddings.of(split.data),
        _added=added,
        _suspects=partial(ranked_suspects, split.data, evidence.scorer, split.fitted, left_out.rows, left_out.lead),
    )
