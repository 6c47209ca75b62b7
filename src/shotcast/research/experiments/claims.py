"""The claims of sections 6.2 to 6.4 of the paper, tested on a sweep's runs.

Most claims say that something is positive. Each seed gives one value of it, and the claim held if the 95% interval over
seeds lies above zero, did not hold if it lies below, and is inconclusive otherwise.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import stats

from shotcast.encoding.runs.record import Run
from shotcast.research.experiments.stored import Claim
from shotcast.research.experiments.summary import late, over_seeds

Seeds: TypeAlias = Sequence[Sequence[Run]]
"""For each seed whose runs have all finished, those runs."""
Test: TypeAlias = Callable[[Seeds], tuple[str, str]]

ACCURACY = "target_accuracy_5"
_NEAR = 0.1  # of the epochs


def check_claims(experiment: str, seeds: Seeds) -> tuple[Claim, ...]:
    tests: dict[str, Test] = {}
    if experiment in ("figure1", "figure3", "figure4"):
        tests = {
            "Collapse carries over to source test data": _carries_over,
            "Target CDNV falls with more source classes": partial(_trend, "target_cdnv", _classes, -1),
            "Target accuracy rises with more source classes": partial(_trend, ACCURACY, _classes, +1),
            "Target CDNV and accuracy move against each other": _opposed,
            "Source CDNV rises with more source classes": partial(_trend, "source_train_cdnv", _classes, +1),
        }
    if experiment == "figure4":
        tests["Accuracy peaks near the least target CDNV"] = _peak_at_collapse
        tests["Accuracy peaks just after the first cut in the rate"] = _peak_after_cut
    if experiment == "figure2":
        least, source, target = "The least distance between", "source_train_distance", "target_distance"
        tests = {
            f"{least} source means grows in training": partial(_in_training, source, +1),
            f"{least} source means is larger at smaller rates": partial(_trend, source, _rate, -1),
            f"{least} target means grows with more source classes": partial(_trend, target, _classes, +1),
        }
    return tuple(Claim(statement, *_attempt(test, seeds)) for statement, test in tests.items())


def _attempt(test: Test, seeds: Seeds) -> tuple[str, str]:
    if not seeds:
        return "not tested", "No seed has all of its runs finished."
    try:
        with np.errstate(all="raise"):
            return test(seeds)
    except (KeyError, FloatingPointError):
        return "not tested", "A metric that it needs is missing, zero or infinite in some run."


def _classes(run: Run) -> float:
    return len(run.source_classes)


def _rate(run: Run) -> float:
    return run.recipe["rate"]


def _signed(values: Sequence[float], sign: int, show: Callable[[float], str]) -> tuple[str, str]:
    """The verdict on "the values have this sign", and their mean and interval in words."""
    mean, interval = over_seeds(values)
    if not np.isfinite(mean):
        raise FloatingPointError
    if interval is None:
        return "inconclusive", f"{show(mean)} (one seed gives no interval)"
    verdict = "inconclusive" if 0 in interval else "held" if sign * mean > 0 else "did not hold"
    return verdict, f"{show(mean)} ({show(interval.low)} to {show(interval.high)} over {len(values)} seeds)"


def _factor(logarithm: float) -> str:
    return f"{np.exp(logarithm):.2f}"


def _in_training(metric: str, sign: int, seeds: Seeds) -> tuple[str, str]:
    """From the first epoch to the last tenth of training, as a geometric mean over the settings."""
    ends = np.log([[(run.history[0].metrics[metric], late(run)[metric]) for run in runs] for runs in seeds])
    changes = ends[..., 1] - ends[..., 0]
    verdict, factor = _signed(changes.mean(axis=1), sign, _factor)
    first, last = np.exp(ends.mean(axis=(0, 1)))
    return verdict, (
        f"From {first:.3g} after the first epoch to {last:.3g} at the end, a factor of {factor}. "
        f"It {'rose' if sign > 0 else 'fell'} in {np.sum(sign * changes > 0)} of {changes.size} runs."
    )


def _carries_over(seeds: Seeds) -> tuple[str, str]:
    verdict, evidence = _in_training("source_test_cdnv", -1, seeds)
    train = np.exp(np.mean([np.log(late(run)["source_train_cdnv"]) for runs in seeds for run in runs]))
    return verdict, f"{evidence} On the training images it ends at {train:.3g}."


def _trend(metric: str, against: Callable[[Run], float], sign: int, seeds: Seeds) -> tuple[str, str]:
    """The least-squares slope of a metric at the end of training, for each doubling of a setting."""
    settings = np.array([against(run) for run in seeds[0]])
    if len(set(settings)) < 2:
        return "not tested", "The sweep has one setting only."
    values = np.array([[late(run)[metric] for run in runs] for runs in seeds])
    doublings = np.log2(settings) - np.log2(settings).mean()
    levels = [values[:, settings == setting].mean() for setting in np.unique(settings)]
    if metric == ACCURACY:
        verdict, change = _signed(values @ doublings / (doublings @ doublings), sign, lambda x: f"{100 * x:+.1f}")
        shown = "5-shot accuracy is " + ", ".join(f"{level:.1%}" for level in levels)
        effect = f"changes it, in points, by {change}"
    else:
        verdict, change = _signed(np.log(values) @ doublings / (doublings @ doublings), sign, _factor)
        shown, effect = ", ".join(f"{level:.3g}" for level in levels), f"multiplies it by {change}"
    if against is _rate:
        at, each = "rates " + ", ".join(f"2^{power:g}" for power in np.log2(np.unique(settings))), "the rate"
    else:
        at, each = ", ".join(f"{n:g}" for n in np.unique(settings)) + " classes", "the classes"
    return verdict, f"{shown} at {at}. Doubling {each} {effect}."


def _opposed(seeds: Seeds) -> tuple[str, str]:
    def correlation(runs: Sequence[Run]) -> float:
        pairs = [(point.metrics["target_cdnv"], point.metrics[ACCURACY]) for run in runs for point in run.history]
        return np.corrcoef(stats.rankdata(pairs, axis=0).T)[0, 1]

    # Fisher's transform keeps the interval inside -1 to 1.
    values = np.arctanh(np.clip([correlation(runs) for runs in seeds], -0.9999, 0.9999))
    verdict, pooled = _signed(values, -1, lambda value: f"{np.tanh(value):+.2f}")
    within = np.mean([correlation([run]) for runs in seeds for run in runs])
    return verdict, (
        f"Their rank correlation over all epochs and class counts is {pooled}; within a run it averages {within:+.2f}."
    )


def _peaks(seeds: Seeds) -> tuple[Run, np.ndarray, np.ndarray]:
    """With the most source classes, the epochs of best accuracy and least CDNV: the mean curve's, then each seed's."""
    runs = [max(runs, key=_classes) for runs in seeds]
    epochs = np.array([point.epoch for point in runs[0].history])

    def best(metric: str, sign: int) -> np.ndarray:
        curves = sign * np.array([[point.metrics[metric] for point in run.history] for run in runs])
        return epochs[np.vstack([curves.mean(axis=0), curves]).argmax(axis=1)]

    return runs[0], best(ACCURACY, +1), best("target_cdnv", -1)


def _by_vote(holds: np.ndarray, evidence: str) -> tuple[str, str]:
    """A verdict needs the mean curve, which comes first, and most of two or more seeds to agree."""
    seeds = holds[1:]
    agreed = len(seeds) > 1 and np.mean(seeds == holds[0]) > 0.5
    verdict = "inconclusive" if not agreed else "held" if holds[0] else "did not hold"
    return verdict, f"{evidence} It holds for {seeds.sum()} of {len(seeds)} single seeds."


def _peak_at_collapse(seeds: Seeds) -> tuple[str, str]:
    run, peak, least = _peaks(seeds)
    near = round(_NEAR * run.epoch)
    return _by_vote(
        np.abs(peak - least) <= near,
        f"With {_classes(run)} classes, mean 5-shot accuracy peaks at epoch {peak[0]} and mean CDNV is least at epoch "
        f"{least[0]}; near means within {near}.",
    )


def _peak_after_cut(seeds: Seeds) -> tuple[str, str]:
    run, peak, _ = _peaks(seeds)
    cut, near = run.recipe["cuts"][0], round(_NEAR * run.epoch)
    return _by_vote(
        (cut < peak) & (peak <= cut + near),
        f"With {_classes(run)} classes, mean 5-shot accuracy peaks at epoch {peak[0]} of {run.epoch}, and the first "
        f"cut follows epoch {cut}; just after means within {near}.",
    )
