"""Labels as people type them."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher, get_close_matches

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing
from shotcast.core.results import Label
from shotcast.core.retyping import could_be, is_fragile, looks_saved, retyped
from shotcast.core.spreadsheets import unescaped
from shotcast.data.checks import as_text


def usual_letters(text: str) -> str:
    """With accents joined, and an input method's full-width letters as ordinary ones. NFKC would turn x² into x2."""
    return re.sub(r"[\uff01-\uff5e]", lambda wide: chr(ord(wide[0]) - 0xFEE0), unicodedata.normalize("NFC", text))


def bare(label: Label) -> str:
    return re.sub(r"[\s_]+", " ", usual_letters(as_text(label)).casefold()).strip()


def restored(places: Mapping[str, str], known: Collection[str], kept: Collection[str]) -> dict[str, str]:
    """What each label of one sheet was before a spreadsheet retyped it. `places` has a line for each.

    A spreadsheet retypes every cell of a kind, so a name that came back whole is not what another stands for.
    """
    fragile, meant = sorted(filter(is_fragile, known)), {}
    untouched = any(name in places and not re.fullmatch(r"-?\d+[.,]\d*[1-9]", name) for name in fragile)
    for label, place in places.items():
        sources = [name for name in fragile if name != label and retyped(label, name)]
        if "?" in label and re.search(r"[^\W\d]", label):
            sources = sorted(name for name in known if name != label and could_be(label, name))
        if label in kept or (label in known and (untouched or not sources)):
            meant[label] = label
        elif label not in known and len(sources) == 1 and sources[0] not in places:
            meant[label] = sources[0]
        elif sources or looks_saved(label):
            raise _ask(place, label, " or ".join(map(repr, sources)) or "another label")
        elif is_fragile(label) and (earlier := [name for name in known if retyped(name, label)]):
            raise _ask(f"{place} has {label!r}", min(earlier), "that", label)
        else:
            meant[label] = unescaped(label) if unescaped(label) in {*known, *places} else label
    return meant


def _ask(place: str, label: str, source: str, to_keep: str | None = None) -> InputError:
    return InputError(
        f"{place}: the label {label!r} may be what a spreadsheet made of {source}. If so, type it again in a column "
        f"formatted as text, and save as CSV UTF-8. If it is meant, give --keep-label={shlex.quote(to_keep or label)}; "
        "or if it stands for no label, give it with --no-label."
    )


def tidied(typed: Sequence[str], known: Sequence[Label]) -> tuple[list[Label], list[Caveat]]:
    """Spellings that differ only in case or spacing become one. A likely slip stays a class, and is named."""
    exact: dict[str, Label] = {as_text(label): label for label in known}
    usual: dict[str, Label] = {}
    for label in [*known, *(label for label, _ in Counter(typed).most_common())]:
        usual.setdefault(bare(label), label)
    labels = [exact.get(label, usual[bare(label)]) for label in typed]
    caveats = []
    merged = {f"{was!r} as {now!r}" for was, now in zip(typed, labels, strict=True) if was != as_text(now)}
    if merged:
        caveats.append(Caveat(Kind.LABELS_MERGED, f"The sheets' labels were read {listing(sorted(merged))}."))

    counts, slips = Counter(map(as_text, labels)), []
    for label, times in counts.items():
        others = [other for other in {*counts, *exact} if other in exact or (counts[other], other) > (times, label)]
        close = get_close_matches(label, sorted(others), 3, 0.6) if times <= 3 and label not in exact else []
        slips += [f"{label!r} for {other!r}" for other in close if _one_slip(bare(label), bare(other))][:1]
    if slips:
        note = f"Some labels may be misspelt, and count as classes of their own: {listing(slips, 10)}."
        caveats.append(Caveat(Kind.MISSPELT_LABELS, f"{note} If so, correct them in the sheets."))
    return labels, caveats


def _one_slip(first: str, second: str) -> bool:
    """A letter added, dropped, changed or swapped. Labels that differ in a digit are meant to."""
    if re.sub(r"\D", "", first) != re.sub(r"\D", "", second) or max(len(first), len(second)) < 3:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    short = max(len(first), len(second)) < 5 and len(first) == len(second) and sorted(first) != sorted(second)
    return max(len(first), len(second)) - shared <= 1 and not short
