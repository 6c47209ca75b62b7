"""Images and texts to `Embeddings`."""

import sys
from dataclasses import fields, replace
from typing import Any

from shotcast.core.errors import InputError, count
from shotcast.core.results import Progress
from shotcast.data.checks import as_names, check_options, show_options
from shotcast.data.dataset import NEAR_COPIES, NO_GROUPS, Dataset
from shotcast.data.embeddings import Embeddings, face_of
from shotcast.data.features import Features
from shotcast.data.modality import modality_of
from shotcast.data.read.frames import is_source, path_of
from shotcast.data.read.in_memory import any_examples, as_examples
from shotcast.data.read.loading import read_to_embed, read_unasked
from shotcast.data.read.parts import joined
from shotcast.data.rows import Layout, Reading, Rows
from shotcast.encoding.checkpoints import CONVENTIONS
from shotcast.encoding.encoder import FINAL, Options
from shotcast.encoding.pipeline import encode_parts


def embed(
    path: Any,
    encoder: Any = None,
    *,
    layer: Any = None,
    labels: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Any:
    """Embed a folder of images or texts with a subfolder for each class, or a table of texts or images.

    The result is `Embeddings`, or `Unlabelled` where the examples have no labels at all. `depth` says how many levels
    of nested folders name the class, and the other options for reading are those of `load`. `path` may instead be a
    list of texts, image paths, PIL images or tensors, with their `labels` if they have any.

    Without `encoder`, a file that holds features is read as it is, and texts and images get a default encoder, which
    is named on standard error. `encoder` is one of:

    - the name or folder of a timm, transformers or sentence-transformers model, or a training run's folder;
    - a torch module, which gets images as RGB tensors from 0 to 1 and texts as a list (a timm or sentence-transformers
      module uses its own preprocessing);
    - a function from a list of PIL images or texts to an array with a row for each.

    For the last two, `preprocess` turns one image, or a list of texts, into the input.

    `layer` names a module whose output is averaged over positions. A list of layers, which may include "final", takes
    one pass and gives a dictionary that `compare` accepts. The layer "auto" is the last one with two inner ones beside
    it, from which a classifier chooses. `precision="auto"` is mixed on a CUDA device and float32 elsewhere. With
    `cache`, the features of named encoders are kept by content, under SHOTCAST_CACHE. `prompt` goes before every text,
    for models that ask for one such as "query: ".
    """
    check_options(options, Reading, Options)
    reading = {item.name: options.pop(item.name) for item in fields(Reading) if item.name in options}
    layout, running = Layout(labelled=None, **reading), Options(**options)
    several = isinstance(layer, list | tuple)
    layers = list(dict.fromkeys(layer)) if several else [FINAL if layer is None else layer]
    if not layers:
        raise InputError("The list of layers is empty. Name at least one, or leave it out.")
    parts = _parts(path, labels, layout, encoder)
    if encoder is None and parts[0].raw:
        encoder = default_encoder(parts[0])
    elif encoder is None and (layer or running.prompt):
        raise InputError(
            f"{path_of(path)} holds features, and `layer` and `prompt` say how to embed. Give `encoder` too."
        )
    encoded = encode_parts(parts, encoder, layers, running, progress)
    found = {name: face_of(joined(*parts)) for name, parts in encoded.items()}
    return found if several else found[layers[0]]


show_options(embed, Reading, Options)


def default_encoder(examples: Rows) -> str:
    """It is named on standard error, before any download."""
    modality = modality_of(examples.provenance.modality)
    if modality not in CONVENTIONS:
        raise InputError("There is a default encoder only for texts and images. Give the one that takes these.")
    name = CONVENTIONS[modality].default
    print(f"Embedding with {name}, the default for {modality.noun}s. --encoder names another.", file=sys.stderr)
    return name


def kept_examples(data: Dataset) -> Rows:
    """The texts or images behind some features, to embed anew."""
    rows = as_examples(data.examples, data.provenance.modality) if data.examples and all(data.examples) else None
    if rows is None:
        raise InputError("These rows came as features, with no texts or images to embed. Compare files of features.")
    return rows


def with_features(data: Dataset, embedded: Rows) -> Embeddings:
    """The same rows, with all that is known of them, through another encoder."""
    if lost := len(data) - len(embedded):
        raise InputError(f"It could not embed {count(lost, 'labelled row')}. {' '.join(embedded.caveats)}")
    features = Features.of(embedded.values)
    changed = replace(data, features=features, provenance=embedded.provenance, columns=None, caveats=())
    return Embeddings.of(changed.noting(*embedded.caveats))


def _parts(path: Any, labels: Any, layout: Layout, encoder: Any) -> list[Rows]:
    stored = is_source(path)
    if stored and labels is None:
        return read_unasked(path, layout) if encoder is None else read_to_embed(path, layout)
    if stored or layout not in [Layout(labelled=None, group=word) for word in (None, NO_GROUPS, NEAR_COPIES)]:
        raise InputError(
            "Give a folder or a table, with the options that say how to read it, "
            "or else a list of examples with `labels`."
        )
    rows = replace(any_examples(path), repeats=layout.group == NO_GROUPS)
    return [rows if labels is None else replace(rows, labels=as_names("labels", labels, len(rows)))]
