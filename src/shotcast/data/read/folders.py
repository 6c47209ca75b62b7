"""The files under a folder, and the classes that its subfolders name."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing, whole_number
from shotcast.core.limits import check_limit
from shotcast.data.read import names

IMAGES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
    | {".pbm", ".pgm", ".pnm", ".ppm"}
)
_SYSTEM = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "__pycache__", "@eadir", "$recycle.bin"}
_SYSTEM |= {"system volume information", "lost+found", "_success"}


def walk(folder: Path, passed: frozenset[str] = frozenset()) -> Iterator[Path]:
    """The files and the empty or closed folders, in an order that no file system changes. No link leads in a circle."""
    try:
        entries = sorted(os.listdir(folder), key=lambda name: unicodedata.normalize("NFC", name))
    except OSError:
        entries = []
    entries = [name for name in entries if name[0] != "." and name.casefold() not in _SYSTEM]
    real = os.path.realpath(folder)
    if not entries:
        yield folder
    for name in entries:
        path = folder / name
        if os.path.isdir(path):
            if os.path.realpath(path) not in {*passed, real}:
                yield from walk(path, passed | {real})
        elif os.path.join(real, name) not in passed:
            yield path


def left_out(root: Path, found: list[Path], taken: list[Path], kind: str) -> list[Caveat]:
    check_limit("rows", len(taken))
    read = set(taken)
    rest = [path for path in found if path not in read]
    files = [path.relative_to(root) for path in rest if not os.path.isdir(path)]
    folders = [path.relative_to(root) for path in rest if os.path.isdir(path)]
    notes = []
    if files:
        notes.append(f"Left out {count(len(files), 'file')} not of a known {kind} type: {listing(files)}.")
    if folders:
        notes.append(f"Left out {count(len(folders), 'empty or unreadable folder')}: {listing(folders)}.")
    return [Caveat(Kind.FILES_LEFT_OUT, note) for note in notes]


@dataclass(frozen=True)
class Folder:
    paths: list[Path]
    labels: list[str]
    """Empty for a file that is in no class."""
    groups: list[str]
    """Each file's folder below its class, or the file's own path where there is none."""
    caveats: tuple[str, ...]
    splits: Sequence[str] = ()
    """Each file's split, where the top folders are splits."""


def classes_of(root: Path, paths: list[Path], depth: int | None) -> Folder:
    """A file's class is the path of its folder, such as "birds/crow", cut to `depth` levels if that is given.

    Top folders that are all splits (train, val, test) are no part of the class.
    """
    depth = None if depth is None else whole_number("depth", depth)
    folders = [path.parent.relative_to(root).parts for path in paths]
    tops = sorted({parts[0] for parts in folders if parts})
    split = names.are_splits(tops) and (len(tops) > 1 or any(parts[1:] for parts in folders))
    held: dict[tuple[str, ...], set[str]] = defaultdict(set)
    labels = [unicodedata.normalize("NFC", "/".join(parts[split:][:depth])) for parts in folders]
    for parts, label in zip(folders, labels, strict=True):
        held[parts[:split]] |= {label} - {""}
    # A split with one folder, which no split with classes has, is where competitions put the rows to be labelled.
    classes = set().union(*(each for each in held.values() if len(each) > 1)) or set(labels) - {""}
    classes -= {label for label in classes if len(classes) == 1 and names.like(label, *names.IMAGES, "imgs")}
    labels = [label if label in classes and not names.like(label, names.NO_CLASS) else "" for label in labels]
    caveats = []
    if loose := [path.relative_to(root) for path, label in zip(paths, labels, strict=True) if not label]:
        note = f"Took {count(len(loose), 'file')} in no class folder as unlabelled: {listing(loose)}."
        caveats.append(Caveat(Kind.UNLABELLED_ROWS, note))
    nested = next((label for label in labels if "/" in label), None)
    if depth is None and nested:
        note = f"The folders are nested, and each that holds files is a class of its own, such as {nested!r}."
        caveats.append(Caveat(Kind.NESTED_FOLDERS, f"{note} If the top folders are the classes, give --depth 1."))
    below = ("/".join(parts[split + label.count("/") + 1 :]) for parts, label in zip(folders, labels, strict=True))
    groups = [group or str(path) for group, path in zip(below, paths, strict=True)]
    splits = [names.split_of("".join(parts[:1])) for parts in folders] if split else []
    return Folder(paths, labels, groups, tuple(caveats), splits)


def none_found(root: Path, found: list[Path], wanted: str) -> InputError:
    only = listing([path.relative_to(root) for path in found if path != root], 3) or "hidden files, if any"
    return InputError(f"There are no {wanted} under {root}, only {only}. Check the path.")


def no_classes(root: Path) -> InputError:
    return InputError(f"The files in {root} are in no class folder. Give each class one, or give a table of labels.")


def scan_folder(root: Path) -> Folder:
    """The labelled images of a tree with a folder for each class. Any splits are pooled."""
    found = list(walk(root))
    paths = [path for path in found if path.suffix.lower() in IMAGES]
    if not paths:
        raise none_found(root, found, "images")
    tree = classes_of(root, paths, None)
    kept = [row for row in zip(paths, tree.labels, tree.groups, strict=True) if row[1]]
    if not kept:
        raise no_classes(root)
    images, labels, groups = map(list, zip(*kept, strict=True))
    caveats = [*left_out(root, found, paths, "image"), *tree.caveats]
    if len(set(tree.splits)) > 1:
        caveats.append(Caveat(Kind.SPLITS_POOLED, f"The splits {listing(sorted(set(tree.splits)))} were pooled."))
    return Folder(images, labels, groups, tuple(caveats))
