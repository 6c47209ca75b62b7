"""Writing an export, which is kept only if it gives the features of its original."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from shotcast.core.errors import InputError
from shotcast.data.embeddings import Provenance
from shotcast.data.identity import CALLERS, check_same_encoder
from shotcast.data.rows import Rows
from shotcast.encoding.batches import image_batches
from shotcast.encoding.checkpoints import graph_files
from shotcast.encoding.digests import file_digest
from shotcast.encoding.encoder import FINAL, Encoder, Graph, Model, Options
from shotcast.encoding.export_folder import CLASSIFIER, TOKENIZER, Export, replacing_export, write_record
from shotcast.encoding.exported import exported_model, recorded
from shotcast.encoding.forward import running
from shotcast.encoding.graphs import runtime
from shotcast.encoding.models import as_model
from shotcast.encoding.pipeline import encode_with
from shotcast.encoding.pixels import pixels_of
from shotcast.encoding.serving import whereabouts

TOLERANCE = 1e-4
"""How far a row's features may move, as a share of their length. Rounding moves them by about 1e-6."""
_GRAPH = "encoder.onnx"
_BATCH_SIZES = (1, 2, 5)
_LONGEST_PROBE = 2100  # in words; attention over the whole limit of some models would not fit in memory
_ODD_TEXTS = (
    "  Where's MY Café card?!\tIt cost £1,234.50,\nsee https://example.org/a_b ",
    "我的卡丢了。カードをなくしました 카드",
    "Моя карта потеряна, Straße İstanbul ﬁn e\u0301",
    "فقدت بطاقتي मेरा कार्ड खो गया 💳🙁",
    "?",
)
_IMAGE_SIZES = ((64, 64), (333, 250), (251, 334), (640, 481), (23, 31), (225, 224), (900, 7))


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What an export's check found."""

    examples: int
    batch_sizes: tuple[int, ...]
    difference: float
    """The most that a row's features moved, as a share of their length."""


def export(
    provenance: Provenance,
    folder: str | os.PathLike[str],
    *,
    write_classifier: Callable[[Path], None],
    encoder: Any = None,
    trust_remote_code: bool = False,
) -> Checked:
    """Write the encoder that `provenance` names, and the classifier, as a folder that needs no torch and no network.

    `encoder` is where the encoder is now, if it has moved or is the caller's module.
    """
    runtime("Exporting")
    if provenance.modality is None or provenance.settings.get("preprocessing") == CALLERS:
        raise InputError(
            "Only a classifier that was fitted on texts or images, through an encoder with its own preprocessing, "
            "can be exported. This one's file needs no torch: serve that, and give it features."
        )
    prompt, layer = provenance.settings.get("prompt"), provenance.layer or FINAL
    options = Options(device="cpu", precision="full", cache=False, prompt=prompt, trust_remote_code=trust_remote_code)
    with replacing_export(folder) as scratch:
        model = as_model(whereabouts(provenance) if encoder is None else encoder, provenance.modality, options)
        model = replace(model, load=cache(model.load))
        loaded = model.load()
        if loaded.module is None and loaded.graph is None:
            raise InputError(f"{model.name} is a function, which cannot be exported. Fit through a model instead.")
        examples = _text_probes(loaded) if provenance.modality == "text" else _image_probes()
        probes = Rows(examples, provenance=Provenance(modality=provenance.modality))
        expected = _features(probes, model, layer, replace(options, batch_size=1))
        check_same_encoder(provenance, expected.provenance)

        graph = _copied(loaded.graph, scratch) if loaded.graph else _traced(model, layer, options, probes, scratch)
        if graph.tokenizer is not None:
            (scratch / TOKENIZER).write_text(graph.tokenizer.to_str(), encoding="utf-8")
        record = Export(
            original=expected.provenance,
            graph=recorded(graph),
            caveats=[(caveat.kind, caveat) for caveat in loaded.caveats],
            digests={path.name: file_digest(path) for path in sorted(scratch.iterdir())},
        )
        write_record(scratch, record)
        checked = _check(scratch, probes, expected, options)
        write_classifier(scratch / CLASSIFIER)
    return checked


