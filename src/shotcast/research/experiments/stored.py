"""The records of a sweep and of a reproduction, and the tidy table of their results. None of it needs torch."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shotcast.core.atomic import replacing
from shotcast.core.caveats import gathered
from shotcast.core.errors import InputError, count
from shotcast.core.nested import rebuild
from shotcast.core.result_files import load_result
from shotcast.core.results import Interval, Result

SWEEP = "sweep.json"
REPRODUCTION = "reproduction.json"
TABLES = ("results.csv", "results.parquet")
FILES = (SWEEP, REPRODUCTION, *TABLES)


@dataclass(frozen=True)
class Outcome:
    """Where one run of a sweep stands."""

    name: str
    setting: Mapping[str, Any]
    """Its values of the fields that the grid varies."""
    seed: int
    status: str
    """"finished", "failed", "unfinished" or "not started"."""
    error: str | None = None


@dataclass(frozen=True)
class Average:
    """One metric of one setting, averaged over seeds."""

    setting: Mapping[str, Any]
    metric: str
    at: str
    """"epoch": at one epoch. "late": the mean over the last tenth of training. "kept": at each run's selected epoch.
    "encoder": the finished encoder, with all its views, on more tasks."""
    epoch: int | None
    step: float | None
    seeds: int
    mean: float
    interval: Interval | None
    """Student's t over seeds; one seed gives none."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep(Result):
    folder: str
    varied: tuple[str, ...]
    runs: tuple[Outcome, ...]
    averages: tuple[Average, ...]
    hardware: tuple[str, ...]
    seconds: float
    """The training time of the finished runs, added up."""
    caveats: tuple[str, ...]

    @property
    def settings(self) -> list[Mapping[str, Any]]:
        """In the grid's order."""
        return list({repr(run.setting): run.setting for run in self.runs}.values())

    def having(self, status: str) -> list[Outcome]:
        return [run for run in self.runs if run.status == status]

    def find(self, setting: Mapping[str, Any], metric: str, at: str) -> list[Average]:
        """A curve, epoch by epoch, where `at` is "epoch"; otherwise one average, or none."""
        return [row for row in self.averages if (row.metric, row.at, row.setting) == (metric, at, setting)]

    def __repr__(self) -> str:
        return f"Sweep({self.folder!r}, {len(self.having('finished'))} of {count(len(self.runs), 'run')} finished)"


@dataclass(frozen=True)
class Claim:
    statement: str
    verdict: str
    """"held", "did not hold", "inconclusive" or "not tested"."""
    evidence: str


@dataclass(frozen=True)
class TableEntry:
    """A cell of Table 1: what the paper prints, beside what was measured here."""

    dataset: str
    method: str
    shots: int
    published: float | None
    published_margin: float | None
    measured: float | None
    interval: Interval | None
    seeds: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Reproduction(Result):
    experiment: str
    """"table1", or "figure1" to "figure4"."""
    reduced: bool
    """Whether it ran at a smaller scale than the paper's, with another network, or on fewer seeds."""
    description: str
    """The data, the network, the seeds and the scale, in a line that goes under every figure and table."""
    cuts: tuple[int, ...]
    """The epochs after which the rate was cut."""
    sweep: Sweep
    claims: tuple[Claim, ...]
    table: tuple[TableEntry, ...]
    caveats: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Reproduction({self.experiment}: {self.description})"


def write_table(sweep: Sweep) -> None:
    """results.csv and results.parquet: a row for each setting, metric and point in training."""
    import pyarrow
    from pyarrow import csv, parquet

    rows = sweep.averages
    columns = {name: _column([row.setting[name] for row in rows]) for name in sweep.varied}
    columns |= {
        name: [getattr(row, name) for row in rows] for name in ("metric", "at", "epoch", "step", "seeds", "mean")
    }
    columns |= {end: [getattr(row.interval, end, None) for row in rows] for end in ("low", "high")}
    types = {"epoch": "int64", "step": "float64", "low": "float64", "high": "float64"}
    table = pyarrow.table({name: pyarrow.array(values, types.get(name)) for name, values in columns.items()})
    for name, write in zip(TABLES, (csv.write_csv, parquet.write_table), strict=True):
        with replacing(Path(sweep.folder, name)) as scratch, open(scratch, "wb") as file:
            write(table, file)


def _column(values: list[Any]) -> list[Any]:
    """CSV has no lists. In brackets, no class name can pass for a spreadsheet's formula either."""
    return [json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value for value in values]


def read_sweep(folder: str | os.PathLike[str]) -> Sweep:
    """The results that `shotcast sweep` left in its --out folder."""
    return _rebuilt(Sweep, Path(folder, SWEEP).expanduser())


def read_reproduction(folder: str | os.PathLike[str]) -> Reproduction:
    """The results that `shotcast reproduce` left in one experiment's folder."""
    return _rebuilt(Reproduction, Path(folder, REPRODUCTION).expanduser())


def _rebuilt(kind: type, path: Path) -> Any:
    stored = load_result(path)
    try:
        sweep = stored.get("sweep", stored)
        sweep["folder"] = str(path.parent)  # it may have moved
        for part in (stored, sweep):
            part["caveats"] = gathered(*part["caveats"])
        return rebuild(kind, stored)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Repeat the command that wrote it; finished runs are kept.") from error
