"""What was typed into sheets, as labels."""

from collections.abc import Callable, Sequence

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import listing
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.read.labels import no_labels, placeholders, words
from shotcast.data.rows import Reading
from shotcast.data.spelling import restored, tidied
from shotcast.project.sheets import Entry


def labels_of(
    sheets: Sequence[Sequence[Entry]],
    classes: Sequence[Label],
    reading: Reading,
    renamed: Callable[[list[str]], list[str]] = list,
) -> tuple[dict[Entry, Label], list[Caveat]]:
    """For each line that has one. `renamed` gives the present names of classes."""
    known, kept = set(map(as_text, classes)), words(reading.keep_label)
    none = words(reading.no_label) | (no_labels(reading) - known) | {""}
    typed = {entry: entry.label for sheet in sheets for entry in sheet if entry.label not in none}
    undone: set[str] = set()
    for sheet in sorted(sheets, key=lambda sheet: sheet[0].round):
        places = {typed[entry]: entry.place for entry in reversed(sheet) if entry in typed}
        meant = restored(places, known, kept)
        typed |= {entry: meant[typed[entry]] for entry in sheet if entry in typed}
        known |= set(meant.values())
        undone |= {f"{was!r} as {now!r}" for was, now in meant.items() if was != now}
    labels, caveats = tidied(renamed(list(typed.values())), classes)
    if undone:
        caveats.append(
            Caveat(Kind.LABELS_MERGED, f"Labels that a spreadsheet retyped were read {listing(sorted(undone))}.")
        )
    caveats += placeholders(set(map(as_text, labels)), kept | set(map(as_text, classes)))
    return dict(zip(typed, labels, strict=True)), caveats
