"""Rows as a page shows them: a little of a text, or a small picture."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shotcast.core.results import Label
from shotcast.data.modality import PICTURES, Preview, modality_of
from shotcast.data.read.examples import is_image
from shotcast.measuring.validation import Validation
from shotcast.project.status import Item
from shotcast.report.verdicts import mistake

_LETTERS, _PIXELS, _MOST_MISTAKES = 200, 128, 500


class Mistake(NamedTuple):
    row: int
    place: str
    words: str
    other: Label | None


def example(result: Validation, row: int) -> Preview:
    """Empty for bare features."""
    examples = result._embeddings.examples
    return _cut(modality_of(result.provenance.modality).preview(examples[row], _PIXELS)) if examples else Preview("")


def previews(items: Sequence[Item]) -> list[Preview]:
    """An item does not say what it is, but a project keeps a picture as its whole path."""
    examples = [item.example or "" for item in items]
    pictures = all(Path(each).is_absolute() and is_image(Path(each)) for each in examples)
    return [_cut(PICTURES.preview(each, _PIXELS) if pictures else Preview(each)) for each in examples]


def _cut(preview: Preview) -> Preview:
    text = " ".join(preview.text.split())
    return Preview(text if len(text) <= _LETTERS else f"{text[:_LETTERS]}…", preview.picture)


def mistakes_by_class(result: Validation) -> tuple[dict[Label | None, list[Mistake]], int]:
    """Each class's mistakes, and how many of each the page has room for."""
    found: dict[Label | None, list[Mistake]] = defaultdict(list)
    for pair in result.confusions:
        label, words, other = mistake(pair)
        found[label] += [Mistake(*each, words, other) for each in zip(pair.examples, pair.places, strict=True)]
    most = _MOST_MISTAKES
    while most > 1 and sum(min(len(rows), most) for rows in found.values()) > _MOST_MISTAKES:
        most -= 1
    return dict(found), most
