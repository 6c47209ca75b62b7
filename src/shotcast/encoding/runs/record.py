"""The record of a training run, which is read and written without torch."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shotcast.core.atomic import write_text
from shotcast.core.caveats import Caveat, gathered
from shotcast.core.errors import InputError
from shotcast.core.nested import rebuild
from shotcast.core.result_files import plain
from shotcast.core.results import Interval, Result
from shotcast.core.versions import Format

RECORD = "run.json"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
TARGET = "target.safetensors"
SOURCE = "source.safetensors"
TOP = "top.safetensors"
FILES = (RECORD, CHECKPOINT, WEIGHTS, TARGET, SOURCE, TOP)


def _with_teacher(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no teacher and no kinds of caveat, and its folder no top layer."""
    recipe, *joined = (each | {"teacher": None} for each in (stored["recipe"], *stored["joined"]))
    kinds = [("note", "training")] * len(stored["caveats"])
    return stored | {"recipe": recipe, "joined": joined, "teacher": None, "caveat_kinds": kinds}


RUN = Format("shotcast-run", [_with_teacher])


@dataclass(frozen=True)
class Measurement:
    """The network as it stood after one epoch. A metric that the data cannot give is absent."""

    epoch: int
    step: int
    metrics: Mapping[str, float]
    """Such as `source_test_cdnv`, `target_distance` and `target_accuracy_5`; docs/training.md lists them."""


@dataclass(frozen=True)
class Score:
    """The finished encoder's few-shot accuracy on the "target" or "validation" classes."""

    classes: str
    ways: int
    shots: int
    accuracy: float
    these_classes: Interval | None
    new_classes: Interval | None


@dataclass(frozen=True)
class Teacher:
    """The run that another was distilled from."""

    folder: str
    revision: str
    """A digest of its weights."""
    seen_classes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(Result):
    """What was trained, on what, and what was measured along the way."""

    folder: str
    status: str
    """"unfinished", "finished" or "diverged"."""
    recipe: Mapping[str, Any]
    source_classes: tuple[str, ...]
    target_classes: tuple[str, ...]
    inputs: Mapping[str, Any]
    """The images' `channels` and `size`, whether they are `inverted`, a `digest` of the data, and one of the
    validation images where there are any."""
    versions: Mapping[str, str]
    hardware: str
    steps_per_epoch: int = 0
    epoch: int = 0
    """Epochs done."""
    seconds: float = 0.0
    history: tuple[Measurement, ...] = ()
    kept_epoch: int | None = None
    """The epoch whose weights the encoder has."""
    scores: tuple[Score, ...] = ()
    joined: tuple[Mapping[str, Any], ...] = ()
    """For an encoder that joins the features of several runs, their recipes. It has no history of its own."""
    teacher: Teacher | None = None
    caveats: tuple[str, ...] = ()

    @property
    def seen_classes(self) -> tuple[str, ...]:
        """The classes that shaped the weights. A teacher knows its student's, and may know more."""
        return self.teacher.seen_classes if self.teacher else self.source_classes

    @property
    def kept(self) -> Measurement | None:
        return next((point for point in self.history if point.epoch == self.kept_epoch), None)

    def __repr__(self) -> str:
        scores = "".join(f", {s.shots}-shot {s.accuracy:.1%}" for s in self.scores if s.classes == "target")
        return f"Run({self.folder!r}, {self.status}, {self.recipe['network']} on {self.recipe['dataset']}{scores})"


def is_run(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(os.path.expanduser(path), RECORD))


def dump_run(run: Run) -> str:
    stored = {name: value for name, value in plain(run).items() if name != "folder"}  # a run can be moved
    stored["caveat_kinds"] = [(caveat.kind, caveat.about) for caveat in gathered(*run.caveats)]
    stored["caveats"] = gathered(*run.caveats)
    return json.dumps({"format": RUN.name, "version": RUN.version} | stored, indent=1) + "\n"


def write_run(run: Run) -> None:
    write_text(Path(run.folder, RECORD), dump_run(run))


def read_run(folder: str | os.PathLike[str]) -> Run:
    folder = os.path.expanduser(folder)
    try:
        text = Path(folder, RECORD).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {Path(folder, RECORD)}: {error.strerror}. Give a folder that `shotcast train` wrote."
        ) from error
    return parse_run(text, folder)


def parse_run(text: str | bytes, folder: str | os.PathLike[str]) -> Run:
    damaged = InputError(f"The record of the run in {folder} is damaged. Copy it again, or train in a new folder.")
    try:
        stored = json.loads(text)
        kind, version = stored.pop("format"), stored.pop("version")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged from error
    if kind != RUN.name:
        raise damaged
    try:
        stored = RUN.upgrade(stored, version, folder)
        kinds = zip(stored["caveats"], stored.pop("caveat_kinds"), strict=True)
        stored["caveats"] = [Caveat(kind, text, about) for text, (kind, about) in kinds]
        return rebuild(Run, stored | {"folder": os.fspath(folder)})
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged from error
