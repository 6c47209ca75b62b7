"""What every dataset's reader returns, and the parts that a run takes from it."""

from __future__ import annotations

import hashlib
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.downloads import Published, cache_folder, fetch
from shotcast.core.errors import InputError, listing
from shotcast.core.results import Progress
from shotcast.data.split.units import rows_by_class
from shotcast.encoding.pixels import to_pixels


def last_sixth(labels: np.ndarray) -> np.ndarray:
    """Marks the last sixth of each class's rows, as CIFAR does: the test images of a dataset that publishes none."""
    names, codes = np.unique(labels, return_inverse=True)
    marked = np.zeros(len(labels), bool)
    for rows in rows_by_class(codes, len(names)):
        marked[rows[len(rows) - max(2, round(len(rows) / 6)) :]] = True
    return marked


@dataclass(frozen=True, eq=False)
class Images:
    pixels: np.ndarray
    """Bytes: rows x size x size x channels."""
    codes: np.ndarray
    classes: tuple[str, ...]

    def first(self, most: int | None) -> Images:
        """At most this many images of each class."""
        if most is None or np.bincount(self.codes).max() <= most:
            return self
        rows = np.concatenate([rows[:most] for rows in rows_by_class(self.codes, len(self.classes))])
        return Images(self.pixels[rows], self.codes[rows], self.classes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """What one run trains on and measures."""

    source_train: Images
    source_test: Images
    target: Images
    validation: Images | None
    flip: bool
    inverted: bool
    caveats: tuple[str, ...]

    def describe(self) -> dict[str, object]:
        _, size, _, channels = self.target.pixels.shape
        digests = {"digest": _digest(self.source_train, self.source_test, self.target)}
        if self.validation:
            digests["validation_digest"] = _digest(self.validation)
        return {"channels": channels, "size": size, "inverted": self.inverted, **digests}


def _digest(*parts: Images) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.pixels.data)
        digest.update(part.codes.data)
    return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False, kw_only=True)
class Collection:
    """A whole dataset. Every class that is neither a target nor a validation class is a source class."""

    pixels: np.ndarray
    labels: np.ndarray
    held_out: np.ndarray
    """The rows that are test images, should their class be a source class."""
    target: tuple[str, ...]
    validation: tuple[str, ...] = ()
    photographs: bool = False
    """Whether an image's mirror belongs to the same class."""
    inverted: bool = False
    """Whether dark ink on light paper was turned light on dark, so that padding with black adds paper."""
    caveats: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if unknown := sorted({*self.target, *self.validation} - set(self.labels.tolist())):
            raise InputError(
                f"The split names classes that the dataset lacks: {listing(unknown)}. "
                f"It has {listing(np.unique(self.labels))}. Correct the names, or supply the whole dataset."
            )

    @property
    def source(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.labels.tolist()) - {*self.target, *self.validation}))

    def resized(self, size: int | None) -> Collection:
        _, side, _, channels = self.pixels.shape
        if size is None or size == side:
            return self
        images = (Image.fromarray(pixels.squeeze()) for pixels in self.pixels)
        return replace(self, pixels=np.stack([to_pixels(image, channels=channels, size=size) for image in images]))

    def pick(self, classes: Sequence[str], *, held_out: bool | None = None) -> Images:
        classes = sorted(classes)
        rows = np.isin(self.labels, classes)
        if held_out is not None:
            rows &= self.held_out == held_out
        codes = np.searchsorted(classes, self.labels[rows]).astype(np.int64)
        if scarce := [classes[code] for code in np.flatnonzero(np.bincount(codes, minlength=len(classes)) < 2)]:
            raise InputError(
                f"Some classes have too few images: {listing(scarce)}. A source class needs 4, to train on two and "
                "test on two, and any other needs 2. Add images, or move those classes away."
            )
        return Images(np.ascontiguousarray(self.pixels[rows]), codes, tuple(classes))


@dataclass(frozen=True)
class Files:
    """Where published files come from: the user's folder, in which nothing is ever downloaded, or else the cache."""

    given: Path | None
    progress: Progress | None = field(default=None, compare=False)
    caveats: list[str] = field(default_factory=list, compare=False)

    @property
    def folder(self) -> Path:
        return self.given or cache_folder() / "datasets"

    @contextmanager
    def reading(self, published: Published) -> Iterator[Path]:
        """Yield the file's path, and turn whatever its reader trips on into one message."""
        path = self.folder / published.name
        if self.given is None:
            path = fetch(published, self.folder, progress=self.progress)
        elif not path.is_file():
            raise InputError(f"There is no {path}. Save {published.url} there, or leave out --data to download it.")
        elif not published.matches(path):
            text = (
                f"{published.name} is not the published file (its checksum differs), "
                "so these figures may not be comparable with published ones."
            )
            self.caveats.append(Caveat(Kind.UNPUBLISHED_FILE, text))
        try:
            yield path
        except (OSError, EOFError, LookupError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not in the published format: {error}. Fetch {published.url} again.") from error
