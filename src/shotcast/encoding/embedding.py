"""Images and texts to `Embeddings`."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, overload

from shotcast.core.errors import InputError
from shotcast.core.results import Progress
from shotcast.data.checks import as_names
from shotcast.data.embeddings import face_of
from shotcast.data.read.in_memory import any_examples
from shotcast.data.read.loading import read_to_embed
from shotcast.data.read.parts import joined
from shotcast.data.rows import Layout, Rows
from shotcast.encoding.encoder import FINAL, Options
from shotcast.encoding.pipeline import encode


@overload
def embed(path: Any, encoder: Any, *, layer: str | None = None, **options: Any) -> Any: ...
@overload
def embed(path: Any, encoder: Any, *, layer: list[str] | tuple[str, ...], **options: Any) -> dict[str, Any]: ...
def embed(  # type: ignore[misc]
    path: Any,
    encoder: Any,
    *,
    layer: str | list[str] | tuple[str, ...] | None = None,
    label: str | None = None,
    column: str | None = None,
    id: str | None = None,
    group: str | None = None,
    depth: int | None = None,
    metadata: str | os.PathLike[str] | None = None,
    role: str | None = None,
    test: str | os.PathLike[str] | None = None,
    unlabelled: str | os.PathLike[str] | None = None,
    no_label: Any = (),
    keep_label: Any = (),
    label_case: Literal["merge", "keep"] | None = None,
    encoding: str | None = None,
    labels: Any = None,
    prompt: str | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    device: Any = None,
    batch_size: int | None = None,
    precision: Literal["auto", "full"] = "auto",
    cache: bool = True,
    trust_remote_code: bool = False,
    progress: Progress | None = None,
) -> Any:
    """Embed a folder of images or texts with a subfolder for each class, or a table of texts or images.

    The result is `Embeddings`, or `Unlabelled` where the examples have no labels at all. `depth` says how many levels
    of nested folders name the class, and the other options for reading are those of `load`. `path` may instead be a
    list of texts, image paths, PIL images or tensors, with their `labels` if they have any.

    `encoder` is one of:

    - the name or folder of a timm, transformers or sentence-transformers model, or a training run's folder;
    - a torch module, which gets images as RGB tensors from 0 to 1 and texts as a list (a timm or sentence-transformers
      module uses its own preprocessing);
    - a function from a list of PIL images or texts to an array with a row for each.

    For the last two, `preprocess` turns one image, or a list of texts, into the input.

    `layer` names a module whose output is averaged over positions. A list of layers, which may include "final", takes
    one pass and gives a dictionary that `compare` accepts. `precision="auto"` is mixed on a CUDA device and float32
    elsewhere. With `cache`, the features of named encoders are kept by content, under SHOTCAST_CACHE. `prompt` goes
    before every text, for models that ask for one such as "query: ".
    """
    # Every module of the package runs this file first, and reading a run's record should not load Pillow.
    options = Options(
        device=device,
        batch_size=batch_size,
        precision=precision,
        cache=cache,
        trust_remote_code=trust_remote_code,
        preprocess=preprocess,
        prompt=prompt,
    )
    layout = Layout(
        label=label,
        column=column,
        id=id,
        group=group,
        role=role,
        metadata=metadata,
        depth=depth,
        no_label=no_label,
        keep_label=keep_label,
        label_case=label_case,
        encoding=encoding,
        labelled=None,
    )
    stored = isinstance(path, str | os.PathLike)
    reading_options = layout != Layout(labelled=None) or test or unlabelled
    if (stored and labels is not None) or (reading_options and not stored):
        raise InputError(
            "Give a folder or a table, with the options that say how to read it, "
            "or else a list of examples with `labels`."
        )
    parts = read_to_embed(path, layout, test, unlabelled) if stored else [_in_memory(path, labels)]
    several = isinstance(layer, list | tuple)
    layers = list(dict.fromkeys(layer)) if isinstance(layer, list | tuple) else [FINAL if layer is None else layer]
    if not layers:
        raise InputError("The list of layers is empty. Name at least one, or leave it out.")
    encoded = [encode(rows, encoder, layers, options, progress).layers if rows.raw else {} for rows in parts]
    found = {
        name: face_of(joined(*(each.get(name, rows) for each, rows in zip(encoded, parts, strict=True))))
        for name in layers
    }
    return found if several else found[layers[0]]


def _in_memory(examples: Any, labels: Any) -> Rows:
    rows = any_examples(list(examples))
    return rows if labels is None else replace(rows, labels=as_names("labels", labels, len(rows)))
