"""What to do next where the aim is a recall. A threshold always buys that, so the questions are what it costs in
precision, and whether a test would hold enough rows of the class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.measuring.advice import FAIR_TO_GIVE_UP, FEWEST_FAIR, LIKELY, Advice, Standing
from shotcast.measuring.outcomes import FitEvidence
from shotcast.measuring.thresholds import Threshold, fewest_rows

_FEWEST_OF_THE_CLASS = 5
_AMPLE, _AFFORDABLE = 3, 1500
"""With the fewest rows that can prove a recall, none may be missed, and the threshold is far too loose. A test is to
hold this many times as many, if that takes no more than that many rows."""
_SIZES = np.unique(np.geomspace(20, 100_000, 300).round().astype(int))
_USUAL_POWER, _STEP = 0.2, 500
_CLEAR_GAIN, _GAIN_ONCE_READY = 0.03, 0.05
"""In precision, from as many labels again, or from `_STEP`."""


@dataclass(frozen=True, kw_only=True)
class Catch:
    """What the random rows say of one class."""

    label: Label
    recall: float
    rows: int
    others: int
    skipped: int
    precision: float | None
    power: float
    """False alarms fall as the labels to this power."""

    @property
    def share(self) -> float:
        return (self.rows + 0.5) / (self.rows + self.others + self.skipped + 1)

    def chance(self, sizes: np.ndarray, delta: float) -> np.ndarray:
        """That tests of these sizes hold enough rows of the class, beside the skipped ones, which count as missed."""
        blanks = np.round(sizes * self.skipped / (self.rows + self.others + self.skipped + 1)).astype(int)
        needed = np.ceil(scipy.special.bdtrin(blanks, delta, 1 - self.recall) - 1e-6).astype(int) - blanks
        shares = scipy.special.betaincinv(self.rows + 0.5, self.others + 0.5, np.linspace(0.01, 0.99, 50))
        answered = sizes - blanks
        return scipy.special.bdtrc(np.minimum(needed - 1, answered), answered, shares[:, None]).mean(axis=0)

    def precision_with(self, times: float) -> float:
        """That many times the labels."""
        now = self.precision or 0.0
        return now / (now + (1 - now) * times**-self.power)


def catches(evidence: FitEvidence, thresholds: Sequence[Threshold]) -> list[Catch]:
    task, scored, found = evidence.data.task, evidence.random, []
    names = [as_text(task.classes[code]) for code in evidence.codes]
    for each in thresholds if len(scored) else ():
        truth = task.has(scored.actual, evidence.codes[code := names.index(as_text(each.aim.label))])
        found.append(
            Catch(
                label=each.aim.label,
                recall=each.aim.least,
                rows=int((truth == 1).sum()),
                others=int((truth == 0).sum()),
                skipped=evidence.data.rounds.blank_random,
                precision=each.precision,
                power=_power(evidence, code, truth),
            )
        )
    return found


def _power(evidence: FitEvidence, code: int, truth: np.ndarray) -> float:
    """From how often another row outranks one of the class: now, and with only the first half of the chosen rows.

    The precision itself hangs on the one row that sets the threshold, and is too noisy for a slope.
    """
    sample, turns, scored = evidence.fitted.sample, evidence.data.turns, evidence.random
    rows = int((truth == 1).sum())
    if turns is None or not evidence.fitted.refits or sample.fair.all() or not 0 < rows < np.isfinite(truth).sum():
        return _USUAL_POWER
    later = sample.fair | (turns[sample.rows] > np.median(turns[sample.rows[~sample.fair]]))
    later[sample.folds.with_their_groups(np.flatnonzero(later))] = True
    if not 0 < np.nansum(sample.task.has(sample.labels[~later], code)) < (~later).sum():
        return _USUAL_POWER
    (earlier,), scorer = evidence.fitted.left_out.without([later]), evidence.scorer
    then = scorer.calibration(earlier(np.searchsorted(sample.rows, scored.rows)) + scorer.offsets)[:, code]

    def outranked(chances: np.ndarray) -> float:
        others = np.sort(chances[truth == 0])
        return 1.01 - float(np.searchsorted(others, chances[truth == 1]).mean()) / len(others)

    seen = math.log(outranked(evidence.chances(scored, [code])[:, 0]) / outranked(then)) / math.log((~later).mean())
    trust = rows / (rows + 30)
    return trust * min(max(seen, 0.0), 1.0) + (1 - trust) * _USUAL_POWER


def plan_test(found: Sequence[Catch], now: Standing) -> tuple[int, float]:
    """The size of the test to take now, and its chance. The classes share delta."""
    delta = now.delta / len(found)
    ample = max(_AMPLE * fewest_rows(each.recall, delta) / each.share for each in found)
    size = min(max(_size_for(found, delta, 0.9) or _AFFORDABLE, min(round(ample), _AFFORDABLE)), now.reserve)
    return size, float(_chance(found, np.array([size]), delta)[0])


def _chance(found: Sequence[Catch], sizes: np.ndarray, delta: float) -> np.ndarray:
    return np.prod([each.chance(sizes, delta) for each in found], axis=0)


def _size_for(found: Sequence[Catch], delta: float, chance: float) -> int | None:
    return next(iter(_SIZES[_chance(found, _SIZES, delta) >= chance].tolist()), None)


def advise_on_recall(found: Sequence[Catch], unseen: Sequence[Label], now: Standing) -> Advice:
    """No row that was fitted has the `unseen` classes."""
    left, fair = now.open_rows + now.reserve, min((each.rows + each.others for each in found), default=0)
    some_more = min(max(now.labels // 2, 50), left)
    if left and unseen and now.labels >= FEWEST_FAIR:
        return now.advice("label", "class_unseen", more=some_more, rare=unseen[0])
    if now.reserve and (fair < FEWEST_FAIR or unseen):
        return now.advice(
            "label", "too_early", more=min(math.ceil(max(FEWEST_FAIR - fair, 1) / now.random_share), left)
        )
    if unseen or not found:
        return now.advice("out_of_reach", "no_rows")

    delta, (size, chance) = now.delta / len(found), plan_test(found, now)
    rare = max(found, key=lambda each: fewest_rows(each.recall, delta) / each.share)
    if chance < 0.3 and (fair >= FAIR_TO_GIVE_UP or not now.open_rows):
        needed = _size_for(found, delta, LIKELY)
        rows = fewest_rows(rare.recall, delta)
        return now.advice("out_of_reach", "no_rows", rare=rare.label, test_rows=needed, class_rows=rows)

    def advice(catch: Catch) -> partial[Advice]:
        about: dict[str, Any] = {"rare": catch.label, "class_rows": round(size * catch.share), "price": catch.precision}
        return partial(now.advice, test_rows=size, chance=chance, **about)

    unsure = rare.rows < _FEWEST_OF_THE_CLASS or chance < LIKELY
    if now.open_rows and unsure and (fair < FAIR_TO_GIVE_UP or size < now.reserve):
        return advice(rare)("label", "too_early", more=some_more)
    more = min(now.labels, _STEP, now.open_rows)
    times, spare = 1 + more / now.labels, now.reserve - round(more * now.random_share)
    dearest = max(found, key=lambda each: each.precision_with(times) - each.precision_with(1))
    gain = dearest.precision_with(times) - dearest.precision_with(1)
    can_wait = spare > 0 and _chance(found, np.array([spare]), delta)[0] >= LIKELY
    if can_wait and gain >= (_GAIN_ONCE_READY if now.earlier == "ready" else _CLEAR_GAIN):
        return advice(dearest)("label", "price", more=more, price_ahead=dearest.precision_with(times))
    return advice(rare)("ready", "likely" if chance >= LIKELY else "best_chance", more=size)
