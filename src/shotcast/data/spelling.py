"""Labels as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import listing
from shotcast.core.results import Label
from shotcast.data.checks import as_text


def bare(label: Label) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", as_text(label)).casefold()).strip()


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
