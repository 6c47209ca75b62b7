"""The labels in a user's file: which stand for none, which are spellings of one class, and which need a question."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing, one_of
from shotcast.data.checks import as_names, as_text, of_one_kind
from shotcast.data.read.table import Table
from shotcast.data.rows import Layout, Reading
from shotcast.data.spelling import usual_letters
from shotcast.data.tags import TagSet

_PLACEHOLDER = r"-1|-100|-9{2,}|none|null|nil|#?n/a|<?na>?|\\n|\?+|-+|unknown|unlabell?ed|missing|todo|tbd"


def read_labels(
    source: object, labels: np.ndarray, blank: list[int], layout: Layout
) -> tuple[np.ndarray, list[int], list[Caveat]]:
    """The labels with one spelling for each class, all the rows that have none, and what to say of them."""
    if layout.label_case is not None:
        one_of("label_case", layout.label_case, ("merge", "keep"))
    if labels.dtype.kind == "S":
        labels = as_names("labels", labels, len(labels))
    kept = words(layout.keep_label)
    blank = sorted({*blank, *rows_labelled(labels, no_labels(layout))})
    counts = Counter(np.delete(labels, blank).tolist())
    known = set(layout.classes)
    spellings = _usual_spellings(counts, known, layout)
    merged = sorted(f"{was!r} as {now!r}" for was, now in spellings.items() if was != now)
    caveats = [Caveat(Kind.LABELS_MERGED, f"Some labels were read {listing(merged)}.")] if merged else []
    if merged:
        labels = np.array([spellings.get(label, label) for label in labels.tolist()], object)

    classes = {as_text(spellings.get(label, label)) for label in counts}
    _ask(source, classes | known, kept | known, layout)
    mixtures = _mixtures(classes) if layout.separator is None else []
    return labels, blank, [*caveats, *_alike(classes | known), *placeholders(classes, kept), *mixtures]


def read_tags(source: object, rows: list[TagSet | None], layout: Layout) -> tuple[np.ndarray, list[int], list[Caveat]]:
    """As `read_labels`. A row whose only tags stand for no label has none."""
    given = [tag for tags in rows if tags for tag in (*tags.present, *tags.unknown)]
    names, blank, caveats = read_labels(source, np.array(of_one_kind(given), object), [], layout)
    names[blank] = None
    spelt = dict(zip(given, names.tolist(), strict=True))

    def respelt(tags: TagSet) -> TagSet | None:
        present, unknown = ({spelt[tag] for tag in some} - {None} for some in (tags.present, tags.unknown))
        return TagSet.of(present, unknown) if present or not tags.present else None

    labels = {tags: respelt(tags) for tags in set(rows) if tags}
    found = np.fromiter((tags and labels[tags] for tags in rows), object, len(rows))
    return found, [row for row, tags in enumerate(found) if tags is None], caveats


def blank_means_no_tag(table: Table, rows: list[int], layout: Layout) -> bool:
    if layout.blank is None:
        raise InputError(
            f"{table.path} has no tags on {table.where(rows)}. If that says that no tag applies, give --blank no-tag; "
            "if those rows are not labelled yet, give --blank unlabelled (blank in Python)."
        )
    one_of("blank", layout.blank, ("no-tag", "unlabelled"))
    return layout.blank == "no-tag"


def no_labels(reading: Reading) -> set[str]:
    """The words that stand for no label."""
    return words(reading.no_label) | ({"nan", "NaN", "NAN"} - words(reading.keep_label))


def words(given: Any) -> set[str]:
    """An option that is one value or several."""
    values = given if isinstance(given, list | tuple | set) else [given]
    return {as_text(value) for value in values if value is not None}


def rows_labelled(labels: np.ndarray | None, wanted: set[str]) -> list[int]:
    cells = [] if labels is None or not wanted else labels.tolist()
    found = {label for label in set(cells) if as_text(label).strip() in wanted}
    return [row for row, label in enumerate(cells) if label in found] if found else []


def _bare(label: str) -> str:
    """A label without its spaces, but for those between digits, and a whole number without its decimals."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", re.sub(r"(?<!\d)\s|\s(?!\d)", "", usual_letters(label)))