def _features(probes: Rows, model: Model, layer: str, options: Options) -> Rows:
    return encode_with(probes, model, [layer], options).layers[layer]


def _copied(graph: Graph, folder: Path) -> Graph:
    for path in graph_files(graph.path):
        shutil.copyfile(path, folder / path.name)
    return graph


def _traced(model: Model, layer: str, options: Options, probes: Rows, folder: Path) -> Graph:
    encoder = model.load()
    from shotcast.encoding.tracing import OUTPUT, trace

    graph = Graph(path=folder / _GRAPH, output=OUTPUT)
    if probes.provenance.modality == "text":
        assert encoder.prepare is not None
        sample = encoder.prepare(["a b c d e"] * 2)
        graph = replace(graph, tokenizer=_backend(encoder))  # which that call has left set to truncate and pad
    else:
        graph = replace(graph, pixels=pixels_of(encoder.settings))
        ((_, sample),) = next(image_batches(probes.values[:1] * 2, [0, 1], encoder, "cpu", None)).batches
    with running(model, [FINAL], options):
        trace(encoder, layer, sample, graph.path)
    return graph


def _backend(encoder: Encoder) -> Any:
    backend = encoder.graph.tokenizer if encoder.graph else getattr(encoder.tokenizer, "backend_tokenizer", None)
    if backend is None:
        raise InputError(
            "The encoder has no tokenizer that the tokenizers library can run, so it cannot be exported. "
            "Serve the classifier's file with torch, or choose another encoder."
        )
    return backend


def _text_probes(encoder: Encoder) -> list[str]:
    """Odd texts, and the model's own words at lengths from one to past its limit, in sets that can share a batch."""
    backend, rng = _backend(encoder), np.random.default_rng(0)
    words = [backend.decode([token]).strip() for token in rng.integers(backend.get_vocab_size(), size=500).tolist()]
    words = [word for word in words if word.isalpha()] or ["a", "b"]
    texts = list(_ODD_TEXTS)
    for length, copies in ((1, 5), (3, 5), (8, 5), (40, 5), (min((encoder.max_tokens or 600) + 9, _LONGEST_PROBE), 2)):
        first, *rest = rng.choice(words, length).tolist()
        texts += [" ".join([first, *rng.permutation(rest).tolist()]) for _ in range(copies)]
    return list(dict.fromkeys(texts))


def _image_probes() -> list[Image.Image]:
    """Smooth colours under noise, so that both a shift and another filter show, in shapes that round differently."""
    rng = np.random.default_rng(0)
    images = []
    for width, height in _IMAGE_SIZES:
        colours = Image.fromarray(rng.integers(0, 200, (4, 4, 3), np.uint8)).resize((width, height))
        images.append(Image.fromarray(np.asarray(colours) // 2 + rng.integers(0, 128, (height, width, 3), np.uint8)))
    return images


def _check(folder: Path, probes: Rows, expected: Rows, options: Options) -> Checked:
    model = exported_model(folder, str(probes.provenance.modality), None)
    model = replace(model, load=cache(model.load))
    lengths = np.maximum(np.linalg.norm(expected.values, axis=1), np.finfo(np.float32).tiny)
    worst = 0.0
    for size in _BATCH_SIZES:
        try:
            found = _features(probes, model, FINAL, replace(options, batch_size=size)).values
        except InputError as error:
            raise _refusal(f"it fails in batches of {size} ({error})") from error
        if found.shape != expected.values.shape:
            raise _refusal(f"its features have shape {found.shape}, not {expected.values.shape}")
        moved = float(np.max(np.linalg.norm(found - expected.values, axis=1) / lengths))
        if not moved <= TOLERANCE:
            raise _refusal(f"in batches of {size}, its features differ by {moved:.2g} of their length")
        worst = max(worst, moved)
    return Checked(examples=len(expected), batch_sizes=_BATCH_SIZES, difference=worst)


def _refusal(reason: str) -> InputError:
    return InputError(
        f"The export does not match its original: {reason}. Nothing was written. "
        "Serve the classifier's file with its own encoder, or choose another encoder."
    )
