"""In a project of texts, what a tag is called and how it is described are rows that cost nothing.

Their features are stored, so that a status loads no encoder.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.dataset import Dataset, as_dataset
from shotcast.data.tags import TagSet
from shotcast.encoding.naming import in_words
from shotcast.project.history import History


def texts_of(history: History, tags: Sequence[Label]) -> list[tuple[Label, str]]:
    described = {as_text(each.name): each.description for each in history.counted()}
    return [(tag, text) for tag in tags for text in dict.fromkeys([in_words(tag), described[as_text(tag)]]) if text]


def name_rows(history: History, tags: Sequence[Label], vectors: Mapping[str, np.ndarray]) -> Dataset | None:
    """Of the texts that have their features."""
    if not (texts := [(tag, text) for tag, text in texts_of(history, tags) if text in vectors]):
        return None
    ids, examples = [f"name {number}: {tag}" for number, (tag, _) in enumerate(texts)], [text for _, text in texts]
    features = np.array([vectors[text] for text in examples])
    return as_dataset(features, [TagSet((tag,)) for tag, _ in texts], ids, roles="chosen", examples=examples)
