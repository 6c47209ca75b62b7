"""What classes are called, as rows that cost nothing."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing
from shotcast.core.files import as_path
from shotcast.core.results import Label
from shotcast.data.checks import as_text, check_options, of_one_kind
from shotcast.data.dataset import Dataset, as_dataset
from shotcast.data.embeddings import Embeddings, check_embeddings
from shotcast.data.modality import modality_of
from shotcast.data.read.examples import text_rows
from shotcast.data.read.formats import read_table
from shotcast.data.rows import Layout
from shotcast.data.spelling import bare
from shotcast.encoding.encoder import Options
from shotcast.encoding.serving import Embedder

_PLACEHOLDERS = {"class", "label", "category", "cat", "intent", "topic", "type", "cluster", "group", "code", "id"}
_HEADINGS = {"label", "class", "intent", "category", "name", "topic", "tag", "code", "id", "key", "target"}


def with_names(emb: Embeddings, descriptions: Any = None, *, encoder: Any = None, **options: Any) -> Embeddings:
    """These rows, and a chosen row for each class: its description, or else its name, through the same text encoder.

    `descriptions` is a mapping from a label to a text or a list of texts, or a file with those two columns. It may
    describe a class that has no rows yet. Labels that are codes, such as 7 or C014, say nothing and get no row.
    A tag gets its name too. `encoder` and the options are those of `FewShotClassifier.use_encoder`.
    """
    check_embeddings(emb)
    check_options(options, Options)
    data, modality, rows = emb.dataset, modality_of(emb.provenance.modality), emb.split.fitted
    if not modality.has_tokens and (modality.name or encoder is None):
        raise InputError("Class names need rows from a named text encoder. Embed the texts with --encoder, or `embed`.")
    spellings = {bare(label): label for label in emb.classes} | {as_text(label): label for label in emb.classes}
    texts = [(spellings.get(name, spellings.get(bare(name), name)), text) for name, text in _described(descriptions)]
    new = [label for label in dict.fromkeys(label for label, _ in texts) if label not in emb.classes]
    if new and len(new) == len({label for label, _ in texts}) >= len(emb.classes):
        raise InputError(f"No description is of a known class: {listing(map(repr, new), 3)}. Put the labels first.")
    # A class that only test rows have is not to be learnt from them.
    fitted = data.task.names(data.labels[rows]).tolist()
    taught = data.task.class_names[data.task.counts(data.labels[rows]) > 0].tolist()
    described = {label for label, _ in texts}
    bare_classes = sorted(set(taught) - described)
    named = bare_classes if data.task.exclusive else sorted({*taught, *described}, key=str)
    texts += [(label, words) for label in named if (words := in_words(label))]

    caveats = []
    if codes := [label for label in bare_classes if not in_words(label)]:
        note = f"These labels are codes, so they were not embedded: {listing(map(repr, codes), 10)}. Describe them."
        caveats.append(Caveat(Kind.LABELS_ARE_CODES, note))
    if new:
        note = f"Described, with no rows yet: {listing(map(repr, new), 10)}. Label some, to learn how well that works."
        caveats.append(Caveat(Kind.DESCRIBED_ONLY, note))
    known = set(zip(fitted, (data.examples[row] for row in rows), strict=True)) if data.examples else set()
    texts = [(label, text) for label, text in texts if (data.task.of_class(label), text) not in known]
    if not texts:
        return Embeddings.of(data.noting(*caveats))
    labels, examples = map(list, zip(*texts, strict=True))
    options.setdefault("cache", False)
    embedder = Embedder(emb.provenance, encoder=encoder, options=Options(**options))
    found = embedder(text_rows(examples)).layers[embedder.layer]
    ids = None if emb.ids is None else [f"name {number}: {label}" for number, label in enumerate(labels)]
    added = as_dataset(
        found.values,
        list(map(data.task.of_class, of_one_kind(labels))),
        ids,
        roles="chosen",
        examples=examples if data.examples else None,
    )
    return Embeddings.of(data.followed_by(added).noting(*found.caveats, *caveats))


def gets_names(data: Dataset) -> bool:
    """Unasked. Most tags are words of the texts that have them, and few rows each; a class is more than its name."""
    worded = any(map(in_words, data.task.classes))
    return worded and not data.task.exclusive and modality_of(data.provenance.modality).has_tokens


def in_words(label: Label) -> str | None:
    """ "card_not_working" and "CardNotWorking" are "card not working". A code has no words."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", as_text(label))
    text = " ".join(re.sub(r"[_/.:|-]+", " ", text).split())
    words = [word for word in re.findall(r"[^\W\d]+", text) if len(word) > 1 or not word.isascii()]
    if re.search(r"\d", text):
        mixed = re.findall(r"[^\W\d]+", " ".join(re.findall(r"\w*\d\w*", text)))
        words = [word for word in words if word.lower() not in _PLACEHOLDERS]
        words = [word for word in words if len(word) > 4 or not word.isascii() or not (word.isupper() or word in mixed)]
    return text.lower() if words else None


def _described(descriptions: Any) -> Iterator[tuple[str, str]]:
    if isinstance(descriptions, str | os.PathLike):
        pairs = _read(as_path(descriptions))
    elif isinstance(descriptions, Mapping | None):
        given = (descriptions or {}).items()
        pairs = [(name, text) for name, each in given for text in (each if isinstance(each, list | tuple) else [each])]
    else:
        raise InputError("descriptions is a mapping from a label to its text, or a file with those two columns.")
    for name, text in pairs:
        if name is not None and as_text(name).strip() and isinstance(text, str) and text.strip():
            yield as_text(name).strip(), " ".join(text.split())
        elif text is not None and str(text).strip():
            raise InputError(f"The description {text!r} is no text, or has no label. Give a label and a text.")


def _read(path: Path) -> list[tuple[Any, Any]]:
    table = read_table(path, Layout(), always=True)
    names = [name for name in table.columns if table.kind(name) != "empty"]
    if len(names) > 2:
        names = table.called(_HEADINGS - {"id", "key"})[:1] + table.called(["description"])
    if len(names) != 2:
        raise InputError(f"{path} needs two filled columns: each class's `label`, and its `description`.")
    if bare(names[1]) in _HEADINGS - {"name"} and bare(names[0]) not in _HEADINGS:
        names.reverse()
    pairs = list(zip(*(table.cells(name).tolist() for name in names), strict=True))
    # Two columns of text do not show whether they have a header.
    headed = not _HEADINGS.isdisjoint(bare(names[0]).split()) and len(names[1].split()) < 3
    return pairs if headed or names == ["column 1", "column 2"] else [(names[0], names[1]), *pairs]
