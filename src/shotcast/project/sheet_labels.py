"""What was typed into sheets, as labels."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import listing
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.read.labels import no_labels, placeholders, words
from shotcast.data.rows import Reading
from shotcast.data.spelling import restored, tidied
from shotcast.data.tag_cells import listed, separators_in, tags_in
from shotcast.data.tags import TagSet
from shotcast.project.sheets import Entry


def labels_of(
    sheets: Sequence[Sequence[Entry]],
    classes: Sequence[Label],
    reading: Reading,
    several: bool | None,
    renamed: Callable[[list[str]], list[str]] = list,
) -> tuple[dict[Entry, Any], list[Caveat]]:
    """For each line that has one, a class or a TagSet. `renamed` gives the present names of classes.

    `several` says whether rows have tags, if that is known. Otherwise the cells tell, as those of a table do.
    """
    known, kept = set(map(as_text, classes)), words(reading.keep_label)
    none = words(reading.no_label) | (no_labels(reading) - known) | {""}
    filled = [entry for sheet in sheets for entry in sheet if entry.label not in none]
    tags = _tags({entry.label for entry in filled}, known, reading.separator, several)
    typed = {entry: tags[entry.label] if tags else [entry.label] for entry in filled}
    undone: set[str] = set()
    for sheet in sorted(sheets, key=lambda sheet: sheet[0].round):
        places = {name: entry.place for entry in reversed(sheet) for name in typed.get(entry, ())}
        meant = restored(places, known, kept)
        typed |= {entry: [meant[name] for name in typed[entry]] for entry in sheet if entry in typed}
        known |= set(meant.values())
        undone |= {f"{was!r} as {now!r}" for was, now in meant.items() if was != now}
    names, caveats = tidied(renamed([name for some in typed.values() for name in some]), classes)
    if undone:
        note = f"Labels that a spreadsheet retyped were read {listing(sorted(undone))}."
        caveats.append(Caveat(Kind.LABELS_MERGED, note))
    caveats += placeholders(set(map(as_text, names)), kept | set(map(as_text, classes)))
    rest = iter(names)
    return {entry: TagSet.of(islice(rest, len(some))) if tags else next(rest) for entry, some in typed.items()}, caveats


def _tags(cells: set[str], known: set[str], separator: str | None, several: bool | None) -> dict[str, list[str]]:
    """Each cell's tags, or nothing where there is one label a row."""
    if several is False or (separator == "none" and not several):
        return {}
    lists = [found for cell in cells if (found := listed(cell)) is not None]
    known = known | {as_text(name) for found in lists for name in found}
    separators = separators_in("the sheets", cells, known, separator, several)
    if not (several or separators or any(len(found) != 1 for found in lists)):
        return {}
    return {cell: [as_text(tag) for tag in tags_in(cell, separators, known) if tag or tag == 0] for cell in cells}
