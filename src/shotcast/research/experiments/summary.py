"""From the runs on disk to means over seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from scipy import stats

from shotcast.core.atomic import check_writable
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count
from shotcast.core.results import Interval
from shotcast.encoding.runs.record import Run
from shotcast.research.experiments.grid import Job
from shotcast.research.experiments.running import finished_run, unfinished_status
from shotcast.research.experiments.stored import SWEEP, Average, Outcome, Sweep


def over_seeds(values: Sequence[float]) -> tuple[float, Interval | None]:
    """The mean, and Student's 95% interval for it."""
    mean = float(np.mean(values))
    if len(values) < 2 or not np.isfinite(mean):
        return mean, None
    margin = float(stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values)))
    return mean, Interval(mean - margin, mean + margin)


def late(run: Run) -> dict[str, float]:
    """Each metric's mean over the last tenth of training: epochs 90 to 100 of 100, as the paper reports."""
    points = [point.metrics for point in run.history if 10 * point.epoch >= 9 * run.epoch]
    return {name: float(np.mean([point[name] for point in points if name in point])) for name in points[-1]}


def writing(folder: Path) -> FileLock:
    """Shards take turns to read the runs and write the results, so that the last to write has seen every run."""
    check_writable(folder / SWEEP)
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def read_finished(jobs: Sequence[Job], runs: Path) -> list[Run | None]:
    return [finished_run(job.recipe, runs) for job in jobs]


def summarize(jobs: Sequence[Job], found: Sequence[Run | None], runs: Path, folder: Path) -> Sweep:
    """`found` holds each job's run, if it has finished."""
    outcomes, groups = [], defaultdict(list)
    for job, run in zip(jobs, found, strict=True):
        status, error = ("finished", None) if run else unfinished_status(job.recipe, runs)
        outcomes.append(Outcome(job.recipe.name, job.setting, job.recipe.seed, status, error))
        if run:
            groups[repr(job.setting)].append((job, run))
    finished = [run for run in found if run]
    caveats = list(dict.fromkeys(caveat for run in finished for caveat in run.caveats))
    if finished and len(finished) < len(jobs):
        missing = count(len(jobs) - len(finished), "run")
        text = f"The means leave out {missing} that failed or did not finish, which may flatter a setting."
        caveats.insert(0, Caveat(Kind.RUNS_LEFT_OUT, text))
    return Sweep(
        folder=str(folder),
        varied=tuple(jobs[0].setting) if jobs else (),
        runs=tuple(outcomes),
        averages=tuple(row for group in groups.values() for row in _averages(group)),
        hardware=tuple(sorted({run.hardware for run in finished})),
        seconds=sum(run.seconds for run in finished),
        caveats=tuple(caveats),
    )


def _averages(group: list[tuple[Job, Run]]) -> Iterator[Average]:
    values: dict[tuple[str, str, int | None], list[float]] = defaultdict(list)
    for _, run in group:
        assert run.kept is not None
        stages = [("epoch", point.epoch, point.metrics) for point in run.history]
        scores = {f"{score.classes}_accuracy_{score.shots}": score.accuracy for score in run.scores}
        summaries = [("late", None, late(run)), ("kept", None, run.kept.metrics), ("encoder", None, scores)]
        for at, epoch, metrics in (*stages, *summaries):
            for metric, value in metrics.items():
                values[metric, at, epoch].append(value)
    steps = float(np.mean([run.steps_per_epoch for _, run in group]))  # subsets of a folder's classes differ in size
    for (metric, at, epoch), seeds in values.items():
        mean, interval = over_seeds(seeds)
        if interval is not None:
            most = 1.0 if "accuracy" in metric or "error" in metric else np.inf
            interval = Interval(max(interval.low, 0.0), min(interval.high, most))
        yield Average(group[0][0].setting, metric, at, epoch, epoch and epoch * steps, len(seeds), mean, interval)