def _sets(labels: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """The labels that share their key with another."""
    found = defaultdict(list)
    for label in sorted(labels):
        found[key(label)].append(label)
    return [labels for labels in found.values() if len(labels) > 1]


def _usual_spellings(counts: Counter[Any], known: set[str], layout: Layout) -> dict[str, str]:
    """The first input's spelling wins, then 0 over 0.0, then the commonest."""
    texts = {label for label in counts if isinstance(label, str)}
    usual = {label: label.strip() for label in texts - known}
    merge_case = layout.label_case == "merge"
    for alike in _sets(texts | known, lambda label: _bare(label).casefold() if merge_case else _bare(label)):
        best = min(alike, key=lambda label: (label not in known, bool(re.search("[.,]", label)), -counts[label]))
        usual |= {label: best if best in known else best.strip() for label in alike if label not in known}
    return usual


def _ask(source: object, classes: set[str], settled: set[str], layout: Layout) -> None:
    cases = [alike for alike in _sets(classes, lambda label: _bare(label).casefold()) if not set(alike) <= settled]
    if cases and layout.label_case is None:
        raise InputError(
            f"Some labels of {source} differ only in letter case: {_side_by_side(cases)}. If each set is one class, "
            "give --label-case merge; if they are different classes, give --label-case keep (label_case in Python)."
        )
    others = classes - {"-1"}
    if "-1" in classes - settled and all(map(str.isdecimal, others)) and others != {"1"}:
        raise InputError(
            f"{source} has the label -1, which among class numbers often stands for no label. If it does, give "
            "--no-label=-1; if it is a class, give --keep-label=-1 (no_label and keep_label in Python)."
        )


def _side_by_side(sets: list[list[str]]) -> str:
    return listing(" / ".join(map(repr, labels)) for labels in sets)


def _quoted(labels: Collection[str]) -> str:
    return listing(repr(label if len(label) <= 60 else f"{label[:60]}...") for label in labels)


def _alike(classes: set[str]) -> list[Caveat]:
    """`lost card`, `lost_card` and `lost card.` may be one class, or three."""
    alike = _sets(classes, lambda label: _bare(re.sub(r"^\+(?=\d)|(?<=[^\W\d])([-_](?=[^\W\d])|[.,]$)", "", label)))
    text = f"Some labels look alike, and count as different classes: {_side_by_side(alike)}. If they are one, respell."
    return [Caveat(Kind.ALIKE_LABELS, text)] if alike else []


def placeholders(classes: set[str], kept: set[str]) -> list[Caveat]:
    """Values that usually stand for no label. -1 on a scale is a class, and so is NA among codes such as EU."""
    found = {label for label in classes - kept if re.fullmatch(_PLACEHOLDER, label.casefold())}
    if any(re.fullmatch(r"[A-Z]{2,4}|0\d+", label) for label in classes - {"NA"}):
        found.discard("NA")
    if all(re.fullmatch(r"[-+]?\d+", label) for label in classes):
        found.discard("-1")
    if not found:
        return []
    text = f"{_quoted(sorted(found))} counts as a class. If it stands for no label, give --no-label="
    return [Caveat(Kind.PLACEHOLDER_LABEL, f"{text}{shlex.quote(min(found))} (no_label in Python).")]


def _mixtures(classes: set[str]) -> list[Caveat]:
    """Labels whose words are all classes themselves."""
    found = [
        name for name in sorted(classes) if len(terms := set(re.split(r"[\s/&+]+", name))) > 1 and terms <= classes
    ]
    text = f"Some cells seem to hold several labels: {_quoted(found)}. If they do, give --separator what joins them."
    return [Caveat(Kind.SEVERAL_LABELS, text)] if found else []
